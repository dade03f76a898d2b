"""Models beside the classical baseline in the six-class test scenes: python benchmarks/six_class.py DATA MODEL..."""

from pathlib import Path

import tyro
from classical import clusters
from common import ap_text, gain_text, match_model

from evobj.data.datasets import open_dataset
from evobj.metrics.ap import match_scan


def main(data: Path, models: list[str], /, gap: float = 0.08) -> None:
    """The baseline knows that there are five thin planes. `gap` is its best cluster distance in the training scenes."""
    scenes, before = open_dataset("simulated", data, "test", purpose="evaluate"), []
    for i in range(len(scenes)):
        before.append(match_scan(clusters(scenes.scan(i).points, 0.003, 5, gap), None, scenes.labels(i)))
    print(f"plane removal and clustering, {len(scenes)} scenes: {ap_text(before)}", flush=True)
    for model in models:
        matches = match_model(model, scenes)
        print(f"{model}: {ap_text(matches)}; {gain_text(before, matches)} on the row before", flush=True)
        before = matches


if __name__ == "__main__":
    tyro.cli(main)
