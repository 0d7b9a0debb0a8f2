"""Settings, from `VARISOURCE_*` variables."""

from pathlib import Path

from pydantic import SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="VARISOURCE_", env_ignore_empty=True, frozen=True)

    data_dir: Path = Path("varisource-data")
    database_url: SecretStr | None = None
    admin_token: SecretStr | None = None
    device: str = "auto"
