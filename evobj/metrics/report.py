"""Scores as plain data, and as tables to read."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from evobj.metrics.ap import ScanMatches, Summary, interval, summarize
from evobj.metrics.partition import TITLES, Agreement, mean_with_interval

_HEADINGS = ("AP", "AP50", "AP25", "precision", "recall", "F1")
_COUNTS = ("objects", "masks")


class Scored(NamedTuple):
    """How one scan fared in one category."""

    name: str
    matches: ScanMatches
    agreement: Agreement


def report(scans: Sequence[Scored], min_scores: Mapping[str, float], per_scan: bool) -> dict[str, Any]:
    """Scores for each category, overall and, on request, for each scan. None where there is no value.

    ARI, SC and mSC are fractions, and the rest are in per cent.

    Args:
        scans: Each scan, once for each category.
        min_scores: Where each category's precision, recall and F1 are read.
        per_scan: Whether to add a row for each entry of `scans`.
    """
    result: dict[str, Any] = {"rooms": len({scan.matches.room or scan.name for scan in scans}), "categories": {}}
    for category, cut in min_scores.items():
        row = _row_with_interval([scan for scan in scans if scan.matches.category == category], min_scores)
        result["categories"][category] = row | {"min_score": _number(cut, 6)}
    result["overall"] = _row_with_interval(scans, min_scores)
    if per_scan:
        result["per_scan"] = [
            {"scan": name, "category": matches.category} | _row([matches], agreement, min_scores)
            for name, matches, agreement in scans
        ]
    return result


def table(result: Mapping[str, Any], partition: bool = False) -> str:
    """A `report` as aligned text. With `partition`, ARI, SC and mSC follow in a table of their own."""
    categories = result["categories"].items()
    cuts = [f"{name} from score {row['min_score']:g}" for name, row in categories if row["min_score"] is not None]
    which = ", ".join(cuts) or "all masks"
    lines = _lines(result, _COUNTS, dict(zip(Summary._fields, _HEADINGS, strict=True)), "{:.1f}".format)
    lines.append(f"Precision, recall and F1 are at IoU 0.5, for {which}.")
    if partition:
        lines += ["", *_lines(result, (), dict(zip(Agreement._fields, TITLES, strict=True)), "{:.3f}".format)]
        lines.append(f"ARI, SC and mSC are means over scans, for {which}.")
    if any(result["overall"]["interval"][key] for key in (("ap", "ari") if partition else ("ap",))):
        lines.append(f"Intervals come from resampling the {result['rooms']} rooms.")
    return "\n".join(lines)


def _lines(
    result: Mapping[str, Any], counts: Sequence[str], headings: Mapping[str, str], spell: Callable[[float], str]
) -> list[str]:
    """One table, with a column for each of `counts` and for each score that has a heading."""
    titled = [(f"{row['scan']} {row['category']}", row) for row in result.get("per_scan", [])]
    titled += result["categories"].items()
    if len(result["categories"]) > 1:
        titled.append(("overall", result["overall"]))
    rows = [["", *counts, *headings.values()]]
    for title, row in titled:
        scores = ["-" if row[key] is None else spell(row[key]) for key in headings]
        rows.append([title, *(str(row[key]) for key in counts), *scores])
        bounds = [row.get("interval", {}).get(key) for key in headings]
        if all(bounds):
            rows.append(["  95% interval", *[""] * len(counts), *("-".join(map(spell, pair)) for pair in bounds)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]


def _row(matches: Sequence[ScanMatches], agreement: Agreement, min_scores: Mapping[str, float]) -> dict[str, Any]:
    counts = {"objects": sum(scan.targets for scan in matches), "masks": sum(len(scan.scores) for scan in matches)}
    return counts | _numbers(summarize(matches, min_scores), agreement)


def _row_with_interval(scans: Sequence[Scored], min_scores: Mapping[str, float]) -> dict[str, Any]:
    matches = [scan.matches for scan in scans]
    mean, *ends = mean_with_interval(
        [scan.agreement for scan in scans], [scan.room for scan in matches], [scan.category for scan in matches]
    )
    low, high = map(_numbers, interval(matches, min_scores), ends)
    bounds = {key: None if low[key] is None else [low[key], high[key]] for key in low}
    return _row(matches, mean, min_scores) | {"interval": bounds}


def _numbers(summary: Summary, agreement: Agreement) -> dict[str, float | None]:
    per_cent = {key: _number(value, 3) for key, value in summary._asdict().items()}
    return per_cent | {key: _number(value, 5) for key, value in agreement._asdict().items()}


def _number(value: float, digits: int) -> float | None:
    return round(float(value), digits) if math.isfinite(value) else None
