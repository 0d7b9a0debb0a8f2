"""A lens's distortion, from the many ways in which calibration programs write it down.

Only Brown-Conrady is corrected. A fisheye, RealSense's inverse and modified forms, and four terms
with no model named are refused. Terms that are all 0 mean a pinhole, except for a fisheye.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from varisource_schemas.lens import COEFFICIENTS

LENS_KEY = re.compile(
    r".*(distor[ts]ion|coef).*|(camera_?|lens_?)?model|d|dist|radial|tangential|[kps]\d"
)
_BROWN_CONRADY = re.compile(r"brown(conrady)?|plumbbob|rad(ial)?tan(gential)?|rational.*|opencv|4")
_FISHEYE = re.compile(r".*(fisheye|kannala|equidistant|ftheta).*|3|5")  # numbers are RealSense's


def distortion_of(lens: Mapping[str, Any]) -> tuple[float, ...]:
    """Brown-Conrady's terms, from a side-car's keys that match `LENS_KEY`. Raises ValueError."""
    stated = dict(_flattened(lens))
    names = [key for key, value in stated.items() if _names_a_model(key, value)]
    name = str(stated[max(names, key=lambda key: "distor" in key)]) if names else ""
    model = re.sub(r"rs2|distortion|pinhole|[\W_]", "", name.lower())
    terms = {key: _numbers(key, value) for key, value in stated.items() if key not in names}
    terms = {key: values for key, values in terms.items() if any(values)}
    if _FISHEYE.fullmatch(model) or (terms and model and not _BROWN_CONRADY.fullmatch(model)):
        raise _unknown(repr(name[:40]))
    # With no model named, four numbers may as well be a fisheye's k1 to k4.
    if all(key in COEFFICIENTS and len(values) == 1 for key, values in terms.items()):
        if model or "p1" in stated or "k4" not in terms:
            return tuple(terms.get(key, [0.0])[0] for key in COEFFICIENTS)
    elif len(terms) == 1 and not re.search("radial|tangential", "".join(terms)):
        (values,) = terms.values()
        if len(values) >= (4 if model else 5) and not any(values[len(COEFFICIENTS) :]):
            return tuple(values[: len(COEFFICIENTS)])
    raise _unknown(f"in {', '.join(terms)[:80]}")


def _flattened(lens: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """ROS and OpenCV put a matrix's numbers under "data"; others nest the model and its terms."""
    for key, value in lens.items():
        if isinstance(value, dict) and "data" in value:
            yield key, value["data"]
        elif isinstance(value, dict):
            for name, each in value.items():
                yield name.lower() if name.lower() in COEFFICIENTS else f"{key}.{name}", each
        elif value is not None and not isinstance(value, bool):
            yield key, value


def _names_a_model(key: str, value: Any) -> bool:
    return key.endswith("model") or (isinstance(value, str) and value[:1].isalpha())


def _numbers(key: str, value: Any) -> list[float]:
    try:
        if np.isfinite(values := np.array(value, float)).all():
            return [*map(float, values.flat)]
    except (ValueError, TypeError, OverflowError):
        pass
    raise ValueError(f"the lens distortion in {key[:40]} must be numbers. Correct it.")


def _unknown(which: str) -> ValueError:
    return ValueError(
        f"the model of lens distortion {which} is not known. If it is OpenCV's usual one, state it "
        'as "distortion_model": "brown_conrady", "coeffs": [k1, k2, p1, p2, k3]. If not, export '
        "the frame as a cloud."
    )
