"""A store that lines and services share as different users."""

import errno
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from varisource_schemas.blobs import BlobAddress, BlobError, BlobStore, StoreAwayError
from varisource_schemas.client import ClientError
from varisource_schemas.client.uploads import open_blob_writer

SERVICE, LINE, PLANT = 61001, 61002, 61000  # two users, and a group of both


@contextmanager
def acting_as(user, umask=0o077):
    groups, mask = os.getgroups(), os.umask(umask)
    os.setgroups([PLANT])
    os.setresgid(user, user, 0)
    os.setresuid(user, user, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)
        os.setresgid(0, 0, 0)
        os.setgroups(groups)
        os.umask(mask)


@contextmanager
def shared_folder(mode=0o770):
    if os.geteuid():
        pytest.skip("only root can act as other users")
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, SERVICE, PLANT)
        Path(folder).chmod(mode)
        store = BlobStore(folder)
        with acting_as(SERVICE):
            store.set_identity("plant")
        yield store


def upload(store, stream, content):
    return open_blob_writer(store.url, "", stream).put(stream, content)


@pytest.mark.parametrize(
    ("mode", "line"), [(0o770, LINE), (0o2770, LINE), (0o1777, LINE), (0o700, 0)]
)
def test_each_can_read_replace_and_remove_what_the_other_wrote(mode, line):
    with shared_folder(mode) as store:
        with acting_as(SERVICE):
            store.put("first-used-by-the-service", b"scan")
        with acting_as(line):
            sent = [upload(store, name, b"scan") for name in ("new", "first-used-by-the-service")]
        with acting_as(SERVICE):
            for stream, address in zip(("new", "first-used-by-the-service"), sent, strict=True):
                assert store.get(address) == b"scan"
                store.remove(store.put(stream, b"another"))
                store.remove(address)
        assert not list(Path(store.url).rglob("*.vsb"))
        assert not any(p.stat().st_mode & 0o007 & ~mode for p in Path(store.url).rglob("*"))


@pytest.mark.parametrize("umask", [0o022, 0o077])
def test_a_folder_that_a_line_made_for_itself_is_no_outage_of_the_store(umask):
    with shared_folder() as store:
        address = BlobAddress.of("housing", b"scan")
        with acting_as(LINE, umask):
            (path := Path(store.url, address.key)).parent.mkdir(parents=True)
            path.write_bytes(b"scan")
        with acting_as(SERVICE):
            if umask == 0o022:
                assert store.put("housing", store.get(address)) == address
            else:
                with pytest.raises(BlobError, match="may not be read"):
                    store.get(address)
            with pytest.raises(BlobError, match="need the rights of the store's folder"):
                store.put("housing", b"another")
            store.remove(address)


def test_a_store_that_is_closed_as_a_whole_is_an_outage_that_says_so():
    denied = pytest.raises(StoreAwayError, match="Permission denied")
    with shared_folder(0o750) as store, acting_as(LINE), denied:
        store.put("housing", b"scan")
    denied = pytest.raises(ClientError, match="_store may not be read")
    with shared_folder(0o700) as store, acting_as(LINE), denied:
        upload(store, "housing", b"scan")


def test_a_file_in_the_way_is_no_outage(tmp_path):
    (tmp_path / "housing").write_bytes(b"")
    with pytest.raises(BlobError, match="can't be written"):
        BlobStore(str(tmp_path)).put("housing", b"scan")


class Bucket(MemoryFileSystem):
    """Answers as S3 does through s3fs, which raises PermissionError for a 403."""

    protocol, cachable = "fake-s3", False
    may_list, faults = True, None

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(path.removeprefix("fake-s3://"))

    def ls(self, path, **options):
        if not self.may_list:
            raise PermissionError("Access Denied")
        return super().ls(path, **options)

    def info(self, path, **options):
        if fault := self.faults.get(path.rpartition("/")[2]):
            raise fault
        if not (self.may_list or path in self.store):
            raise PermissionError("Forbidden")
        return super().info(path, **options)


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    fsspec.register_implementation(Bucket.protocol, Bucket, clobber=True)
    monkeypatch.setattr(Bucket, "faults", {})
    return BlobStore(f"fake-s3://{tmp_path.name}")


def test_a_403_is_reported_as_what_it_may_mean(bucket, monkeypatch):
    address = bucket.put("housing", b"scan")
    Bucket.faults[Path(address.key).name] = PermissionError("Forbidden")
    with pytest.raises(BlobError, match=r"^may not be read"):
        bucket.get(address)
    monkeypatch.setattr(Bucket, "may_list", False)
    with pytest.raises(BlobError, match=r"is not in the store, or may not be read.*s3:ListBucket"):
        bucket.get(BlobAddress.of("housing", b"never written"))
    assert bucket.identity() is None  # so that a new store can be set up


def test_a_blob_that_fails_while_the_store_answers_is_no_outage(bucket):
    bucket.set_identity("plant")
    address, fault = bucket.put("housing", b"scan"), OSError(errno.EIO, "Input/output error")
    Bucket.faults[Path(address.key).name] = fault
    with pytest.raises(BlobError, match="Input/output error"):
        bucket.get(address)
    Bucket.faults["_store"] = fault
    with pytest.raises(StoreAwayError):
        bucket.get(address)
