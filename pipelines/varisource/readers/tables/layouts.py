"""From a table to scans, with notes on how it was understood."""

from dataclasses import replace

from varisource.ordering import in_time_order
from varisource.readers.options import ReadOptions
from varisource.readers.reading import Reading, counted, listed
from varisource.readers.tables.by_content import assign_by_content
from varisource.readers.tables.by_name import assign_by_name
from varisource.readers.tables.channels import refuse_unnamed_channels
from varisource.readers.tables.clouds import read_cloud_table
from varisource.readers.tables.encoder import COUNTS, stacked_by_column
from varisource.readers.tables.long import read_long
from varisource.readers.tables.roles import Roles, roles_as_told
from varisource.readers.tables.stacks import stacked
from varisource.readers.tables.table import Table
from varisource.readers.tables.wide import read_wide
from varisource.scans import Scan

_MEANING = {"wide": "a row per part", "long": "a row per point", "xz": "one part, a row per point"}


def read_table(table: Table, options: ReadOptions, form: str) -> Reading:
    """`form` names the file's format, for the notes."""
    if options.channels and (options.wants_grid or options.layout in ("wide", "cloud")):
        raise table.error(
            "--channels names the columns of a table with a row per point, so leave out --layout "
            "and --y-step or --y-column. With a row per part, give each channel a file."
        )
    if cloud := read_cloud_table(table, options, form):
        return cloud
    if options.wants_grid:
        layout = options.layout if options.layout != "grid" else None
        lines = replace(options, layout=layout, y_step=None)
        if options.y_column:
            stack = stacked_by_column(table, assign_roles(table, lines), options, form)
        else:
            stack = stacked(table.file, options, read_table(table, lines, form), form)
        return replace(stack, has_columns=True)
    roles = assign_roles(table, options)
    scans, samples = (read_wide if roles.layout == "wide" else read_long)(table, roles, options)
    return described(scans, table, roles, form, samples)


def assign_roles(table: Table, options: ReadOptions) -> Roles:
    roles = roles_as_told(table, options)
    if any(table.names):
        assign_by_name(table, roles)
    else:
        assign_by_content(table, roles)
    if not roles.are_channels:
        refuse_unnamed_channels(table, roles, options)
    if roles.layout != "wide":
        if len(roles.samples) != 1 and not roles.are_channels:
            raise table.error(
                "can't tell which columns are x and z. Name them with --x-column and "
                "--sample-columns."
            )
        if roles.layout == "long" and roles.id is None:
            raise table.error("no column of part ids was found. Name it with --id-column.")
        roles.layout = roles.layout or ("xz" if roles.id is None else "long")
    roles.tags = sorted(roles.tags + [c for c in roles.free(table) if not table.is_empty(c)])
    return roles


def described(
    scans: list[Scan], table: Table, roles: Roles, form: str, samples: list[str]
) -> Reading:
    layout = str(roles.layout)
    parts = len({scan.part_id for scan in scans})
    held = counted(parts, "part") + (f" in {len(scans):,} scans" if parts < len(scans) else "")
    no_id = "made from a hash of the row" if layout == "wide" else "the file's name"
    time = " and ".join(table.label(c) for c in (roles.time, roles.clock) if c is not None)
    ordered = scans if _is_oldest_first(scans) else in_time_order(scans)
    first = next((scan.measured_at for scan in ordered if scan.measured_at), None)
    notes = [
        f"layout: {layout} ({_MEANING[layout]}), {held}",
        f"format: {form}",
        *table.notes,
        f"id: {no_id if roles.id is None else table.label(roles.id)}",
        f"time: {time or 'none'}" + (f", starting {first:%d %B %Y %H:%M:%S %z}" if first else ""),
        f"tags: {listed([*map(table.label, roles.tags)], 16) or 'none'}",
        *samples,
    ]
    if ordered is not scans and ordered != scans:
        notes.append("the rows are not oldest first; parts are judged and sent in time order")
    if layout == "wide" and roles.id is None and not any(table.names):
        notes.append("if the rows are the lines of one height map, pass --layout grid")
    if encoders := [c for c in (*roles.tags, *roles.ignored) if COUNTS.search(table.names[c])]:
        said = f"--y-column {table.names[encoders[0]]}"
        notes.append(f"if the profiles are the lines of a surface, pass {said}")
    if roles.ignored:
        notes.append(f"columns left out: {listed([*map(table.label, roles.ignored)])}")
    reading = Reading(
        scans, [n.rstrip() for n in notes], layout, has_ids=roles.id is not None, has_columns=True
    )
    if layout == "wide" or not roles.samples:
        return reading
    x_unit = "" if roles.x is None else table.quantities[roles.x][1]
    return replace(reading, unit=table.quantities[roles.samples[0]][1], x_unit=x_unit)


def _is_oldest_first(scans: list[Scan]) -> bool:
    times = [scan.measured_at for scan in scans if scan.measured_at]
    return times == sorted(times)
