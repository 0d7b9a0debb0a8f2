"""The blob store, which lines and services share: a folder, or a bucket through fsspec.

A stream's blobs lie under its name. Those that varisource writes are named by their checksum, so
writing one twice does no harm. In a folder, what is written gets the rights of the folder that it
lies in, whatever the writer's umask: lines and services are different users.
"""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field

from varisource_schemas.base import Request
from varisource_schemas.files import opened, replace_whole, sync
from varisource_schemas.sizes import MAX_SURFACE_BYTES

_NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}"
KEY_PATTERN = rf"^{_NAME}(/{_NAME}){{1,6}}$"
_IDENTITY = "_store"  # no stream's name, and so no key, starts like this
_NOT_THERE = (FileNotFoundError, NotADirectoryError, IsADirectoryError)
_IN_THE_WAY = (PermissionError, FileExistsError, NotADirectoryError, IsADirectoryError)


class BlobAddress(Request):
    key: Annotated[str, Field(pattern=KEY_PATTERN, description="STREAM/NAME, within the store.")]
    sha256: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$", description="Of the blob, in hex.")]

    @classmethod
    def of(cls, stream: str, content: bytes) -> Self:
        checksum = hashlib.sha256(content).hexdigest()
        return cls(key=f"{stream}/{checksum[:2]}/{checksum}.vsb", sha256=checksum)


class BlobError(Exception):
    """The store answers, but not with this blob. The text follows "The blob"."""


class _DeniedError(BlobError):
    """It is known to be closed to this user, rather than missing."""


class StoreAwayError(Exception):
    """Away, full or read-only: waiting can mend it."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"The blob store is unavailable: {cause}.")
        self.cause = cause


class BlobStore:
    """Any call may block, and may raise `StoreAwayError`."""

    def __init__(self, url: str) -> None:
        """Raises ValueError for a URL that can't be used. It doesn't touch the store."""
        url = url.removeprefix("file://")
        self._files = _Bucket(url) if "://" in url else _Folder(Path(url).expanduser().absolute())
        self.url = url if isinstance(self._files, _Bucket) else str(self._files.root)

    def put(self, stream: str, content: bytes) -> BlobAddress:
        """Return once it is durable. Raises `BlobError` if only its own place is closed."""
        address = BlobAddress.of(stream, content)
        self.put_at(address, content)
        return address

    def put_at(self, address: BlobAddress, content: bytes) -> None:
        with _outages():
            self._files.write(address.key, content)

    def remove(self, address: BlobAddress) -> None:
        """One that isn't there, lies behind a link or is closed to this user is passed over."""
        with _outages(), suppress(BlobError, *_NOT_THERE):
            self._files.remove(address.key)

    def get(self, address: BlobAddress) -> bytes:
        try:
            content = self._read(address.key)
        except StoreAwayError:
            if self.identity() is None:
                raise
            try:  # the store answers, so a second failure is this blob's own
                content = self._read(address.key)
            except StoreAwayError as error:
                raise BlobError(f"can't be read ({error.cause})") from error
        if hashlib.sha256(content).hexdigest() != address.sha256.lower():
            raise BlobError("doesn't have its checksum, so it is unfinished or altered")
        return content

    def identity(self) -> str | None:
        """What tells this store from any other, such as the folder that a share is mounted on."""
        try:
            return self._read(_IDENTITY).decode(errors="replace")
        except _DeniedError as error:
            raise StoreAwayError(f"its file {_IDENTITY} {error}") from None
        except BlobError:
            return None

    def set_identity(self, identity: str) -> None:
        try:
            with _outages():
                self._files.write(_IDENTITY, identity.encode())
        except BlobError as error:
            raise StoreAwayError(f"its file {_IDENTITY} {error}") from None

    def _read(self, key: str) -> bytes:
        with _outages():
            try:
                return self._files.read(key)
            except _NOT_THERE:
                raise BlobError("is not in the store") from None
            except PermissionError:
                raise self._files.explain_denial() from None


class _Folder:
    def __init__(self, root: Path) -> None:
        self.root = root

    def read(self, key: str) -> bytes:
        path = self._path(key)
        found = path.stat()
        if not stat.S_ISREG(found.st_mode):
            raise BlobError("is no plain file")
        _check_size(found.st_size)
        with path.open("rb") as file:
            return file.read(found.st_size)

    def write(self, key: str, content: bytes) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        with self._below_the_root("written"):
            path = self._path(key)
            folders = path.parents[: key.count("/")]
            try:
                for folder in reversed(folders):
                    with suppress(FileExistsError):
                        folder.mkdir()
                        _inherit_rights(folder)
                replace_whole(path, content)
                _inherit_rights(path)
            except PermissionError:
                if not self._holds(key, content):  # a line may have put it in a folder of its own
                    raise
            for each in (path, *folders, self.root) if os.name == "posix" else ():
                sync(each)

    def remove(self, key: str) -> None:
        with self._below_the_root("removed"):
            self._path(key).unlink()

    def explain_denial(self) -> BlobError:
        return _DeniedError(
            "may not be read by this user: it needs the rights of the store's folder"
        )

    def _holds(self, key: str, content: bytes) -> bool:
        with suppress(BlobError, OSError):
            return self.read(key) == content
        return False

    @contextmanager
    def _below_the_root(self, done: str) -> Iterator[None]:
        """What one line has put there must not look like an outage of the whole store."""
        try:
            yield
        except _IN_THE_WAY as error:
            if not os.access(self.root, os.W_OK):
                raise
            raise BlobError(
                f"can't be {done} ({error.strerror}): its stream's folders need the rights of the "
                "store's folder"
            ) from error

    def _path(self, key: str) -> Path:
        path = self.root
        for name in key.split("/"):
            path /= name
            if path.is_symlink():
                raise BlobError("lies behind a symbolic link, which is never followed")
        return path


class _Bucket:
    def __init__(self, url: str) -> None:
        if url.startswith(("http://", "https://")):
            raise _unusable("it must be a folder or a bucket, such as s3://plant/varisource")
        try:
            from fsspec import url_to_fs

            self._system, root = url_to_fs(url, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise _unusable(f"{error}. For s3://, install s3fs") from None
        self._root = root.rstrip("/")

    def read(self, key: str) -> bytes:
        found = self._system.info(path := f"{self._root}/{key}")
        if found["type"] != "file" or found.get("islink"):
            raise BlobError("is no plain file")
        _check_size(found["size"])
        return bytes(self._system.cat_file(path, 0, found["size"])) if found["size"] else b""

    def write(self, key: str, content: bytes) -> None:
        self._system.pipe_file(f"{self._root}/{key}", content)

    def remove(self, key: str) -> None:
        self._system.rm_file(f"{self._root}/{key}")

    def explain_denial(self) -> BlobError:
        try:
            with suppress(FileNotFoundError):
                self._system.ls(self._root)
        except PermissionError:
            return BlobError(
                "is not in the store, or may not be read: the bucket gives one answer for both to "
                "a user who may not list it (s3:ListBucket)"
            )
        return _DeniedError("may not be read by this user (s3:GetObject)")


def _inherit_rights(path: Path) -> None:
    """As far as this user and the file system allow. No sticky bit, which would bar removals."""
    if os.name != "posix":
        return
    parent = path.parent.stat()
    with opened(path, os.O_NOFOLLOW) as handle:
        is_folder = stat.S_ISDIR(os.fstat(handle).st_mode)
        shared, own = (0o2077, 0o700) if is_folder else (0o044, 0o600)
        with suppress(OSError):
            os.fchown(handle, parent.st_uid if os.geteuid() == 0 else -1, parent.st_gid)
        with suppress(OSError):
            os.fchmod(handle, parent.st_mode & shared | own)


def _check_size(size: int) -> None:
    if size > MAX_SURFACE_BYTES:
        raise BlobError(f"has {size:,} bytes, and the limit is {MAX_SURFACE_BYTES:,}")


def _unusable(cause: str) -> ValueError:
    return ValueError(f"VARISOURCE_BLOB_URL can't be used: {cause}.")


@contextmanager
def _outages() -> Iterator[None]:
    try:
        yield
    except BlobError:
        raise
    except Exception as error:  # each of fsspec's back ends has errors of its own
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise StoreAwayError(cause) from error
