"""From files to scans. Importing this is quick: each format's libraries load on first use."""

from varisource.readers.files import read, read_mesh
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading

__all__ = ["ReadOptions", "Reading", "read", "read_mesh"]
