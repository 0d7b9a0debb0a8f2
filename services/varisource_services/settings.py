"""Settings, from `VARISOURCE_*` variables."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, SecretStr, ValidationError
from pydantic_core import PydanticCustomError
from pydantic_settings import BaseSettings, SettingsConfigDict

from varisource_schemas.base import explain
from varisource_schemas.kafka import KafkaSettings
from varisource_services.errors import ServiceError

MIN_SECRET_LENGTH = 16
_MIN_STEPS = 5  # different ones between neighbouring characters; "aaaa" and "1234" have one


def _hard_to_guess(secret: SecretStr) -> SecretStr:
    text = secret.get_secret_value().strip()
    unrepeated_length = (text + text).find(text, 1)
    steps = {ord(second) - ord(first) for first, second in pairwise(text)}
    if unrepeated_length < MIN_SECRET_LENGTH or len(steps) < _MIN_STEPS:
        raise PydanticCustomError(
            "guessable",
            f"it could be guessed, since it has under {MIN_SECRET_LENGTH} characters or follows a "
            "pattern; make a random one with `openssl rand -hex 24`",
        )
    return secret


RandomSecret = Annotated[SecretStr, AfterValidator(_hard_to_guess)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="VARISOURCE_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    data_dir: Path = Path("varisource-data")
    data_dir_lasts: bool = True  # false in a container, where a key made there would be lost
    secret_key: RandomSecret | None = None
    database_url: SecretStr | None = None
    blob_url: str | None = None
    admin_token: RandomSecret | None = None
    device: str = "auto"
    tls_cert: Path | None = None
    tls_key: Path | None = None
    behind_tls_proxy: bool = False
    keep_scans_days: Annotated[int, Field(ge=1, le=36_500)] | None = None
    # PostgreSQL doesn't tell a client how much room its disk has.
    database_capacity_gb: Annotated[float, Field(ge=0.001, le=1e9)] | None = None

    @property
    def own_blob_url(self) -> str:
        """The store of a service that shares its data folder with no other."""
        return self.blob_url or str(self.data_dir.resolve() / "blobs")

    @property
    def database_capacity_bytes(self) -> int | None:
        return round(self.database_capacity_gb * 1e9) if self.database_capacity_gb else None

    @property
    def admin_secret(self) -> str | None:
        return self.admin_token.get_secret_value() if self.admin_token else None


def read_settings(**given: Any) -> Settings:
    """What is given counts before the variables."""
    try:
        return Settings(**given)
    except ValidationError as error:
        first = error.errors()[0]
        name = f"VARISOURCE_{first['loc'][0]}".upper()
        raise ServiceError(f"{name} can't be used: {first['msg'].lower()}.") from None


def kafka_settings() -> KafkaSettings:
    try:
        return KafkaSettings()
    except ValidationError as error:
        raise ServiceError(f"VARISOURCE_KAFKA_* can't be used: {explain(error.errors())}") from None


def needed_kafka() -> KafkaSettings:
    if not (kafka := kafka_settings()).bootstrap:
        raise ServiceError("Set VARISOURCE_KAFKA_BOOTSTRAP to the brokers, as host:port.")
    return kafka
