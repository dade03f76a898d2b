"""What a discovery run has to say for itself, with no labels."""

from pathlib import Path
from typing import Any

import numpy as np

from evobj.draw.picture import draw_room, sheet
from evobj.errors import UserError
from evobj.files import atomic, write_json
from evobj.train.loop import Discovery

_ADVICE = {
    "empty": "Most crops held no points: check --units.",
    "no object": "The discerner saw no such object: check that the scans hold some, and check --up and --units.",
    "wrong size": "The objects were not of the shapes' size: check --units.",
    "error too high": "The reconstructor did not recognise them: pretrain with more similar shapes, or raise "
    "threshold under [reward].",
}


class NothingAccepted(UserError):
    """A run has accepted no candidate."""


def why_nothing(run: Discovery) -> str:
    """Explain a run that has accepted nothing."""
    counts = ", ".join(f"{count} {outcome}" for outcome, count in run.outcomes.most_common())
    furthest = max(_ADVICE, key=lambda outcome: run.outcomes[outcome] * (10 if outcome == "error too high" else 1))
    return f"stopped after {run.epoch} epochs, as no candidate was accepted (crops: {counts}). {_ADVICE[furthest]}"


def write_report(run: Discovery, final: dict[str, Any], out: Path) -> str:
    """Write report.json and candidates.png, and return the report as text. `final` is the segmenter's last guard."""
    rates = [epoch["discovery/success_rate"] for epoch in run.history]
    tenth = max(1, len(rates) // 10)
    first, last = float(np.mean(rates[:tenth])), float(np.mean(rates[-tenth:]))
    figures = {"epochs": run.epoch, "objects": len(run.memory), "success_rate": {"first": first, "last": last}}
    write_json(out / "report.json", {**figures, "crops": run.outcomes, "rounds": run.rounds, "segmenter": final})

    samples = [*run.samples["accepted"], *run.samples["rejected"]]
    images = [
        draw_room(item["points"].astype(np.float32), item["mask"] - 1, size=(240, 200), cut_ceiling=False)
        for item in samples
    ]
    captions = [f"{item['outcome']}, quality {item['quality']:.2f}" for item in samples]
    with atomic(out / "candidates.png") as partial:
        sheet(images, 6, captions).save(partial)

    lines = [f"Found {len(run.memory)} objects. The agent's success rate went from {first:.0%} to {last:.0%}."]
    for entry in run.rounds:
        verdicts = ", ".join(f"{name} {_verdict(report)}" for name, report in entry["networks"].items())
        lines.append(
            f"Epoch {entry['epoch']}: {entry['objects']} objects, {entry['candidates']} candidates; {verdicts}."
        )
    lines.append(f"Last segmenter {_verdict(final)}. Look at {out / 'candidates.png'}.")
    return "\n".join(lines)


def _verdict(report: dict[str, Any]) -> str:
    return "kept" if report["kept"] else "put back by the guard"
