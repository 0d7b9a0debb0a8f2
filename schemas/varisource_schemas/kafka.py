"""How to reach the plant's Kafka, for lines and services alike."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, FilePath, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from varisource_schemas.tls import client_context

Protocol = Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]
Topic = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]

_ADDRESS = re.compile(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::(\d{1,5}))?", re.ASCII)


class _Unlogged(str):
    """kafka-python logs the repr of its options at debug level."""

    def __repr__(self) -> str:
        return "'**********'"


class KafkaSettings(BaseSettings):
    """From `VARISOURCE_KAFKA_*` variables. A credential that would go unused is an error."""

    model_config = SettingsConfigDict(
        env_prefix="VARISOURCE_KAFKA_",
        env_ignore_empty=True,
        frozen=True,
        hide_input_in_errors=True,
    )

    bootstrap: str | None = None
    scans_topic: Topic = "varisource.scans"
    results_topic: Topic = "varisource.results"
    group: str = Field(default="varisource-ingest", min_length=1)
    session_seconds: float = Field(default=15, ge=1)  # until a dead worker's partitions move on
    security_protocol: Protocol | None = None
    sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    username: str | None = None
    password: SecretStr | None = None
    ca_file: FilePath | None = None
    certificate_file: FilePath | None = None
    key_file: FilePath | None = None
    key_password: SecretStr | None = None

    @property
    def protocol(self) -> Protocol:
        """Unless it is stated, any credential or certificate turns TLS on."""
        if self.security_protocol:
            return self.security_protocol
        if self.username or self.password:
            return "SASL_SSL"
        return "SSL" if self.ca_file or self.certificate_file else "PLAINTEXT"

    def client_options(self) -> dict[str, Any]:
        """For a KafkaProducer, KafkaConsumer or KafkaAdminClient."""
        if not self.bootstrap:
            raise ValueError("No Kafka broker is named. Set VARISOURCE_KAFKA_BOOTSTRAP.")
        options = {
            "bootstrap_servers": self.bootstrap.split(","),
            "security_protocol": self.protocol,
            "ssl_check_hostname": True,
            "ssl_cafile": self.ca_file and str(self.ca_file),
            "ssl_certfile": self.certificate_file and str(self.certificate_file),
            "ssl_keyfile": self.key_file and str(self.key_file),
            "ssl_password": _reveal(self.key_password),
            "sasl_mechanism": self.sasl_mechanism if self.password else None,
            "sasl_plain_username": self.username,
            "sasl_plain_password": _reveal(self.password),
        }
        return {name: value for name, value in options.items() if value is not None}

    @field_validator("bootstrap")
    @classmethod
    def _addresses(cls, bootstrap: str | None) -> str | None:
        """A prefix such as SSL:// is refused, since it would not turn TLS on."""
        if bootstrap is None:
            return None
        addresses = [address.strip() for address in bootstrap.split(",")]
        for address in addresses:
            match = _ADDRESS.fullmatch(address)
            if not match or (match[1] and not 0 < int(match[1]) < 2**16):
                raise ValueError("must be host:port, or several with commas between them")
        return ",".join(addresses)

    @model_validator(mode="after")
    def _credentials_are_used(self) -> Self:
        if self.protocol.startswith("SASL"):
            if not (self.username and self.password):
                raise ValueError(f"{self.protocol} needs both a username and a password")
        elif self.username or self.password:
            raise ValueError(
                f"{self.protocol} would ignore the username and password: use SASL_SSL"
            )
        if (self.key_file or self.key_password) and not self.certificate_file:
            raise ValueError("a key needs its certificate_file")
        if (self.ca_file or self.certificate_file) and not self.protocol.endswith("SSL"):
            raise ValueError(f"{self.protocol} would ignore the certificates: use SSL or SASL_SSL")
        return self

    @model_validator(mode="after")
    def _certificates_load(self) -> Self:
        """Otherwise a wrong file would look like a broker that is away."""
        if self.ca_file or self.certificate_file:
            client_context(self.ca_file, self.certificate_file, self.key_file, self.key_password)
        return self


def _reveal(secret: SecretStr | None) -> str | None:
    return _Unlogged(secret.get_secret_value()) if secret else None
