"""Scoring and fitting, each beside a baseline timed in the same run."""

import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from sklearn.decomposition import PCA
from sklearn.manifold import Isomap
from torch.utils._python_dispatch import TorchDispatchMode

from tests.benchmarks.harness import print_table, run_all, run_parts
from tests.benchmarks.measures import weakest_match
from tests.benchmarks.release import run_all_on_release
from varisource import VariationModel
from varisource.simulate.shapes import SHAPES

RIB = SHAPES["rib"]
WAITING = {"_local_scalar_dense", "nonzero", "_linalg_check_errors"}


def best_time(work, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def scoring():
    rows = []
    for distribution in ("uniform", "normal"):
        baseline, new = (RIB.sample(n, n, distribution).scans for n in (3000, 10_000))
        model = VariationModel(device="cpu").fit(baseline)
        pca = PCA(RIB.n_sources).fit(baseline)
        isomap = Isomap(n_neighbors=10, n_components=RIB.n_sources).fit(baseline)

        def pca_residual(pca=pca, new=new):
            return ((new - pca.inverse_transform(pca.transform(new))) ** 2).sum(axis=1)

        # In turns, since the machine's speed wanders.
        works = partial(model.assess, new), pca_residual
        turns = [[best_time(work, 15) for work in works] for _ in range(4)]
        ours, straight = map(min, zip(*turns, strict=True))
        unrolled = best_time(lambda isomap=isomap, new=new: isomap.transform(new), 3)
        times = (f"{1000 * seconds:.1f} ms" for seconds in (ours, straight, unrolled))
        rows.append([distribution, *times, f"{ours / straight:.1f}", f"{ours / unrolled:.3f}"])
    print_table(
        "Scoring 10,000 rib parts",
        ["sources", "`assess`", "PCA and residual", "Isomap", "over PCA", "over Isomap"],
        rows,
    )


class Counting(TorchDispatchMode):
    """PyTorch's operations, and those of them for which a GPU would have to wait for the host."""

    operations = waits = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.operations += not operation.is_view
        self.waits += operation.overloadpacket.__name__ in WAITING
        return operation(*args, **(kwargs or {}))


def costs_on_the_rib(method):
    baseline, new = (RIB.sample(n, n, "normal").scans for n in (3000, 10_000))
    model = VariationModel(method=method, device="cpu")
    with Counting() as counted:
        model.fit(baseline)
    # The service's way, without the DataFrame. In 0.1.0 it had no other.
    score = getattr(model, "assessment", model.assess)
    return {
        "Fitting 3,000 × 200, s": best_time(partial(model.fit, baseline), 1),
        "PyTorch operations in that fit, thousands": counted.operations / 1000,
        "Of these, waits for the host, thousands": counted.waits / 1000,
        "`assess` of 10,000 parts, ms": 1000 * best_time(partial(model.assess, new), 20),
        "`assess` of one part, ms": 1000 * best_time(partial(model.assess, new[:1]), 500),
        "Scoring one part in the service, ms": 1000 * best_time(partial(score, new[:1]), 500),
    }


def release():
    (ours,), (theirs,) = (
        run(costs_on_the_rib, [["auto"]]) for run in (run_all, run_all_on_release)
    )
    (straight,) = run_all(costs_on_the_rib, [["pca"]])
    print_table(
        "The rib, beside release 0.1.0",
        ["", "`auto`", "`auto` of 0.1.0", "ratio", "`pca`"],
        [
            [
                name,
                *(f"{v:.3g}" for v in (value, theirs[name], value / theirs[name], straight[name])),
            ]
            for name, value in ours.items()
        ],
    )


def peak_kilobytes():
    """From Linux itself, since getrusage would count the parent process's peak too."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def fit_cost(n_parts, n_points, device):
    """Seconds, megabytes of peak memory beyond the imports, and the weakest match."""
    VariationModel(device=device).fit(SHAPES["gasket"].sample(40).scans)  # loads what is lazy
    idle = peak_kilobytes()
    parts = replace(RIB, n_points=n_points).sample(n_parts)
    scans, sources = parts.scans, parts.sources
    del parts
    model = VariationModel(device=device)
    seconds = best_time(lambda: model.fit(scans), 1)
    peak = peak_kilobytes()
    return seconds, (peak - idle) / 1024, weakest_match(model.transform(scans), sources)


def print_fit_costs(title, cases):
    """Each fit runs alone in a new process, so that its peak memory is its own."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        costs = [pool.submit(fit_cost, *case).result() for case in cases]
    first_seconds, first_memory, _ = costs[0]
    print_table(
        title,
        ["parts × points", "device", "time", "memory", "over the first row", "weakest match"],
        [
            [
                f"{n_parts:,} × {n_points:,}",
                device,
                f"{seconds:.1f} s",
                f"{memory:,.0f} MB",
                f"{seconds / first_seconds:.1f} and {memory / first_memory:.1f}",
                f"{match:.3f}",
            ]
            for (n_parts, n_points, device), (seconds, memory, match) in zip(
                cases, costs, strict=True
            )
        ],
    )


def fitting():
    sizes = ((3000, 200), (30_000, 200), (3000, 2000))
    print_fit_costs("Fitting the rib, source count included", [(*size, "cpu") for size in sizes])


def cuda():
    if not torch.cuda.is_available():
        print("\nNo CUDA device here, so the CUDA path is not measured.")
        return
    for size in (3000, 200), (20_000, 2000):
        print_fit_costs("Fitting on a GPU", [(*size, device) for device in ("cpu", "cuda")])


def main(parts):
    run_parts({"release": release, "scoring": scoring, "fitting": fitting, "cuda": cuda}, parts)
