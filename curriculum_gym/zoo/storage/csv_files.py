"""Read and write the CSV files of a run."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from curriculum_gym.errors import CurriculumError

Columns = dict[str, np.ndarray]


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    """The rows as CSV text, with None as an empty cell."""
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerows(rows)
    return stream.getvalue()


def read_rows(file: Path, needed: Sequence[str] = ()) -> tuple[list[str], list[list[str]]]:
    """A file's header and rows; both are empty if it is. It is damaged if it lacks ``needed``."""
    if not file.is_file():
        return [], []
    try:
        with file.open(newline="", encoding="utf-8-sig") as stream:
            header, *rows = [row for row in csv.reader(stream) if row] or [[]]
    except (OSError, UnicodeDecodeError, csv.Error) as error:
        raise CurriculumError(f"Cannot read {file} ({error}). Copy it again.") from None
    if header and (missing := [name for name in needed if name not in header]):
        raise CurriculumError(
            f"{file} is damaged: it has no column {missing[0]!r}. Copy it again, as train wrote it."
        )
    # A killed run may have left half a row.
    if rows and len(rows[-1]) < len(header):
        rows.pop()
    if any(len(row) != len(header) for row in rows):
        raise CurriculumError(
            f"{file} is damaged: its rows differ in length. Copy it again, as train wrote it."
        )
    return header, rows


def as_columns(header: Sequence[str], rows: Sequence[Sequence[str]]) -> Columns:
    """Each column as floats, with NaN where a cell holds no number."""
    table = np.array([list(map(_as_float, row)) for row in rows], dtype=float)
    return dict(zip(header, table.reshape(len(rows), len(header)).T, strict=True))


def _as_float(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return float("nan")
