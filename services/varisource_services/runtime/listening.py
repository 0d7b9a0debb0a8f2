"""A service's port. It is taken first, so that a busy one is refused at once."""

import socket
import ssl
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import NoReturn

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


def check_not_exposed(host: str, settings: Settings) -> None:
    """For a port that takes tokens, before it is opened."""
    if settings.tls_cert or settings.behind_tls_proxy or _is_loopback(host):
        return
    raise ServiceError(
        f"The host {host!r} is no loopback address, so tokens and scans would cross the network "
        "unencrypted. Set VARISOURCE_TLS_CERT and VARISOURCE_TLS_KEY. If only a proxy that does "
        "the TLS can reach this port, set VARISOURCE_BEHIND_TLS_PROXY=true instead."
    )


def bind(host: str, port: int) -> socket.socket:
    # Only on a socket that names its protocol does asyncio turn off the 40 ms delay of Nagle.
    listener = socket.socket(_family(host), socket.SOCK_STREAM, socket.IPPROTO_TCP)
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


def _family(host: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in host else socket.AF_INET


def _is_loopback(host: str) -> bool:
    try:
        found = socket.getaddrinfo(host, None, _family(host))
    except (OSError, UnicodeError):  # as for "", which `bind` takes for every address
        return False
    return all(ip_address(address[0]).is_loopback for *_, address in found)
