import pytest

from varisource.errors import ReadError
from varisource.readers import ReadOptions, read


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, name="table.csv", **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return read(tmp_path / name, ReadOptions(**options))

    return read_text


@pytest.fixture
def refusal(read_text):
    """The message for content that must be refused."""

    def refusal(text, name="table.csv", **options):
        with pytest.raises(ReadError) as raised:
            read_text(text, name, **options)
        message = str(raised.value)
        assert name in message
        assert "\n" not in message
        return message

    return refusal
