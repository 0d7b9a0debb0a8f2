"""How a line gets a large scan into the blob store: by itself, or through the service."""

from varisource_schemas.blobs import BlobAddress, BlobError, BlobStore, StoreAwayError
from varisource_schemas.client.errors import ClientError, check_stream_name
from varisource_schemas.client.over_http import HttpSender


class _Direct:
    def __init__(self, store: BlobStore) -> None:
        self._store = store

    def put(self, stream: str, message: bytes) -> BlobAddress:
        """Return once it is durable, or raise `ClientError`."""
        try:
            # A share that isn't mounted looks like an empty folder, and would swallow the scan.
            if self._store.identity() is None:
                raise StoreAwayError(
                    "no varisource service has set it up, it isn't mounted, or its bucket "
                    "refuses this user"
                )
            return self._store.put(check_stream_name(stream), message)
        except BlobError as error:
            raise ClientError(f"The blob {error}.", temporary=True) from error
        except StoreAwayError as error:
            raise ClientError(str(error), temporary=True) from error

    def close(self) -> None:
        return None


BlobWriter = HttpSender | _Direct


def open_blob_writer(url: str, token: str, stream: str) -> BlobWriter:
    if url.startswith(("http://", "https://")):
        return HttpSender(url, token, stream)
    try:
        return _Direct(BlobStore(url))
    except ValueError as error:
        raise ClientError(str(error)) from None
