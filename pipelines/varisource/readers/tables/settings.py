"""What the lines above an export's numbers state, each as a label and a value.

The date of something else, such as a calibration, a drawing or an export, is not the scan's time.
"""

import re
from dataclasses import replace
from typing import NamedTuple

from varisource.readers.options import ReadOptions
from varisource.readers.reading import UNUSED_TIME, Reading
from varisource.readers.tables.numbers import is_number
from varisource.readers.tables.times import CLOCK, DAY_OR_MONTH, find_day_first, is_date, parse_time

_MOST_LINES, _LONGEST_LINE = 300, 200
_LINE = re.compile(r"[#/\s]*(\D[^:=\uff1a\t]*?)\s*(?:[:=\uff1a\t]|\s(?=[-+.]?\d))[\s:=]*(.*)")
_OF_MEASURING = re.compile(
    r"me[as]+ur|mess|misur|medi[cd]|測定|测量|측정|scan|acqui|start|test|prüf"
)
_OF_A_TIME = re.compile(r"^$|dat[eau]|time|zeit|heure|fecha|hora|日|時|时|날짜")
_OF_SOMETHING_ELSE = re.compile(
    r"[ck]alib|talonn|校[正准]|export|print|druck|report|gener|save|modif|^mod|due|next|last|expir"
    r"|[fs]\w+ware|draw|zeichn|revis|releas|install|servic|maint|wartung|valid|deliver|liefer"
    r"|version|build|\bend|stop|durat|dauer|\d"
)
_BEFORE_A_CLOCK = re.compile(r"(?i)(time|(uhr)?zeit|at|um|à|-):?")


class Setting(NamedTuple):
    label: str  # in lower case
    value: str  # its cells, joined by spaces
    is_remark: bool = False


def settings_in(start: str) -> list[Setting]:
    """From a file's first lines, whatever their separator, up to the first row of numbers."""
    found = []
    for line in start.splitlines()[:_MOST_LINES]:
        # A comma between digits is a decimal mark, and one after a weekday is part of a date.
        line = re.sub(r"[;|]|(?<!\d)(?<!day),|,(?![\d ])", "\t", line[:_LONGEST_LINE])
        line = re.sub(" +", " ", re.sub(r"\s*\t\s*", "\t", line))
        line = line.replace('"', "").strip()
        cells = re.split(r"[\s,]+", line)
        if len(cells) > 2 and all(map(is_number, cells[:-1])):
            break
        if is_date(bare := line.lstrip("#/ ")) or not (match := _LINE.fullmatch(line)):
            found += [Setting("", " ".join(bare.split()))] if bare else []
        elif found and found[-1].label == match[1].casefold() and is_number(cells[-1]):
            return found[:-1]  # the rows of a part
        else:
            found.append(Setting(match[1].casefold(), " ".join(match[2].split()), line[0] == "#"))
    return found


def _is_stamp(setting: Setting) -> bool:
    """20240517, or Unix time."""
    is_named = setting.label and _OF_A_TIME.search(setting.label)
    return bool(is_named and len(setting.value) >= 8 and parse_time(setting.value, False))


def with_stated_time(reading: Reading, settings: list[Setting], options: ReadOptions) -> Reading:
    """Give scans that have no time the one in the header block.

    Above a table of several parts, a date is theirs only if it is called that of the measurement.
    """
    dates = [
        each
        for each in settings
        if not _OF_SOMETHING_ELSE.search(each.label) and (is_date(each.value) or _is_stamp(each))
    ]
    dates.sort(key=lambda each: not _OF_A_TIME.search(each.label))
    measured = [each for each in dates if _OF_MEASURING.search(each.label)]
    is_one_part = reading.layout != "wide" and len(reading) == 1  # a wide table is a growing log
    if not (dates := measured or dates * is_one_part) or any(s.measured_at for s in reading):
        return reading
    text = " ".join(w for w in dates[0].value.split() if not _BEFORE_A_CLOCK.fullmatch(w))
    if re.fullmatch(r"\d{8}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    clocks = [
        s.value
        for s in settings
        if CLOCK.fullmatch(s.value)
        and _OF_A_TIME.search(s.label)
        and not _OF_SOMETHING_ELSE.search(s.label)
    ]
    if clocks and (":" not in text or text.endswith(" 00:00:00")):
        text = f"{text.removesuffix(' 00:00:00')} {clocks[0]}"
    day_first = find_day_first([text]) if options.day_first is None else options.day_first
    # Other cells may follow the time in its row.
    words = text.split()
    tries = (parse_time(" ".join(words[:n]), bool(day_first)) for n in range(len(words), 0, -1))
    time = None if day_first is None else next(filter(None, tries), None)
    if time:
        note = f"time: from the header, {time:%d %B %Y %H:%M:%S %z}".rstrip()
    else:  # the readings are whole without it
        why = DAY_OR_MONTH if day_first is None else "is not understood."
        note = f"{UNUSED_TIME} {text[:40]!r} {why}"
    notes = [*(each for each in reading.notes if each != "time: none"), note]
    return replace(reading.at(time), notes=notes)
