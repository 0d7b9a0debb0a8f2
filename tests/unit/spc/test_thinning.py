import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from varisource.spc.charts.thinning import Thinning


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    parts=st.integers(1, 3000),
    statistics=st.integers(1, 5),
    points=st.integers(40, 400),
    at_once=st.integers(50, 2000),
    flagged=st.sampled_from([0, 0.005, 0.5, 1]),
    known=st.booleans(),
)
def test_thinning_fits_and_keeps_each_buckets_extremes_and_flags(
    parts, statistics, points, at_once, flagged, known
):
    random = np.random.default_rng(parts)
    values = random.normal(size=(statistics, parts)).round(1).astype(np.float32)  # with ties
    values[random.random(values.shape) < 0.3] = np.nan
    flags, sequences = random.random(parts) < flagged, np.arange(parts)
    thinning = Thinning(points, statistics, parts if known else 0)
    for start in range(0, parts, at_once):
        some = slice(start, start + at_once)
        thinning.add(sequences[some], flags[some], values[:, some])

    kept = np.isin(sequences, thinning.sequences)
    assert (thinning.parts, thinning.flagged) == (parts, flags.sum())
    assert kept.sum() <= points
    assert kept[[0, -1]].all()
    assert kept.all() or parts > points
    assert kept[flags].all() or flags.sum() > points // 4
    for start in range(0, parts, thinning.bucket):
        bucket = slice(start, start + thinning.bucket)
        assert flags[bucket].any() == flags[bucket][kept[bucket]].any()
        for extreme in (np.fmin.reduce, np.fmax.reduce):
            every = values[:, bucket]
            np.testing.assert_array_equal(extreme(every[:, kept[bucket]], 1), extreme(every, 1))
