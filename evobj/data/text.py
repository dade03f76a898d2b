"""Tables of numbers as scanners and spreadsheets write them: XYZ, PTS, CSV and TXT."""

import codecs
import csv
import logging
import math
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from evobj.data.formats.common import (
    AGAIN,
    BadFile,
    Growing,
    check_count,
    check_limit,
    find_axes,
    gather,
    positional_names,
    quoted,
    reading,
)
from evobj.data.scan import Scan

log = logging.getLogger(__name__)

_BATCH = 1 << 20  # characters parsed at a time
_SWAP = str.maketrans(",.", ".,")
_COMMENT = re.compile(r'[\s"]*(#(?!N/A|[A-Z/0]+[!?])|//|%)')  # but not a spreadsheet's #N/A or #DIV/0!
_COUNT = re.compile(r'[\s"]*(\d+)[\s",;]*')
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_STYLED = re.compile(r"[-+]?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?|\([\d.,]+\)|[\d.,]+-")  # 1,234.5 or (1.5) or 1.5-
_DAMAGE = re.compile(r"[\x00-\x08\x0e-\x1f]")


class _NoPoints(BadFile):
    """The text is something other than a table of points."""


def read_table(path: str | Path) -> np.ndarray:
    """Read a text table's columns of numbers as (N, C) float64, in the file's order.

    Titles, headers, comments and columns of words are left out. A few damaged rows are skipped with a logged warning.

    Raises:
        UserError: If the file is absent, cut short or largely damaged.
    """
    path, rows = Path(path), Growing()
    with reading(path):
        table = _Table(path, least_columns=1)
        for chunk in table.chunks(required=table.numeric):
            rows.add(chunk[:, table.numeric])
        return rows.array()


def read_text(path: Path, fields: bool) -> Scan:
    """Read a text scan. Its coordinates are the columns so named, or else the first three after any point number."""
    table = _Table(path, least_columns=3)
    names = table.names()
    axes = [names.index(name) for name in find_axes(names) or ()]
    table.check_numbers(axes)
    kept = {names[i]: i for i in table.numeric}
    return gather(path, ({name: rows[:, i] for name, i in kept.items()} for rows in table.chunks(axes)), fields)


def holds_points(path: Path) -> bool:
    """Whether a text file starts like a table of coordinates."""
    try:
        _Table(path, least_columns=3).names()
    except BadFile as problem:  # a bad table of points is still one, and reading it will say what is wrong
        return not isinstance(problem, _NoPoints)
    return True


def open_text(path: Path) -> TextIO:
    """Open text in the encoding that its byte-order mark names, or else as UTF-8."""
    with path.open("rb") as file:
        wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return path.open(encoding="utf-16" if wide else "utf-8-sig", errors="replace")


def _batch(file: TextIO) -> str:
    return file.read(_BATCH) + file.readline(_BATCH)


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None


@dataclass(frozen=True)
class _Dialect:
    """A separator (None for any white space) and a decimal mark."""

    separator: str | None
    decimal_comma: bool = False

    def plain(self, text: str) -> str:
        """Trade commas and points if need be, so that numbers have decimal points and mixed marks fail."""
        return text.translate(_SWAP) if self.decimal_comma else text

    def split(self, line: str) -> list[str]:
        """A line's cells as written."""
        if self.separator is None:
            return [cell.strip('"') for cell in re.findall(r'"[^"]*"|\S+', line)] if '"' in line else line.split()
        cells = next(csv.reader([line[:65536]], delimiter=self.separator, skipinitialspace=True), [])
        return [cell.strip() for cell in cells]

    def numbers(self, line: str) -> list[float | None]:
        """Each cell's value, or None."""
        return [_number(self.plain(cell)) for cell in self.split(line)]

    def fit(self, lines: list[str]) -> tuple[float, int]:
        """How well the lines read as numbers, and the usual number of cells."""
        scores: Counter[int] = Counter()
        for line in lines:
            cells = self.split(line)
            score = sum(-1 if _number(self.plain(cell)) is None else 10 for cell in cells if cell)
            scores[len(cells)] += max(score, 0)
        return max(((score, width) for width, score in scores.items()), default=(0, 0))


_DIALECTS = [_Dialect(separator, comma) for comma in (False, True) for separator in ("\t", None, ",", ";", "|")]


class _Table:
    """A text file's layout, worked out from its first megabyte, and then its rows."""

    def __init__(self, path: Path, least_columns: int) -> None:
        self.path = path
        with open_text(path) as file:
            lines = _batch(file).split("\n")
        content = [line for line in lines if line.strip() and not _COMMENT.match(line)]
        sample = content[:50] + content[50 :: len(content) // 200 + 1]
        self.dialect = max(_DIALECTS, key=lambda dialect: dialect.fit(sample)[0])
        self.width = self.dialect.fit(sample)[1]
        if self.width > 2 and "." in sample[-1] and re.fullmatch(r",?0,1,2(,\d+)*", sample[0]):
            lines[lines.index(sample.pop(0))] = ""  # pandas's header for unnamed columns
        rows = [line for line in sample if self._fits(line)]
        self.cells = [self.dialect.split(line) for line in rows]
        self.sample = np.array([self.dialect.numbers(line) for line in rows], float).reshape(len(rows), self.width)
        self.numeric = [i for i in range(self.width) if self._is_numeric(i)]
        if len(self.numeric) < least_columns:
            example = quoted(sample[len(sample) // 2]) if sample else "nothing"
            wanted = "x, y and z as plain numbers" if least_columns == 3 else "plain numbers"
            raise _NoPoints(f"has no table of numbers, but lines such as {example}: export {wanted}")
        self.start = next((i for i, line in enumerate(lines) if self._starts_rows(line)), 0)
        self.header = self._find_header(lines[: self.start])
        counts = [self._count(line) for line in lines[: self.start] if line.strip() and not _COMMENT.match(line)]
        self.declared = next((count for count in reversed(counts[-2:]) if count is not None), None)
        check_limit(self.declared or 0)
        self.held, self.damaged, self.first_damage = 0, 0, ""

    def _fits(self, line: str) -> bool:
        values = self.dialect.numbers(line)
        return len(values) == self.width and values.count(None) < self.width

    def _is_numeric(self, column: int) -> bool:
        cells = [row[column] for row in self.cells if row[column]]
        return 2 * sum(_number(self.dialect.plain(cell)) is not None for cell in cells) > len(cells)

    def _starts_rows(self, line: str) -> bool:
        """Whether a line is a row, if perhaps a damaged one, and not a title."""
        values = self.dialect.numbers(line)
        found = sum(values[i] is not None for i in self.numeric if i < len(values))
        titled = len(values) != self.width and (not values or values[0] is None)
        return not _COMMENT.match(line) and not titled and 2 * found > len(self.numeric) and self._count(line) is None

    def _count(self, line: str) -> int | None:
        """The number on a line that gives the count of the rows that follow, as in PTS."""
        match = _COUNT.fullmatch(line) if len(self.numeric) > 2 else None
        return int(match[1]) if match else None

    def _find_header(self, lines: list[str]) -> list[str] | None:
        """The last line before the rows that names the axes, or else one that has a name for every column."""
        for line in reversed(lines):
            bare = re.sub(r"^\s*(#|//|%)+\s*((columns|fields|format)\s*:)?", "", line, flags=re.IGNORECASE)
            for names in (self.dialect.split(bare), re.split(r"[\s,;]+(?![\s(\[])", bare.strip())):
                if find_axes(names):
                    if len(names) <= self.numeric[-1] and self.dialect.separator == ",":
                        raise BadFile(
                            f"has {len(names)} column names and {self.width} values a row: if its commas are decimal "
                            "marks too, export it with decimal points or semicolons"
                        )
                    if len(names) <= self.width or self.dialect.separator:
                        return (names + [""] * self.width)[: self.width]
        names = self.dialect.split(lines[-1]) if lines and not _COMMENT.match(lines[-1]) else []
        return names if len(names) == self.width and all(names) and self.dialect.separator else None

    def names(self) -> list[str]:
        """A distinct name for each column, among which are the axes."""
        header = self.header
        if header and find_axes(header):
            return [name if name and name not in header[:i] else f"column{i + 1}" for i, name in enumerate(header)]
        if header and (len(self.numeric) > 3 or re.search(r"\b(lat|lon)", " ".join(header).lower())):
            raise _NoPoints(f"has the columns {quoted(', '.join(header))}: name the three with lengths x, y and z")
        skip = int(len(self.numeric) > 3 and self._numbered()) if 0 in self.numeric else int(self._labelled())
        if not {skip, skip + 1, skip + 2} <= set(self.numeric):
            row = quoted(" ".join(self.cells[0]))
            raise _NoPoints(f"has rows such as {row}, which do not start with x, y and z as plain numbers: name them")
        names = positional_names(self.sample[:, skip:], (4, 3) if self.path.suffix.lower() == ".pts" else (3, 4, 6))
        return ["column1"] * skip + [f"column{i + 1}" if n[0] == "c" else n for i, n in enumerate(names, skip)]

    def _numbered(self) -> bool:
        """Whether the first column is a point number: whole and always rising, which no scan's x is."""
        rising = all(row[0].isdigit() for row in self.cells) and (np.diff(self.sample[:, 0]) > 0).all()
        return bool(rising and (len(self.sample) >= 20 or (len(self.sample) > 3 and (self.sample[:, 1:3] % 1).any())))

    def _labelled(self) -> bool:
        return all(not row[0] or row[0][0].isalpha() for row in self.cells)

    def check_numbers(self, columns: Sequence[int]) -> None:
        """Refuse columns that hold no numbers, or numbers such as 1,234 that may have thousands separators."""
        for i in columns:
            if i not in self.numeric:
                raise BadFile(f"has {quoted(self.cells[0][i])} in column {i + 1}: export coordinates as plain numbers")
        cells = [row[i] for row in self.cells for i in columns]
        marked = [cell for cell in cells if not re.fullmatch(r"[-+]?\d{0,3}", cell)]
        grouped = all(_GROUPED.fullmatch(self.dialect.plain(cell)) for cell in marked)
        if marked and grouped and any(re.fullmatch(r"[-+]?\d{3}", cell) for cell in cells):
            raise BadFile(f"has values such as {marked[0]}, which may be thousands: export it without digit grouping")

    def chunks(self, required: Sequence[int]) -> Iterator[np.ndarray]:
        """Yield (n, width) float64 rows, NaN where a cell is no number. In a `required` column, that is damage."""
        dialect, number = self.dialect, self.start + 1
        dtype = np.dtype([(str(i), "f8" if i in self.numeric else "U1") for i in range(self.width)])
        separator = dialect.separator and dialect.plain(dialect.separator)
        with open_text(self.path) as file:
            for _ in islice(file, self.start):
                pass
            while text := _batch(file):
                if not text.endswith("\n"):
                    self._check_ending(text.rpartition("\n")[2], required)
                try:
                    with warnings.catch_warnings(action="ignore"):  # about a batch of blank lines
                        lines = dialect.plain(text).split("\n")
                        records = np.loadtxt(lines, dtype, delimiter=separator, quotechar='"', comments=None, ndmin=1)
                    rows = np.full((len(records), self.width), np.nan)
                    rows[:, self.numeric] = structured_to_unstructured(records[[str(i) for i in self.numeric]])
                except ValueError:
                    rows = self._parse_slowly(text.split("\n"), number, required)
                number += text.count("\n")
                self.held += len(rows)
                if self.damaged > 10_000 + self.held // 100:
                    break
                yield rows
        self._report()

    def _parse(self, line: str, required: Sequence[int]) -> list[float] | None:
        """A row's values, or None if it is not a whole row."""
        cells = self.dialect.split(line)
        if len(cells) <= self.numeric[-1] or any(cells[self.width :]) or _DAMAGE.search(line):
            return None
        values = [_number(self.dialect.plain(cell)) if cell else math.nan for cell in cells[: self.width]]
        for cell in (cells[i] for i in required if values[i] is None):
            if _STYLED.fullmatch(cell):  # not damage: skipping such rows would cut away one side of the scan
                raise BadFile(f"has the value {quoted(cell)}: export plain numbers, with one kind of decimal mark")
            return None
        return [math.nan if value is None else value for value in values] + [math.nan] * (self.width - len(values))

    def _parse_slowly(self, lines: list[str], first_number: int, required: Sequence[int]) -> np.ndarray:
        """Read a batch that holds something other than rows, line by line."""
        rows = []
        for number, line in enumerate(lines, first_number):
            if _COMMENT.match(line) or not line.strip(' \t,;|"\x1a'):
                continue
            if self.declared is not None and (count := self._count(line)) is not None:
                self.declared += count
            elif (row := self._parse(line, required)) is not None:
                rows.append(row)
            elif self.dialect.split(line) != self.header:  # joined files repeat their header
                self.damaged += 1
                self.first_damage = self.first_damage or f"line {number:,}: {quoted(line)}"
        return np.array(rows, float).reshape(-1, self.width)

    def _check_ending(self, line: str, required: Sequence[int]) -> None:
        """Refuse a last line with no line break that stops early, or has fewer decimals than every other row."""
        last = self.numeric[-1]
        if (self.numeric[0] == 0 and not re.match(r'[\s"]*[-+.\d]', line)) or not line.strip(' \t,;|"\x1a'):
            return
        short = self._parse(line, required) is None
        if not short:
            decimals = {len(self.dialect.plain(row[last]).partition(".")[2]) for row in self.cells[:-1]}
            cell = self.dialect.plain(self.dialect.split(line)[last])
            fixed = len(decimals) == 1 and len(self.cells) > 20 and not cell.isalpha()
            short = fixed and (not cell or len(cell.partition(".")[2]) < min(decimals))
        if short:
            raise BadFile(f"is cut short in its last line, {quoted(line)}: {AGAIN}")

    def _report(self) -> None:
        """Refuse a false count or much damage, and warn of a little."""
        total = self.held + self.damaged
        if self.damaged > max(5, total // 100) or self.damaged >= self.held:
            raise BadFile(f"has {self.damaged:,} damaged rows in {total:,} read, from {self.first_damage}: {AGAIN}")
        if self.declared is not None and not self.held <= self.declared <= total:
            check_count(self.declared, total)
        if self.damaged:
            log.warning(
                "%s: skipped %d damaged of %d rows, first %s", self.path, self.damaged, total, self.first_damage
            )
