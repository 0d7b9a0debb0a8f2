import json
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

from varisource import RecipeOptions, Scan, VariationModel, model_file
from varisource.errors import ModelFileError
from varisource.simulate.press_line import PRESSURE, PressLine
from varisource.simulate.shapes import SHAPES
from varisource.validation import validate

GASKET = SHAPES["gasket"]
HEIGHTS = GASKET.sample(60).scans
FILE = VariationModel(2, "pca").fit(HEIGHTS).to_bytes()
ARRAYS = sorted(safetensors.numpy.load(FILE))


def with_field(path, value, file=FILE):
    """A file whose header lies, and was sealed so."""
    fields = model_file.unpack(file)[0].model_dump(mode="json")
    parent = fields
    for step in path[:-1]:
        parent = parent[step]
    parent[path[-1]] = value
    return with_header(fields | {"header_checksum": model_file._header_checksum(fields)}, file)


def with_header(fields, file=FILE):
    return safetensors.numpy.save(safetensors.numpy.load(file), {"varisource": json.dumps(fields)})


def with_array(key, change, file=FILE):
    header, groups = model_file.unpack(file)
    group, name = key.split("/")
    groups[group][name] = change(groups[group][name])
    return model_file.pack(header, groups)


def paths(value, path=()):
    members = value.items() if isinstance(value, dict) else ()
    for step, member in enumerate(value) if isinstance(value, list) else members:
        yield (*path, step)
        yield from paths(member, (*path, step))


def accept(file):
    model = VariationModel.from_bytes(file)
    validate(model)
    return model


def assert_refused_or_usable(file):
    with suppress(ModelFileError):
        model = accept(file)
        dropouts = np.where(np.arange(50) % 7, HEIGHTS[:2], np.nan)
        scans = [Scan(z) for z in (*HEIGHTS[:2], *dropouts, HEIGHTS[0] * np.nan)]
        fitting = [scan for scan in scans if not model.mismatch(scan)]
        assert np.isfinite(model.assess(fitting).severity).all()
        assert VariationModel.from_bytes(model.to_bytes()).sources_ == model.sources_


@pytest.mark.parametrize("positions", [False, True])
@pytest.mark.parametrize(
    "recipe",
    [
        {},
        {"reindex": True},
        {"align": "shape", "level": "line", "despike": True},
        {"align": "start"},
        {"crop": (0.2, 30)},
        {"lengths": "variable"},
    ],
)
def test_an_honest_model_is_sound(recipe, positions):
    ends = 50 - np.arange(60) % (9 if "lengths" in recipe else 1)
    scans = [
        Scan(z[:end], GASKET.x[:end] if positions else None)
        for z, end in zip(HEIGHTS, ends, strict=True)
    ]
    accept(VariationModel(2, "pca", recipe=RecipeOptions(**recipe)).fit(scans).to_bytes())


@pytest.mark.parametrize("method", ["reindexed-pca", "manifold"])
def test_other_methods_give_sound_models(method):
    accept(VariationModel(2, method).fit(HEIGHTS).to_bytes())


def test_the_default_method_gives_a_sound_model(gasket_model):
    accept(gasket_model.to_bytes())


@pytest.mark.parametrize("name", ["checksum", "header_checksum"])
def test_a_blank_or_missing_checksum_is_damage(name):
    fields = model_file.unpack(FILE)[0].model_dump(mode="json")
    without = {key: value for key, value in fields.items() if key != name}
    for damaged in (fields | {name: ""}, without, without | {"format_version": 1}):
        with pytest.raises(ModelFileError, match="checksum"):
            VariationModel.from_bytes(with_header(damaged))


def test_damage_to_an_arrays_type_is_found():
    with pytest.raises(ModelFileError, match="checksum"):
        VariationModel.from_bytes(FILE.replace(b'"F64"', b'"I64"', 1))


def test_damage_to_the_header_is_found():
    with pytest.raises(ModelFileError, match="checksum"):
        accept(FILE.replace(b'baseline_parts\\":60', b'baseline_parts\\":61'))


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        (("format_version",), float("inf"), "not a varisource model"),
        (("parameters", "method"), "magic", "unknown method"),
        (("parameters", "unit"), 5, "unit"),
        (("parameters", "n_sources"), 3, "another number of sources"),
        (("limits", "t2"), float("nan"), "not finite"),
        (("limits", "residual"), 0, "zero or negative"),
        (("limits", "covariance"), [[1, 1], [1, 1]], "positive definite"),
        (("limits", "sources"), [[0, 1]], "another number of sources"),
        (("sources", 1, "number"), 1, "must ascend"),
        (("sources", 0, "name"), "a\0b", "printable"),
        (("sources", 0, "readouts", 0, "kind"), "colour", "don't fit together"),
    ],
)
def test_a_lie_is_named(path, value, cause):
    with pytest.raises(ModelFileError, match=cause):
        accept(with_field(path, value))


def test_a_model_that_would_exhaust_a_workers_memory_is_refused():
    with pytest.raises(ModelFileError, match="too large"):
        accept(with_array("autoencoder/basis.components", lambda rows: np.tile(rows, (5000, 1))))


@settings(max_examples=200)
@given(
    st.sampled_from(list(paths(model_file.unpack(FILE)[0].model_dump(mode="json")))),
    st.sampled_from([None, -1, 0, 1e-320, 1e99, 10**400, float("inf"), "", "\ud800", [], {}, True]),
)
def test_no_header_gives_a_model_that_crashes(path, value):
    assert_refused_or_usable(with_field(path, value))


DAMAGES = [
    np.zeros_like,
    np.atleast_3d,
    np.flip,
    lambda array: array * np.nan,
    lambda array: array * 1e90,
    lambda array: array.ravel()[:1],
    lambda array: array.ravel()[:0],
    lambda array: array.astype(np.float32),
    lambda array: array.astype(np.int8),
]


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
@settings(max_examples=200)
@given(st.sampled_from(ARRAYS), st.sampled_from(DAMAGES))
def test_no_array_gives_a_model_that_crashes(key, change):
    assert_refused_or_usable(with_array(key, change))


STROKES = PressLine(1000, 1).make(150)


@cache
def press_file():
    """Of two channels, with a source that follows a tag."""
    return VariationModel(2, "pca", causes=[PRESSURE]).fit(STROKES).to_bytes()


def steered_column():
    return next(n for n, each in enumerate(accept(press_file()).sources_) if each.steering)


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        (("recipe", "channels", 1, "name"), "Force", "differ only in case"),
        (("recipe", "channels", 1, "name"), "force", "another number of channels"),
        (("recipe", "channels", 0, "unit"), 5, "unit"),
        (("recipe", "channels", 1, "recipe", "max_gap"), 0, "in channel travel, its recipe"),
        (("sources", "steered", "channel"), "oil", "a channel that it doesn't have"),
        (("sources", "steered", "steering", "setting", "per_sigma"), 0, "the tag that"),
    ],
)
def test_a_lie_about_channels_or_steering_is_named(path, value, cause):
    path = [steered_column() if step == "steered" else step for step in path]
    with pytest.raises(ModelFileError, match=cause):
        accept(with_field(path, value, press_file()))


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
@settings(max_examples=100)
@given(st.data(), st.sampled_from(DAMAGES))
def test_no_array_gives_a_model_of_channels_that_crashes(data, change):
    key = data.draw(st.sampled_from(sorted(safetensors.numpy.load(press_file()))))
    lacking = replace(STROKES[1], channels={"travel": STROKES[1].channels["travel"]})
    with suppress(ModelFileError):
        model = accept(with_array(key, change, press_file()))
        assert np.isfinite(model.assess([STROKES[0], lacking]).severity).all()
