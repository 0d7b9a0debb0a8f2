"""A client's side of TLS, for Kafka and MQTT alike."""

import ssl
from pathlib import Path

from pydantic import SecretStr


def client_context(
    ca_file: Path | None,
    certificate_file: Path | None,
    key_file: Path | None,
    key_password: SecretStr | None,
) -> ssl.SSLContext:
    """It verifies the server's certificate and name. A wrong file is a ValueError."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
        if certificate_file:
            password = key_password.get_secret_value() if key_password else ""
            context.load_cert_chain(certificate_file, key_file, password)
    except OSError as error:
        raise ValueError(
            f"the certificates and key must be readable PEM files that match: {error}"
        ) from None
    return context
