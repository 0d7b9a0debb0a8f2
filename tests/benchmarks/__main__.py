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
    "doors",
    "charts",
    "looking",
    "storage",
    "reading",
)
SUMMARIES = ("plant",)  # which repeat parts of the others

if __name__ == "__main__":
    name, *parts = sys.argv[1:] or [None]
    if name not in (None, *NAMES, *SUMMARIES):
        sys.exit(f"Unknown benchmark {name!r}. Choose from {', '.join(NAMES + SUMMARIES)}.")
    for each in [name] if name else NAMES:
        import_module(f"tests.benchmarks.{each}").main(parts)
