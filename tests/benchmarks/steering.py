"""Sources that tags steer, and models of several channels, on shapes drawn at random."""

import time

import numpy as np
from scipy.signal import lfilter
from scipy.stats import zscore

from tests.benchmarks.harness import print_table, run_all
from tests.benchmarks.measures import pair_sources, weakest_match
from varisource import Channel, Scan, VariationModel
from varisource.simulate.family import REPORT_SEEDS, draw_shape

PARTS = 1000


def wandering(rng, count, memory):
    return zscore(lfilter([1], [1, -memory], rng.normal(size=count)))


def in_runs(rng, count, length):
    return np.cumsum(rng.random(count) < 1 / length)


def idle_tags(rng, count):
    """Of no effect on the parts."""
    return {
        "humidity": 50 + 8 * wandering(rng, count, 0.995),
        "feed": rng.choice([80, 90, 100, 120], count)[in_runs(rng, count, 80)],
        "operator": rng.choice(list("ABC"), count)[in_runs(rng, count, 60)],
    }


def tagged(table, tags):
    columns = {name: np.asarray(values).tolist() for name, values in tags.items()}
    return [Scan(z, tags={n: v[row] for n, v in columns.items()}) for row, z in enumerate(table)]


def with_tags(seed):
    """The weakest match, the share of causes named after their own tag, and idle tags taken."""
    shape, rng = draw_shape(seed), np.random.default_rng([seed, 1])
    seen, unseen = (shape.sample(PARTS, 2 * seed + offset) for offset in (0, 1))
    logged = seen.sources + rng.normal(size=seen.sources.shape)
    tags = {f"setting_{n}": values for n, values in enumerate(logged.T)} | idle_tags(rng, PARTS)
    model = VariationModel().fit(tagged(seen.scans, tags))
    pairs, matches = pair_sources(model.transform(unseen.scans), unseen.sources)
    names = [source.name for source in model.sources_] + [""] * shape.n_sources
    named = np.mean([names[own] == f"setting_{n}" for n, own in enumerate(pairs)])
    idle = any(s.steering and not s.name.startswith("setting") for s in model.sources_)
    return matches.min(), named, idle, model.n_sources_ == shape.n_sources


def with_idle_tags(seed):
    """Whether any source is steered. In every other line the causes wander too."""
    shape, rng = draw_shape(seed), np.random.default_rng(seed)
    sources = shape.draw_sources(PARTS, rng)
    if seed % 2:
        slow = [wandering(rng, PARTS, rng.choice([0.9, 0.99, 0.999])) for _ in sources.T]
        sources = (sources + np.transpose(slow)) / 2**0.5
    tags = idle_tags(rng, PARTS) | {
        "reading": rng.normal(size=PARTS),
        "serial": 5000 + np.arange(PARTS),
        "lot": np.char.add("L", in_runs(rng, PARTS, 150).astype(str)),
        "nest": np.arange(PARTS) % 4 + 1,
    }
    model = VariationModel().fit(tagged(shape.measure(sources, rng).scans, tags))
    return any(source.steering for source in model.sources_)


def print_tags():
    matches, named, idle, counted = np.array(run_all(with_tags, zip(REPORT_SEEDS))).T
    steered = np.array(run_all(with_idle_tags, zip(REPORT_SEEDS)))
    print_table(
        f"Tags, on {len(REPORT_SEEDS)} shapes drawn at random",
        ["measure", "target", "`auto`"],
        [
            [
                "Shapes with a weakest match of 0.98 or more",
                "90%",
                f"{np.mean(matches >= 0.98):.0%}",
            ],
            ["Weakest match, median", "", f"{np.median(matches):.3f}"],
            ["Right count", "", f"{counted.mean():.0%}"],
            ["Causes named after their own tag", "", f"{named.mean():.1%}"],
            ["Fits in which an idle tag steers too", "", f"{idle.mean():.1%}"],
            ["With only idle tags, fits in which one steers", "under 5%", f"{steered.mean():.1%}"],
        ],
    )


def channel_scans(shapes, causes, sources, rng):
    """Each shape is a channel in a unit of its own, and is moved by its `causes` of the sources."""
    tables = [s.measure(sources[:, own], rng).scans for s, own in zip(shapes, causes, strict=True)]
    return [
        Scan(channels={f"c{n}": Channel(z * 1000.0 ** (n % 3 - 1)) for n, z in enumerate(curves)})
        for curves in zip(*tables, strict=True)
    ]


def with_channels(seed):
    """The weakest match with two or three channels that share some of up to six causes."""
    rng = np.random.default_rng(seed)
    shapes = [draw_shape(seed + 1000 * n) for n in range(2 + seed % 2)]
    count = min(6, 1 + max(shape.n_sources for shape in shapes))
    causes = [rng.permutation(count)[: shape.n_sources] for shape in shapes]
    sources = rng.normal(size=(2 * PARTS, count))
    scans, shown = channel_scans(shapes, causes, sources, rng), np.unique(np.concatenate(causes))
    model = VariationModel().fit(scans[:PARTS])
    match = weakest_match(model.transform(scans[PARTS:]), sources[PARTS:, shown])
    return match, model.n_sources_ == len(shown)


def cost(count):
    """CPU seconds to fit, to assess as many parts, and to assess one."""
    shape, rng = draw_shape(REPORT_SEEDS[0]), np.random.default_rng(0)
    sources = shape.draw_sources(PARTS, rng)
    causes = [np.roll(np.arange(shape.n_sources), n) for n in range(count)]
    scans, model = channel_scans([shape] * count, causes, sources, rng), VariationModel()

    def seconds(work, parts, times):
        started = time.process_time()
        for _ in range(times):
            work(parts)
        return (time.process_time() - started) / times

    return (
        seconds(model.fit, scans, 1),
        seconds(model.assess, scans, 3),
        seconds(model.assess, scans[:1], 50),
    )


def print_channels():
    matches, counted = np.array(run_all(with_channels, zip(REPORT_SEEDS[:30]))).T
    print_table(
        f"Two or three channels, in {len(matches)} lines",
        ["weakest match, median", "lines with 0.95 or more", "right count"],
        [[f"{np.median(matches):.3f}", f"{np.mean(matches >= 0.95):.0%}", f"{counted.mean():.0%}"]],
    )
    counts = (1, 2, 4, 8, 16)
    costs = np.array(run_all(cost, zip(counts)))
    print_table(
        "CPU time, over that with one channel",
        ["channels", "fit", f"`assess` of {PARTS:,} parts", "`assess` of one"],
        [
            [n, *(f"{each:.1f}" for each in own)]
            for n, own in zip(counts, costs / costs[0], strict=True)
        ],
    )
