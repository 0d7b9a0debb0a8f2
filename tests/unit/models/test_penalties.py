import pytest
import torch

from varisource.models.penalties import correlation_penalty, kurtosis_penalty, tangent_penalty


def tensor(rows):
    return torch.tensor(rows, dtype=torch.float64)


def test_tangent_penalty_is_the_mean_squared_cosine_over_parts():
    # Cosines of 3/5 and 0.
    tangents = tensor([[[2, 0], [3, 4]], [[0, 1], [-5, 0]]])
    assert float(tangent_penalty(tangents)) == pytest.approx((9 / 25 + 0) / 2)


def test_tangent_penalty_averages_the_pairs():
    tangents = tensor([[[1, 0, 0], [1, 1, 0], [0, 0, 7]]])
    assert float(tangent_penalty(tangents)) == pytest.approx((1 / 2 + 0 + 0) / 3)


def test_correlation_penalty_is_the_squared_correlation():
    # Centred: (−1, 0, 1) and (−1, 1, 0), with a correlation of 1/2.
    assert float(correlation_penalty(tensor([[1, 10], [2, 30], [3, 20]]))) == pytest.approx(1 / 4)


def test_kurtosis_penalty_sums_over_the_codes():
    # Kurtoses of 1 / 1² and, centred to (−1, −1, −1, 3), of 21 / 3².
    codes = tensor([[-1, 0], [1, 0], [-1, 0], [1, 4]])
    assert float(kurtosis_penalty(codes)) == pytest.approx((1 - 1.8) ** 2 + (21 / 9 - 1.8) ** 2)


def test_one_source_has_no_pairs_to_penalise():
    assert float(tangent_penalty(tensor([[[1, 2]]]))) == 0
    assert float(correlation_penalty(tensor([[1], [2]]))) == 0
