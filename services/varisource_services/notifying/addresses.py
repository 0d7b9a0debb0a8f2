"""Where a webhook may lead. A URL can hold a token, so no error here repeats one."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from varisource_services.errors import ServiceError

MAIL_PORTS = {"smtp": 25, "smtp+starttls": 587, "smtps": 465}

_THIS_NETWORK = ip_network("0.0.0.0/8")
_TRANSLATED = ip_network("64:ff9b::/96")  # NAT64
_ALLOWED = "Give the receiver's own address."


class DeliveryError(Exception):
    """Why a try failed, in words that hold nothing of the URL or the reply."""


def is_mail(url: str) -> bool:
    return url.partition(":")[0].lower() in MAIL_PORTS


def check(url: str) -> None:
    """For a URL that is being set. A name is looked up at each try, and not here."""
    try:
        parsed = httpx.URL(url)
        sound = parsed.scheme in ("http", "https", *MAIL_PORTS)
        sound = sound and bool(parsed.host) and b"%" not in parsed.raw_host
        sound = sound and (parsed.port is None or 0 < parsed.port < 2**16)
    except (httpx.InvalidURL, ValueError):
        sound = False
    if not sound or any(character.isspace() for character in url):
        raise ServiceError(
            "url: must be http:// or https://, or a mail server's smtp://, smtp+starttls:// or "
            "smtps://, then a host, with no spaces."
        )
    if is_mail(url):
        _check_mail_server(parsed)
    try:
        literal = _look_up(parsed, socket.AI_NUMERICHOST)
    except OSError:
        return
    if kind := _first_refusal(literal):
        raise ServiceError(f"url: its host is {kind} address. {_ALLOWED}")


def resolve(url: httpx.URL) -> list[str]:
    """The addresses to connect to. Looking the name up again could give others."""
    try:
        found = _look_up(url)
    except OSError:
        raise DeliveryError("The receiver's name could not be resolved.") from None
    if kind := _first_refusal(found):
        raise DeliveryError(f"The receiver's name resolves to {kind} address. {_ALLOWED}")
    return found


def refusal(address: IPv4Address | IPv6Address) -> str | None:
    """The kind of address that it is, if no webhook may lead there."""
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _TRANSLATED else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    if address.is_link_local:
        return "a link-local"
    if address.is_unspecified or address in _THIS_NETWORK:
        return "an unspecified"
    return "a multicast" if address.is_multicast else None


def _check_mail_server(url: httpx.URL) -> None:
    if url.raw_path != b"/" or url.fragment:
        raise ServiceError(
            "url: a mail server's ends with its host or port. In a password, write / as %2F, "
            "? as %3F and # as %23."
        )
    if url.userinfo and url.scheme == "smtp":
        raise ServiceError(
            "url: smtp:// would send the password in clear. Use smtp+starttls:// or smtps://."
        )


def _first_refusal(addresses: list[str]) -> str | None:
    return next(filter(None, (refusal(ip_address(each)) for each in addresses)), None)


def _look_up(url: httpx.URL, flags: int = 0) -> list[str]:
    found = socket.getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM, flags=flags)
    return list(dict.fromkeys(str(address[0]) for *_, address in found))
