"""The experiments of Howard (2016), chapters 3 to 5, on reconstructions of its data."""

from tests.benchmarks.dissertation import separation, tables
from tests.benchmarks.harness import run_parts


def main(parts):
    run_parts(
        {
            "auto": auto,
            "tables": tables.published_methods,
            "bowl": separation.bowl,
            "rolls": separation.rolls,
            "mnist": separation.mnist,
        },
        parts,
    )


def auto():
    tables.auto()
    separation.auto()
