"""`objects.csv`: one row an object, over all results in a folder."""

import csv
import io
import math
from pathlib import Path

from evobj.files import atomic
from evobj.inference.results import Record, read_record

COLUMNS = "scan,object,category,storey,x,y,z,length_m,width_m,height_m,heading_deg,score,points,status".split(",")  # noqa: SIM905


class Inventory:
    """The table of a results folder. It is made from the JSON files, each of which is read once until it changes."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "objects.csv"
        self._rows: dict[tuple[Path, int, int], str] = {}

    def edited(self) -> bool:
        """Whether the file on disk holds anything that writing it again would lose."""
        ours = _parse(self._text())
        if not self.path.exists():
            return False
        rows = _parse(self.path.read_text(encoding="utf-8-sig", errors="replace"))
        scans = {row[0] for row in ours}  # rows of deleted results may go
        return rows[:1] != ours[:1] or any(row[0] in scans for row in set(rows) - set(ours))

    def write(self) -> None:
        """Write the table, and again if another process added a result meanwhile."""
        written = None
        while (text := self._text()) != written:
            with atomic(self.path) as partial:
                partial.write_text(text, encoding="utf-8", errors="replace", newline="")
            written = text

    def _text(self) -> str:
        parts = [",".join(COLUMNS) + "\r\n"]
        for path in sorted(self.path.parent.glob("*.json")):
            status = path.stat()
            key = path, status.st_ino, status.st_mtime_ns
            if key not in self._rows:
                record = read_record(path)
                self._rows[key] = _rows(path.stem, record) if record else ""
            parts.append(self._rows[key])
        return "".join(parts)


def _parse(text: str) -> list[tuple[str, ...]]:
    return [tuple(row) for row in csv.reader(io.StringIO(text, newline=None)) if row]


def _rows(name: str, record: Record) -> str:
    text, scale = io.StringIO(), record["frame"]["metres_per_unit"]
    writer = csv.DictWriter(text, COLUMNS, extrasaction="ignore")
    for entry in record["objects"]:
        row = entry | {"scan": _plain(name), "object": entry["id"], "category": _plain(entry["category"])}
        if box := entry["box"]:
            values = *box["centre"], *(side * scale for side in box["size"]), math.degrees(box["heading"])
            row |= {column: f"{value:.3f}" for column, value in zip(COLUMNS[4:11], values, strict=True)}
        writer.writerow(row)
    return text.getvalue()


def _plain(text: str) -> str:
    """Keep a spreadsheet from running text as a formula."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
