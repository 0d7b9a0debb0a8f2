"""A service's port. It is taken first, so that a busy one is refused at once."""

import socket
import ssl
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import NoReturn

import structlog

from varisource_services.errors import ServiceError
from varisource_services.settings import Settings


@dataclass(frozen=True)
class Tls:
    cert: Path
    key: Path


def tls_of(settings: Settings) -> Tls | None:
    """The files are tried here, since the server would fail on them later, in a thread."""
    cert, key = settings.tls_cert, settings.tls_key
    if cert is None and key is None:
        return None
    if cert is None or key is None:
        raise ServiceError("HTTPS needs both VARISOURCE_TLS_CERT and VARISOURCE_TLS_KEY.")
    its_cert, its_key = f"VARISOURCE_TLS_CERT, {cert},", f"VARISOURCE_TLS_KEY, {key},"

    def refuse_passphrase() -> NoReturn:
        raise ServiceError(f"{its_key} has a passphrase. Remove it with `openssl pkey`.")

    for name, path in (its_cert, cert), (its_key, key):
        try:
            path.open("rb").close()
        except OSError as error:
            raise ServiceError(f"{name} can't be read: {error.strerror}.") from None
    try:
        ssl.create_default_context(cafile=cert)
    except ssl.SSLError:
        raise ServiceError(f"{its_cert} holds no certificate in PEM format.") from None
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, key, refuse_passphrase)
    except ssl.SSLError as error:
        if error.reason in ("KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
            raise ServiceError(
                f"{its_key} is not that of the first certificate in {cert}."
            ) from None
        if error.reason in ("EE_KEY_TOO_SMALL", "CA_KEY_TOO_SMALL", "CA_MD_TOO_WEAK"):
            raise ServiceError(f"{its_cert} has too weak a key or signature. Renew it.") from None
        raise ServiceError(f"{its_key} holds no private key in PEM format.") from None
    return Tls(cert, key)


def warn_if_exposed(listener: socket.socket, tls: Tls | None) -> None:
    if tls is None and not ip_address(listener.getsockname()[0]).is_loopback:
        structlog.get_logger().warning(
            "other machines can connect, and tokens and scans cross the network unencrypted. Set "
            "VARISOURCE_TLS_CERT and VARISOURCE_TLS_KEY, unless a proxy in front does the TLS"
        )


def bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # Only on a socket that names its protocol does asyncio turn off the 40 ms delay of Nagle.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
        listener.listen()
    except OSError as error:
        listener.close()
        raise ServiceError(
            f"Can't listen on {host} port {port}: {error.strerror}. "
            "Choose another --port or --host."
        ) from error
    return listener


def url_of(listener: socket.socket, tls: Tls | None = None) -> str:
    host, port = listener.getsockname()[:2]
    scheme = "https" if tls else "http"
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"
