"""A module for each type of file.

To add one, write `read(file, options) -> Reading`, list its endings in `READERS` in `endings.py`,
and add a sample to `tests/unit/readers/samples.py`. A format that holds a table builds a `Table`
for `tables.layouts.read_table`. One that holds a surface passes its numbers to `cloud_reading` or
`grid_reading` in `surfaces.py`.
"""
