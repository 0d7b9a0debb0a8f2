"""The encoder: a small deep network whose guess the projection then makes exact."""

from varisource.models.arrays import AnyArray, namespace


def guess_codes(layers: list[AnyArray], scores: AnyArray) -> AnyArray:
    """`layers` are a linear skip and then three layers, each with its bias as the last row."""
    skip, *hidden, last = layers
    return hidden_units(hidden, scores) @ last[:-1] + scores @ skip[:-1] + (last[-1] + skip[-1])


def hidden_units(layers: list[AnyArray], signal: AnyArray) -> AnyArray:
    for layer in layers:
        half = (signal @ layer[:-1] + layer[-1]) / 2
        signal = half + half * namespace(half).tanh(half)  # SiLU
    return signal
