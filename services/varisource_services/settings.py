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

    data_dir: Path = Field(
        default=Path("varisource-data"),
        description="The data folder, with the SQLite database, the blobs and the secret key. "
        "Only one `serve` may use it at a time.",
    )
    data_dir_lasts: bool = Field(
        default=True,
        description="Whether a secret key may be kept in the data folder. The image sets it to "
        "false, because a container's folder would be lost.",
    )
    secret_key: RandomSecret | None = Field(
        default=None,
        description="Encrypts the webhooks' URLs and secrets. By default it is the file "
        "`secret.key`, beside the SQLite file or else in the data folder.",
    )
    database_url: SecretStr | None = Field(
        default=None,
        description="`postgresql://…` or `sqlite:///…`, with any password percent-encoded. `api`, "
        "`ingest` and `trainer` need it. PostgreSQL must use UTF-8, and may be behind PgBouncer.",
    )
    blob_url: str | None = Field(
        default=None,
        description="The blob store for large scans: a folder, or a bucket such as "
        "`s3://plant/varisource`. Without it, `serve` uses the data folder and the separate "
        "services use the database.",
    )
    admin_token: RandomSecret | None = Field(
        default=None,
        description="An admin token that replaces the one that `serve` makes, until the variable "
        "changes. Make it with `openssl rand -hex 24`; one that could be guessed is refused.",
    )
    device: str = Field(
        default="auto",
        description="Where models are trained: auto (a GPU if there is one), cpu, cuda or cuda:N.",
    )
    tls_cert: Path | None = Field(
        default=None,
        description="The certificate for HTTPS in PEM format, followed by any intermediate ones.",
    )
    tls_key: Path | None = Field(
        default=None, description="The certificate's key, with no passphrase."
    )
    behind_tls_proxy: bool = Field(
        default=False,
        description="Allows plain HTTP beyond loopback. Set it only if nothing but a TLS proxy "
        "can reach the port.",
    )
    keep_scans_days: Annotated[int, Field(ge=1, le=36_500)] | None = Field(
        default=None,
        description="How many days raw readings are kept after they arrive. By default they are "
        "kept for ever.",
    )
    # PostgreSQL doesn't tell a client how much room its disk has.
    database_capacity_gb: Annotated[float, Field(ge=0.001, le=1e9)] | None = Field(
        default=None, description="The size to which PostgreSQL may grow, for the storage alerts."
    )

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
