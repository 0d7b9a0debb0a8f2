"""The bridge's TOML file."""

import os
import ssl
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from varisource_schemas.base import Request, explain, storable
from varisource_schemas.client.errors import ClientError
from varisource_schemas.scans import ChannelName, Spacing
from varisource_schemas.sizes import MAX_CHANNELS, MAX_TAGS
from varisource_schemas.streams import StreamName, Unit
from varisource_schemas.tags import TagName
from varisource_schemas.tls import client_context


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    """A service manager starts the bridge in some other folder."""
    return Path(info.context or "", path.expanduser())


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


def _secret(name: str) -> Any:
    variable = f"VARISOURCE_{name}"
    return Field(default_factory=lambda: os.getenv(variable) or None, validate_default=True)


def _no_wildcard(topic: str) -> str:
    if "+" in topic or "#" in topic:
        raise ValueError("must not hold the wildcard + or #")
    return topic


Folder = Annotated[Path, AfterValidator(_beside_config)]
File = Annotated[Folder, AfterValidator(_existing)]
Text = Annotated[str, Field(min_length=1, max_length=4096), AfterValidator(storable)]
Topic = Annotated[Text, AfterValidator(_no_wildcard)]
NodeId = Text


class _Login(Request):
    username: Text | None = None
    password: SecretStr | None
    certificate_file: File | None = None
    key_file: File | None = None
    key_password: SecretStr | None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.password and not self.username:
            raise ValueError("a password needs its username")
        if (self.key_file or self.key_password) and not self.certificate_file:
            raise ValueError("a key needs its certificate_file")
        return self


class MqttConfig(_Login):
    """The client's id and the topics follow from the stream's name, unless they are given.

    The broker keeps scans under the client's id from the first connection on, and old subscriptions
    too. `scans_topic` may hold wildcards. Verdicts are not retained, and the broker drops one that
    it can't deliver within the deadline. The bridge reads its own status to learn how long messages
    wait at the broker, and counts a wait of over about two seconds against the deadline.
    """

    host: Text
    port: int | None = Field(default=None, ge=1, lt=2**16)
    tls: bool = True
    ca_file: File | None = None
    password: SecretStr | None = _secret("MQTT_PASSWORD")
    key_password: SecretStr | None = _secret("MQTT_KEY_PASSWORD")
    client_id: Text | None = None
    scans_topic: Text | None = None
    verdicts_topic: Topic | None = None
    status_topic: Topic | None = None

    def tls_context(self) -> ssl.SSLContext:
        return client_context(self.ca_file, self.certificate_file, self.key_file, self.key_password)

    @model_validator(mode="after")
    def _certificates_are_used(self) -> Self:
        if self.tls:
            self.tls_context()
        elif self.ca_file or self.certificate_file:
            raise ValueError("tls = false would ignore the certificates")
        return self


class CurveNodes(Request):
    z: NodeId
    x: NodeId | None = None
    points: NodeId | None = None  # a PLC's arrays have a fixed length, and a stroke doesn't


class ChannelNodes(CurveNodes):
    unit: Unit = ""
    x_unit: Unit = ""


class OpcUaConfig(_Login, Spacing):
    """A node is `ns=3;s=NAME` or `ns=3;i=NUMBER`, or has `nsu=URI;` to outlast a change of index.

    Only the certificate in `server_certificate_file` (PEM or DER) is accepted, and only until it
    expires. With `security = "none"`, a password may be visible on the network. `ready` can be
    trusted only while `heartbeat` moves.

    A scan's time is the line PC's when it is read. One that was triggered while the bridge was away
    has no time, and gets `none`. So does one with a value of bad quality, or with `points` out of
    range: that value or curve is left out, and the rest is stored.
    """

    model_config = ConfigDict(strict=False)

    url: Annotated[str, Field(pattern=r"^opc\.tcp://[^@/\s]+:\d{1,5}(/\S*)?$")]
    security: Literal["Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss", "none"] = (
        "Basic256Sha256"
    )
    server_certificate_file: File | None = None
    password: SecretStr | None = _secret("OPCUA_PASSWORD")
    key_password: SecretStr | None = _secret("OPCUA_KEY_PASSWORD")
    poll_seconds: float = Field(default=0.02, ge=0.001, le=1)
    trigger: NodeId
    done: NodeId
    verdict: NodeId
    ready: NodeId | None = None
    heartbeat: NodeId | None = None
    part_id: NodeId
    profile: CurveNodes | None = None
    channels: dict[ChannelName, ChannelNodes] = Field(default={}, max_length=MAX_CHANNELS)
    tags: dict[TagName, NodeId] = Field(default={}, max_length=MAX_TAGS)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        files = self.certificate_file, self.key_file, self.server_certificate_file
        if self.security == "none" and any(files):
            raise ValueError('security = "none" would ignore the certificates')
        if self.security != "none" and not all(files):
            raise ValueError(
                "give certificate_file, key_file and server_certificate_file, "
                'or security = "none" for a connection that is open to all on its network'
            )
        if bool(self.profile) == bool(self.channels):
            raise ValueError("give either [opcua.profile] or [opcua.channels.NAME]")
        self._check_positions(1, 1 if self.profile and self.profile.x else None)
        return self


class BridgeConfig(Request):
    url: str
    stream: StreamName
    token: SecretStr | None = _secret("TOKEN")
    ca_file: File | None = None
    deadline_seconds: float = Field(default=1, gt=0, le=3600)
    spool: Folder = Field(default=Path("spool"), validate_default=True)
    spool_megabytes: int = Field(default=2048, ge=64, le=2**20)  # room for the largest message
    mqtt: MqttConfig | None = None
    opcua: OpcUaConfig | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.mqtt) == bool(self.opcua):
            raise ValueError("give either [mqtt] or [opcua]")
        if self.opcua and self.opcua.poll_seconds >= self.deadline_seconds:
            raise ValueError("poll_seconds must be less than deadline_seconds")
        if not self.token:
            raise ValueError("a token is needed. Set VARISOURCE_TOKEN")
        return self


def read_config(path: Path) -> BridgeConfig:
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return BridgeConfig.model_validate(given, context=path.absolute().parent)
    except OSError as error:
        raise ClientError(f"{path} can't be read: {error.strerror}.") from None
    except ValidationError as error:
        raise ClientError(f"{path}: {explain(error.errors())}") from None
    except ValueError as error:
        raise ClientError(f"{path} is not TOML in UTF-8: {error}.") from None
