"""Read a table from a CSV file, as spreadsheets in any locale save it."""

import csv
import io
import re
import unicodedata
from collections import Counter
from os import PathLike
from typing import Any, NamedTuple

from curriculum_gym.errors import CurriculumError
from curriculum_gym.files.numerals import NUMBER_FIX, as_number
from curriculum_gym.files.text import check_decoded, read_text

MAX_BYTES = 4_000_000
MAX_LINES = 200_000

_DELIMITERS = ("\t", ";", ",", "|")
# A number in any locale's spelling, and one whose mark may stand for decimals or thousands.
_NUMERAL = re.compile(r"[-+\u2212]?[.,]?\d[\d\s.,'_]*+([eE][-+]?\d++)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
# What a row may have where it lacks a number, and no header has.
_VALUE = re.compile(rf"{_NUMERAL.pattern}|nan|-?inf|n/a|#\S+[!?]|#n/a", re.IGNORECASE)

Row = tuple[int, list[str]]  # its line number and its cells


class Table(NamedTuple):
    """The line of each row, and the columns. Both are empty if the file has no table."""

    lines: list[int]
    columns: dict[str, list[Any]]


def read_table(path: str | PathLike[str]) -> Table:
    """Read a header and the rows under it. A column holds only numbers, or else only text.

    Title lines, blank rows, ``#`` comments and an unnamed first column that numbers the rows are
    passed over.
    """
    text = unicodedata.normalize("NFC", read_text(path, MAX_BYTES))
    if text.count("\n") > MAX_LINES:
        raise CurriculumError(f"{path} is over the limit of {MAX_LINES:,} lines. Keep fewer rows.")
    try:
        # The delimiter is the one that cuts the header into the most names.
        tables = (_from_header(_rows(text, delimiter)) for delimiter in _DELIMITERS)
        (line, header), *rows = max(tables, key=lambda rows: len(rows[0][1]))
    except csv.Error as error:
        raise CurriculumError(f"{path} is not a CSV file ({error}). Save it as one.") from None
    rows = _checked_rows(path, rows, len(header))
    for number, cells in [(line, header), *rows] if "\ufffd" in text else ():
        check_decoded(f"{path}, line {number}", ", ".join(cells))
    if not rows:
        return Table([], {})
    lines = [line for line, _ in rows]
    columns = _named(f"{path}, line {line}", header, [cells for _, cells in rows])
    numeric = {name: one for name, one in columns.items() if any(map(_NUMERAL.fullmatch, one))}
    return Table(lines, columns | _numbers(path, lines, numeric))


def _rows(text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return [(line, cells) for line, cells in rows if any(cells)]


def _from_header(rows: list[Row]) -> list[Row]:
    """The header is the last full row above the numbers, or else the first as wide as the last."""
    plain = [at for at, (_, cells) in enumerate(rows) if not cells[0].startswith("#")]
    if not plain:
        return [(0, [])]
    first = next((at for at in plain if any(map(_VALUE.fullmatch, rows[at][1]))), None)
    if first is None:
        start = next(at for at in plain if _width(rows[at][1]) >= _width(rows[plain[-1]][1]))
    else:
        above = [at for at in plain if at < first]
        wide = [at for at in above if _width(rows[at][1]) >= _width(rows[first][1])]
        # With no plain row above, it is a comment, as NumPy writes it.
        start = max(wide or above or [first - 1, 0])
    line, names = rows[start]
    return [(line, [names[0].lstrip("# "), *names[1 : _width(names)]]), *rows[start + 1 :]]


def _width(cells: list[str]) -> int:
    return max(index for index, cell in enumerate(cells) if cell) + 1


def _checked_rows(path: object, rows: list[Row], width: int) -> list[Row]:
    """The rows that are no comments, with a cell under each name."""
    starts_with_numbers = any(_NUMERAL.fullmatch(cells[0]) for _, cells in rows)
    kept = []
    for line, cells in rows:
        if cells[0].startswith("#"):
            is_disabled = starts_with_numbers and _NUMERAL.fullmatch(cells[0][1:])
            if len(cells) < width or not cells[0][1:2].strip() or is_disabled:
                continue
            raise CurriculumError(
                f"{path}, line {line}: {cells[0]!r:.60} may be a value, a spreadsheet's error or "
                "a comment. Write the value with no #, or put a space after a comment's #."
            )
        # Short rows are padded, so one that lacks most of its cells could take much memory.
        if len(cells) < width / 2 or _width(cells) > width:
            raise CurriculumError(
                f"{path}, line {line}: {_width(cells)} values under {width} names. Give each "
                "name one value; with decimal commas, separate the values with semicolons."
            )
        if line == rows[-1][0] and cells[0].lower() in ("total", "sum"):
            raise CurriculumError(f"{path}, line {line}: this looks like totals. Remove the row.")
        kept.append((line, (cells + [""] * width)[:width]))
    return kept


def _named(place: str, header: list[str], rows: list[list[str]]) -> dict[str, list[str]]:
    for name, count in Counter(header).items():
        if name and (_NUMERAL.fullmatch(name) or re.fullmatch(r"-+|\(.*\)|\[.*\]", name)):
            raise CurriculumError(
                f"{place}: {name!r} is no name for a column. Put a header of parameter names "
                "right above the rows, with no row of units."
            )
        if name and count > 1:
            raise CurriculumError(f"{place}: two columns are named {name!r}. Keep one.")
    columns = {}
    for index, (name, *cells) in enumerate(zip(header, *rows, strict=True)):
        if re.fullmatch(r"|Unnamed: \d+", name):
            if not any(cells) or (index == 0 and all(map(str.isdigit, cells))):
                continue
            name = f"column {index + 1}"
            if any(map(_NUMERAL.fullmatch, cells)):
                raise CurriculumError(
                    f"{place}: {name} holds numbers, but has no name. Name it, or remove it."
                )
        columns[name] = cells
    return columns


def _numbers(path: object, lines: list[int], columns: dict[str, list[str]]) -> dict[str, Any]:
    """Commas mark decimals if no number has a point, and not all of them could mark thousands."""
    cells = [cell for column in columns.values() for cell in column]
    with_comma = [cell for cell in cells if "," in cell]
    is_decimal = not any("." in cell for cell in cells)
    is_decimal &= not all(map(_GROUPED.fullmatch, with_comma))

    def parse(name: str, line: int, cell: str) -> float:
        number = as_number(cell.replace(",", ".") if is_decimal else cell)
        if number is None:
            problem = "is not a number"
            if "," in cell and _NUMERAL.fullmatch(cell):
                problem = "has a comma, which in this file could mark decimals or thousands"
            where = f"{path}, line {line}, {name}"
            raise CurriculumError(f"{where}: {cell!r:.60} {problem}. {NUMBER_FIX}")
        return float(number)

    return {
        name: [parse(name, *pair) for pair in zip(lines, column, strict=True)]
        for name, column in columns.items()
    }
