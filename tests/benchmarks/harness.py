"""Running many fits side by side, and printing tables."""

import os
import sys
from pathlib import Path

from joblib import Parallel, delayed

SHARED_DATA = Path(__file__).parents[3] / "shared" / "data"
SEEDS = range(5)


def run_all(function, cases):
    """`function(*case)` for each case, one per core, or BENCH_JOBS at a time."""
    cases = list(cases)
    cores = int(os.environ.get("BENCH_JOBS", -1)) if len(cases) > 1 else 1
    jobs = Parallel(cores, return_as="generator")
    results = []
    for result in jobs(delayed(function)(*case) for case in cases):
        results.append(result)
        print(f"\r{len(results)} of {len(cases)} runs", end="", file=sys.stderr, flush=True)
    print(file=sys.stderr)
    return results


def print_table(title, header, rows):
    """As Markdown, ready for the docs."""
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def run_parts(available, chosen):
    """Run the named parts of a benchmark, or all of them."""
    if unknown := set(chosen) - set(available):
        sys.exit(f"Unknown part {unknown.pop()!r}. Choose from {', '.join(available)}.")
    for name in chosen or available:
        available[name]()
