"""Charts against published values, flags, alarms and their diagnoses."""

from importlib import import_module

from tests.benchmarks.harness import run_parts

PARTS = ("published", "flags", "faults", "alarms", "causes", "sizes", "knobs", "healthy", "screws")
PARTS += ("containment",)


def main(parts):
    def part(name):
        return lambda: getattr(import_module(f"{__name__}.{name}"), name)()

    run_parts({name: part(name) for name in PARTS}, parts)
