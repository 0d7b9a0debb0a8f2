"""Settings, from `VARISOURCE_*` variables."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from varisource_schemas.base import explain
from varisource_schemas.kafka import KafkaSettings
from varisource_services.errors import ServiceError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="VARISOURCE_", env_ignore_empty=True, frozen=True)

    data_dir: Path = Path("varisource-data")
    database_url: SecretStr | None = None
    blob_url: str | None = None
    admin_token: SecretStr | None = None
    device: str = "auto"
    tls_cert: Path | None = None
    tls_key: Path | None = None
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
