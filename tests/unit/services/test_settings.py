import random

import pytest

from varisource_services.errors import ServiceError
from varisource_services.settings import read_settings


@pytest.mark.parametrize(
    "token",
    ["Q", "kT9x-2Lm_4vPz7w", "Z" * 64, "12345678901234567", "changeme" * 4, "Q".ljust(40), " "],
)
def test_a_guessable_admin_token_is_refused_and_not_repeated(token, monkeypatch):
    monkeypatch.setenv("VARISOURCE_ADMIN_TOKEN", token)
    with pytest.raises(ServiceError, match=r"ADMIN_TOKEN .* guessed.*openssl rand") as refusal:
        read_settings()
    assert token.isspace() or token not in str(refusal.value)


@pytest.mark.parametrize("size", [8, 16, 24])
def test_a_random_admin_token_is_taken(size):
    draws = random.Random(size)
    for token in (draws.randbytes(size).hex() for _ in range(100)):
        assert read_settings(admin_token=token).admin_secret == token
