"""`./run bench [NAME [PART ...]]`. Each benchmark is a module here with a `main(parts)`."""

import sys
from importlib import import_module

NAMES = (
    "real",
    "sources",
    "names",
    "speed",
    "dissertation",
    "ingest",
    "latency",
    "many_streams",
    "surfaces",
    "spc",
    "charts",
    "looking",
    "storage",
    "reading",
)

if __name__ == "__main__":
    name, *parts = sys.argv[1:] or [None]
    if name not in (None, *NAMES):
        sys.exit(f"Unknown benchmark {name!r}. Choose from {', '.join(NAMES)}.")
    for each in [name] if name else NAMES:
        import_module(f"tests.benchmarks.{each}").main(parts)
