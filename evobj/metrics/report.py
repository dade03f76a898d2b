"""Scores as plain data, and as a table to read."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from evobj.metrics.ap import ScanMatches, Summary, interval, summarize

_HEADINGS = ("objects", "masks", "AP", "AP50", "AP25", "precision", "recall", "F1")


def report(named: Sequence[tuple[str, ScanMatches]], min_scores: Mapping[str, float], per_scan: bool) -> dict[str, Any]:
    """Scores in per cent for each category, overall and, on request, for each scan. None where there is no value.

    Args:
        named: Each scan's name with its matches, once for each category.
        min_scores: Where each category's precision, recall and F1 are read.
        per_scan: Whether to add a row for each entry of `named`.
    """
    matches = [scan for _, scan in named]
    result: dict[str, Any] = {"rooms": len({scan.room or name for name, scan in named}), "categories": {}}
    for category, cut in min_scores.items():
        row = _row_with_interval([scan for scan in matches if scan.category == category], min_scores)
        result["categories"][category] = row | {"min_score": _number(cut, 6)}
    result["overall"] = _row_with_interval(matches, min_scores)
    if per_scan:
        result["per_scan"] = [
            {"scan": name, "category": scan.category} | _row([scan], min_scores) for name, scan in named
        ]
    return result


def table(result: Mapping[str, Any]) -> str:
    """A `report` as aligned text."""
    totals = list(result["categories"].items())
    cuts = [f"{name} from score {row['min_score']:g}" for name, row in totals if row["min_score"] is not None]
    if len(totals) > 1:
        totals.append(("overall", result["overall"]))
    rows = [["", *_HEADINGS]]
    rows += [_cells(f"{row['scan']} {row['category']}", row) for row in result.get("per_scan", [])]
    for name, row in totals:
        rows.append(_cells(name, row))
        if row["interval"]["ap"]:
            rows.append(
                ["  95% interval", "", "", *(f"{low:.1f}-{high:.1f}" for low, high in row["interval"].values())]
            )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    lines.append(f"Precision, recall and F1 are at IoU 0.5, for {', '.join(cuts) or 'all masks'}.")
    if result["overall"]["interval"]["ap"]:
        lines.append(f"Intervals come from resampling the {result['rooms']} rooms.")
    return "\n".join(lines)


def _row(matches: Sequence[ScanMatches], min_scores: Mapping[str, float]) -> dict[str, Any]:
    counts = {"objects": sum(scan.targets for scan in matches), "masks": sum(len(scan.scores) for scan in matches)}
    return counts | {key: _number(value) for key, value in summarize(matches, min_scores)._asdict().items()}


def _row_with_interval(matches: Sequence[ScanMatches], min_scores: Mapping[str, float]) -> dict[str, Any]:
    ends = zip(Summary._fields, *interval(matches, min_scores), strict=True)
    bounds = {key: None if math.isnan(low) else [_number(low), _number(high)] for key, low, high in ends}
    return _row(matches, min_scores) | {"interval": bounds}


def _number(value: float, digits: int = 3) -> float | None:
    return round(float(value), digits) if math.isfinite(value) else None


def _cells(title: str, row: Mapping[str, Any]) -> list[str]:
    scores = ["-" if row[key] is None else f"{row[key]:.1f}" for key in Summary._fields]
    return [title, str(row["objects"]), str(row["masks"]), *scores]
