"""kafka-python takes a record for corrupt unless its headers' names are UTF-8. Brokers don't."""

from typing import Any

from kafka.record import memory_records
from kafka.record.default_records import DefaultRecordBatch


def accept_any() -> None:
    """For every consumer of this process, since kafka-python has no option for it."""
    memory_records.DefaultRecordBatch = _Batch


class _Batch(DefaultRecordBatch):  # type: ignore[misc]
    _buffer: bytearray

    def _read_msg(self) -> Any:
        try:
            return super()._read_msg()
        except UnicodeDecodeError:  # its place in the batch hasn't moved yet
            self._buffer = _AnyText(self._buffer)
            return super()._read_msg()


class _AnyText(bytearray):
    def __getitem__(self, at: Any) -> Any:
        found = super().__getitem__(at)
        return _AnyText(found) if isinstance(at, slice) else found

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)
