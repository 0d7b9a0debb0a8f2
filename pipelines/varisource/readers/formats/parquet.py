"""Parquet tables."""

import pyarrow as pa
import pyarrow.parquet as pq

from varisource.readers.input_file import InputFile
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading
from varisource.readers.tables.layouts import read_table
from varisource.readers.tables.table import Table, as_column, filled_rows


def read(file: InputFile, options: ReadOptions) -> Reading:
    try:
        with pq.ParquetFile(file.path) as parquet:
            about = parquet.metadata
            size = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
            cells = about.num_rows * about.num_columns
            file.check_size(size=size, rows=about.num_rows, cells=cells)
            for field in parquet.schema_arrow:
                if pa.types.is_nested(field.type):
                    raise file.error(
                        f"holds {field.type}, but a cell must hold one value. Write a column per "
                        "sample, or a row per point.",
                        f"column {field.name!r}",
                    )
            stored = parquet.read()
        stored.validate(full=True)  # reading does not check that text is UTF-8
        columns = [as_column(column.combine_chunks()) for column in stored.columns]
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise file.error(f"is damaged or not a Parquet file: {error}") from None

    rows, columns = filled_rows(columns, stored.num_rows)
    if not len(rows):
        raise file.error("has no rows of data.")
    names = [name.strip() for name in stored.column_names]
    return read_table(Table(file, names, columns, rows + 1), options, "Parquet")
