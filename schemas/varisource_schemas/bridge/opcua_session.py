"""A session with a PLC's OPC UA server, by the node ids of the configuration."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from pathlib import Path

import numpy as np
from asyncua import ua
from asyncua.client.client import Client
from asyncua.common.node import Node
from asyncua.crypto import security_policies, uacrypto
from asyncua.crypto.validator import CertificateValidator, CertificateValidatorOptions
from asyncua.ua.uaerrors import (
    BadAttributeIdInvalid,
    BadNodeIdUnknown,
    UaStatusCodeError,
    UaStringParsingError,
)
from cryptography import x509

from varisource_schemas.bridge.config import OpcUaConfig
from varisource_schemas.client.errors import ClientError

TIMEOUT_SECONDS = 4
SESSION_SECONDS = 30  # a PLC has few sessions, and a killed bridge's stays taken for this long
APPLICATION = "varisource bridge"
# A server says these until its settings or ours are mended.
_MISTAKES = ("Certificate", "Security", "Identity", "UserAccess")


class Session:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._nodes: dict[str, Node] = {}
        self._types: dict[str, ua.VariantType] = {}

    async def find(self, node: str, written: bool = False) -> ua.VariantType:
        """Its type, once it is known to be there."""
        try:
            given = ua.NodeId.from_string(node)
            if uri := getattr(given, "NamespaceUri", None):
                index = await self._client.get_namespace_index(uri)
                given = ua.NodeId(given.Identifier, ua.Int16(index), given.NodeIdType)
            self._nodes[node] = found = self._client.get_node(given)
            self._types[node] = await found.read_data_type_as_variant_type()
            rights = await found.get_user_access_level()
        except (UaStringParsingError, ValueError) as error:
            raise ClientError(
                f"{node!r} is no node id of this server. Write it as ns=3;s=NAME, ns=3;i=NUMBER "
                "or nsu=URI;s=NAME."
            ) from error
        except (BadNodeIdUnknown, BadAttributeIdInvalid) as error:
            raise ClientError(f"The PLC has no variable {node}.") from error
        if (ua.AccessLevel.CurrentWrite if written else ua.AccessLevel.CurrentRead) not in rights:
            raise ClientError(f"The PLC doesn't let {node} be {'written' if written else 'read'}.")
        return self._types[node]

    async def read(self, nodes: Collection[str]) -> dict[str, object]:
        """In one request. A value whose quality is not good is None."""
        values = await self._client.read_attributes(self._nodes[node] for node in nodes)
        return dict(zip(nodes, map(_plain, values), strict=True))

    async def write(self, node: str, value: int) -> None:
        """Many PLCs refuse a write with a time or a status, or of another type than the node's."""
        bare = ua.DataValue(ua.Variant(value, self._types[node]), StatusCode=None)
        try:
            await self._nodes[node].write_value(bare)
        except UaStatusCodeError as error:
            raise ClientError(f"The PLC refused a write to {node}: {error}.") from error


@asynccontextmanager
async def open_session(config: OpcUaConfig) -> AsyncIterator[Session]:
    """Whatever ends it comes out as a `ClientError`."""
    client = Client(config.url, TIMEOUT_SECONDS, watchdog_intervall=TIMEOUT_SECONDS)
    client.name = client.description = APPLICATION
    client.session_timeout = SESSION_SECONDS * 1000
    if config.username:
        client.set_user(config.username)
    if config.password:
        client.set_password(config.password.get_secret_value())
    await _secure(client, config)
    connected = False
    try:
        async with client:
            connected = True
            yield Session(client)
    except ClientError:
        raise
    except Exception as error:  # asyncua raises plain ones too
        cause = str(error).rstrip(".") or "it doesn't answer"
        hint = "" if connected or isinstance(error, ConnectionRefusedError) else _hint(config)
        raise ClientError(
            f"There is no session with the PLC at {config.url}: {cause}.{hint}",
            temporary=not any(word in type(error).__name__ for word in _MISTAKES),
        ) from error


def _hint(config: OpcUaConfig) -> str:
    if config.security == "none":
        return " Check the login, and that the PLC allows a connection with no security."
    return (
        f" Check the login, that the PLC offers {config.security} and trusts certificate_file, "
        "and that server_certificate_file is the PLC's and is current."
    )


async def _secure(client: Client, config: OpcUaConfig) -> None:
    """Only the server that holds the key of the given certificate can answer."""
    if not (config.certificate_file and config.key_file and config.server_certificate_file):
        return
    password = config.key_password.get_secret_value() if config.key_password else None
    try:
        own, key = _content(config.certificate_file), _content(config.key_file, password)
        certificate = await uacrypto.load_certificate(own.path_or_content, own.extension)
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        client.application_uri = names.get_values_for_type(x509.UniformResourceIdentifier)[0]
        await client.set_security(
            getattr(security_policies, f"SecurityPolicy{config.security}"),
            own,
            key,
            server_certificate=_content(config.server_certificate_file),
        )
    except (x509.ExtensionNotFound, IndexError):
        raise ClientError("certificate_file needs a URI in its subjectAltName.") from None
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise ClientError(
            f"The certificates and key must be readable RSA ones, in PEM or DER: {error}"
        ) from None
    client.certificate_validator = CertificateValidator(CertificateValidatorOptions.TIME_RANGE)


def _content(path: Path, password: str | None = None) -> uacrypto.CertProperties:
    """asyncua would tell PEM from DER by the file's name."""
    content = path.read_bytes()
    return uacrypto.CertProperties(content, "pem" if b"-----BEGIN" in content else "der", password)


def _plain(read: ua.DataValue) -> object:
    if read.Value is None or (read.StatusCode and not read.StatusCode.is_good()):
        return None
    if read.Value.VariantType == ua.VariantType.Float and read.Value.Value is not None:
        # 4.3, and not 4.3000002, which would fail a part that lies on its limit.
        return np.array(read.Value.Value, np.float32).astype(str).astype(float).tolist()
    return read.Value.Value
