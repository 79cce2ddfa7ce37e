"""One payoff matrix as a spreadsheet saves it, with or without labels."""

import csv
import io
import re
import reprlib
from typing import NamedTuple

import numpy as np

from coplay.envs.compiling import Array
from coplay.envs.formats.files import LineError, StrPath, read_text, write_text
from coplay.envs.formats.nfg import MAX_CELLS
from coplay.envs.formats.numerals import decimal, parse_number

_MISSING = {"na", "n/a", "#n/a", "nan", "null", "none", "inf", "-inf"}
_THOUSANDS = re.compile(r"[+−-]?[1-9]\d{0,2}[.,]\d{3}")


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_csv(path: StrPath) -> Array:
    """[row, column]"""
    rows = _without_labels(_rows(path), path)
    for row in rows:
        if len(row.cells) != len(rows[0].cells) or not row.cells:
            raise LineError(
                f"this row has {len(row.cells)} payoffs, and the first has {len(rows[0].cells)}; "
                "is one missing, or has a decimal comma split one?",
                path,
                row.line,
            )
    if any("," in cell for row in rows for cell in row.cells):
        _check_decimal_commas(rows, path)
    return np.array([[_payoff(cell, row.line, path) for cell in row.cells] for row in rows])


def _rows(path: StrPath) -> list[_Row]:
    """The table, without comments, blank rows, a title, or empty columns around it."""
    text = re.sub(r"(?m)^#.*", "", read_text(path))
    unquoted = re.sub(r'"[^"]*"', "", text).strip()
    separator = next((mark for mark in ";\t|," if mark in unquoted.rpartition("\n")[2]), " ")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows: list[_Row] = []
    count = 0
    try:
        for record in reader:
            if (count := count + len(record)) > 2 * MAX_CELLS:
                raise csv.Error(f"the table is past the limit of {MAX_CELLS:,} cells")
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            if cells and (rows or len(cells) > 1 or not _is_label(cells[0])):
                rows.append(_Row(reader.line_num, cells))
    except csv.Error as error:
        raise LineError(str(error), path, reader.line_num) from None
    if not rows:
        raise LineError("the file holds no payoffs", path, max(reader.line_num, 1))
    margin = min(next(i for i, cell in enumerate(row.cells) if cell) for row in rows)
    return [_Row(line, cells[margin:]) for line, cells in rows]


def _without_labels(rows: list[_Row], path: StrPath) -> list[_Row]:
    """Labels are words, or else 0, 1, 2... or 1, 2, 3... beside a corner that is no number."""
    corner, *top = rows[0].cells
    side = [row.cells[0] for row in rows[1:]]
    blank_or_word = not corner or _is_label(corner)
    words_on_top = bool(top) and all(map(_is_label, top))
    words_beside = bool(side) and all(map(_is_label, side))
    if blank_or_word and side and _counts(top) and not (corner and words_beside):
        return [_Row(line, cells[1:]) for line, cells in rows[1:]]
    has_header = bool(side) and blank_or_word and words_on_top
    has_side = words_beside or (has_header and not corner) or (not side and _is_label(corner))
    body = [_Row(line, cells[has_side:]) for line, cells in rows[has_header:]]
    if has_side and not has_header and not _is_label(corner):
        raise LineError("every row but this one starts with a label", path, rows[0].line)
    # A square game that seems to have one row or column too many probably has numbers as labels.
    extra = len(body) - len(body[0].cells)
    if (extra == 1 and not has_header and _counts(body[0].cells)) or (
        extra == -1 and not has_side and _counts([row.cells[0] for row in body])
    ):
        raise LineError(
            f"the first {'row' if extra == 1 else 'column'} counts up, so it may be labels or "
            "payoffs; label the rows and the columns with words",
            path,
            body[0].line,
        )
    return body


def _is_label(cell: str) -> bool:
    has_letter = any(character.isalpha() for character in cell)
    return has_letter and cell.lower() not in _MISSING and _number(cell) is None


def _counts(cells: list[str]) -> bool:
    counting = [str(number) for number in range(len(cells) + 1)]
    return len(cells) > 1 and cells in (counting[:-1], counting[1:])


def _check_decimal_commas(rows: list[_Row], path: StrPath) -> None:
    """Refuse commas that could mean something else."""
    cells = [(row.line, cell) for row in rows for cell in row.cells]
    if all("," in cell for _, cell in cells):
        line, cell = cells[0]
        raise LineError(
            f"{reprlib.repr(cell)} may have a decimal comma, or be two players' payoffs; write "
            "decimals with a point, and two players' payoffs as .nfg",
            path,
            line,
        )
    marked = [(line, cell) for line, cell in cells if "," in cell or "." in cell]
    commas_are_decimal = any("," in cell and not _THOUSANDS.fullmatch(cell) for _, cell in marked)
    for line, cell in marked:
        if _THOUSANDS.fullmatch(cell) and ("." in cell or not commas_are_decimal):
            raise LineError(
                f"the mark in {cell!r} may be for decimals or for thousands; write decimals with "
                "a point, and thousands with no mark",
                path,
                line,
            )


def _number(cell: str) -> float | None:
    return parse_number(cell.replace(",", "."))


def _payoff(cell: str, line: int, path: StrPath) -> float:
    if (value := _number(cell)) is None:
        found = reprlib.repr(cell) if cell else "an empty cell"
        raise LineError(f"expected a payoff, but found {found}", path, line)
    return value


def write_csv(path: StrPath, payoffs: Array) -> None:
    """Write [row, column] with labels, which leave no doubt about the first row."""
    lines = [["", *(f"column {column}" for column in range(payoffs.shape[1]))]]
    lines += [[f"row {row}", *map(decimal, cells)] for row, cells in enumerate(payoffs.tolist())]
    write_text(path, "".join(",".join(line) + "\n" for line in lines))
