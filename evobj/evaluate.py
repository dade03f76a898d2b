"""Score a model, or saved predictions, against a data set's labels."""

import json as jsonlib
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import track

from evobj.command import run
from evobj.data.datasets import Dataset, Env, open_dataset
from evobj.data.datasets.base import Entry, Unlabelled
from evobj.data.datasets.benchmark import Export, Predictions, exporting
from evobj.data.masks import Masks, as_masks
from evobj.data.scan import Scan
from evobj.draw.spread import check_plot_path, write_spread
from evobj.errors import UserError
from evobj.inference.results_command import Units, Up, check_min_score, check_options, scan_options
from evobj.metrics.ap import MIN_POINTS, match_scan
from evobj.metrics.labels import Labels, Protocol
from evobj.metrics.partition import TITLES, compare_masks
from evobj.metrics.report import Scored, report, table

SIMULATED_ROOMS = 32
SIMULATED_SEED = 1_000_003
ANY_OBJECT = "object"  # the category of a model that divides whole scenes, such as SPAIR3D

# From a data set, a scan's number and point count, and the categories, to the masks of each category.
Predict = Callable[[Dataset, int, int, Sequence[str]], dict[str, Masks]]


def evaluate(
    *,
    env: Env,
    data: Path | None = None,
    split: str | None = None,
    model: tuple[str, ...] = (),
    predictions: Path | None = None,
    category: tuple[str, ...] = (),
    predicted_class: str | None = None,
    protocol: Protocol = "strict",
    min_score: float | None = None,
    per_scan: bool = False,
    partition: bool = False,
    plot: Path | None = None,
    json: bool = False,
    export: Path | None = None,
    up: Up = None,
    units: Units = None,
    device: str = "auto",
) -> None:
    """Score a model, or saved predictions, against a data set's labels.

    Args:
        env: The data set. Without --data, simulated is a fixed set of generated rooms.
        data: Its folder, by default data/ENV.
        split: A split, several with commas, all, or a .txt file of scan names. By default the validation split.
        model: Model folders or shipped models, by default chair.
        predictions: A folder with a mask file for each scan, to score instead of a model.
        category: The classes to score. By default the models' categories, and chair for --predictions.
        predicted_class: Which of the predictions to score: a label id, a category, or any.
        protocol: Where a wrong mask is forgiven: on unlabelled points (strict), outside ScanNet's 18 classes (scannet),
            or on everything but the target class (paper).
        min_score: The masks that count in all scores but AP. By default the model's own, and all saved predictions.
        per_scan: Add a row for each scan.
        partition: Add ARI, SC and mSC to the table. A SPAIR3D model gets them anyway, and so does --json.
        plot: A PNG file for the spread of ARI, SC and mSC over the scans.
        json: Print JSON instead of a table.
        export: A new folder for a ScanNet or ScanNet++ submission and its zip. Needs no labels.
        device: auto, cpu, cuda or cuda:N.
    """
    generated = env == "simulated" and data is None
    if predictions is not None and model:
        raise UserError("pass --model or --predictions, not both")
    if generated and (predictions is not None or split is not None):
        raise UserError("--predictions and --split need --data with --env simulated: the folder of the rooms")
    if predicted_class is not None and (predictions is None or len(category) > 1):
        raise UserError("--predicted-class goes with --predictions and one --category")
    check_options(up, units)
    if predictions is None or (min_score is not None and math.isnan(min_score)):  # saved scores have any range
        check_min_score(min_score)
    if plot:
        check_plot_path(plot)
    dataset = None if generated else open_dataset(env, data, split, purpose="evaluate")

    result: dict[str, Any] = {"env": env, "data": dataset and str(dataset.root), "protocol": protocol}
    saved = None
    if dataset and predictions is not None:
        saved = Predictions(predictions, env, dataset, predicted_class)
        predict: Predict = saved.read
        min_scores = dict.fromkeys(category or ["chair"], -math.inf)
        result["predictions"] = str(predictions)
    else:
        segmenter = _load_segmenter(model or ("chair",), device)
        predict, min_scores = _predictor(segmenter, category, up, units)
        result["models"] = segmenter.identity
    if min_score is not None:
        min_scores = dict.fromkeys(min_scores, min_score)
    partition = partition or plot is not None or ANY_OBJECT in min_scores

    jobs = [(dataset, list(min_scores))] if dataset else [(_simulated_rooms(name), [name]) for name in min_scores]
    result |= {"split": jobs[0][0].split, "scans": sum(len(scans) for scans, _ in jobs)}
    with exporting(export, env, *jobs[0]) if export else nullcontext() as submission:
        scored = [scan for job in jobs for scan in _score(*job, predict, protocol, min_scores, partition, submission)]
        result["notes"] = saved.notes() if saved else []
    if export:
        result["submission"] = str(export / "submission.zip")
    if scored:
        result |= report(scored, min_scores, per_scan)
    if scored and plot:
        spread = {kind: np.array([s.agreement for s in scored if s.matches.category == kind]) for kind in min_scores}
        write_spread(plot, TITLES, spread)
        result["plot"] = str(plot)
    print(jsonlib.dumps(result, indent=2) if json else _text(result, partition))


def _score(
    dataset: Dataset,
    categories: Sequence[str],
    predict: Predict,
    protocol: Protocol,
    min_scores: Mapping[str, float],
    partition: bool,
    submission: Export | None,
) -> list[Scored]:
    """Score every scan, one at a time. A submission gets the masks too, and with it unlabelled scans give no scores."""
    scored, classes, labelled = [], set[str](), True
    console = Console(stderr=True)
    steps = track(dataset.names, "Evaluating", console=console, transient=True, disable=not console.is_terminal)
    for i, name in enumerate(steps):
        try:
            labels = dataset.labels(i)
        except Unlabelled:
            if submission is None:
                raise
            labels, labelled = Labels(len(dataset.scan(i).points), []), False
        if labelled and labels.classes is None and len(categories) > 1:
            raise UserError(f"the labels of {name} have no class field, so they serve one category. Pass --category")
        found = predict(dataset, i, labels.point_count, categories)
        if submission:
            submission.add(name, found, labels.point_count)
        for kind, masks in found.items():
            matches = match_scan(masks.indices, masks.scores, labels, kind, protocol)
            agreement = compare_masks(masks.indices, masks.scores, labels, kind, min_scores[kind])
            scored.append(Scored(name, matches, agreement))
        classes.update(filter(None, labels.classes or ()))
    # Objects that are too small for AP still make a partition.
    any_target = any(scan.matches.targets or (partition and not math.isnan(scan.agreement.ari)) for scan in scored)
    if labelled and submission is None and not any_target:
        raise UserError(
            f"split {dataset.split} of {dataset.root} has no {' or '.join(categories)} of {MIN_POINTS} points or more, "
            f"so there is nothing to score. Pass another --split or --category (its classes: "
            f"{', '.join(sorted(classes)[:40]) or 'none'}). In a folder, classes.json names the class numbers"
        )
    return scored if labelled else []


def _load_segmenter(models: Sequence[str], device: str) -> Any:
    from evobj.inference.segmenter import Segmenter

    return Segmenter.load(*models, device=device)


def _predictor(
    segmenter: Any, categories: Sequence[str], up: str | None, units: str | None
) -> tuple[Predict, dict[str, float]]:
    """How to get a segmenter's masks, and each category's default score. One model can stand for any one class."""
    sources = {name: name for name in categories or segmenter.categories}
    if len(segmenter.categories) == len(sources) == 1:
        sources = dict.fromkeys(sources, segmenter.categories[0])
    if absent := set(sources.values()) - set(segmenter.categories):
        raise UserError(f"no model finds {min(absent)!r}. They find: {', '.join(segmenter.categories)}")

    def predict(dataset: Dataset, i: int, point_count: int, names: Sequence[str]) -> dict[str, Masks]:
        scan = dataset.scan(i)
        try:
            found = segmenter.segment(scan.points, min_score=0.0, **scan_options(scan, up, units))
        except UserError as error:
            raise UserError(f"{scan.path}: {error}") from error
        masks = as_masks(found, point_count)
        return {name: masks.select([kind == sources[name] for kind in found.category]) for name in names}

    return predict, {name: segmenter.min_scores[source] for name, source in sources.items()}


def _simulated_rooms(category: str) -> Dataset:
    """The fixed set of generated rooms for a category."""
    from evobj.simulate.library import Library
    from evobj.simulate.rooms import make_room

    if category == ANY_OBJECT:
        raise UserError(
            "simulated rooms are of one kind of furniture, not of any object. Write scenes with `evobj simulate uor "
            "--count 500 --out uor_scenes` (or uot), and pass --env folder --data uor_scenes"
        )
    try:
        library = Library.load(category)
    except UserError as error:
        raise UserError(
            f"there are no built-in shapes of {category!r}. Write rooms with `evobj simulate rooms`, and pass --data"
        ) from error

    @lru_cache(maxsize=1)
    def room(number: int) -> Any:
        return make_room(library, (SIMULATED_SEED, number), size=(4, 7))

    @dataclass(frozen=True, kw_only=True)
    class Simulated(Entry):
        number: int

        def scan(self) -> Scan:
            return Scan(self.path, room(self.number).points)

        def labels(self) -> Labels:
            return Labels.from_instances(room(self.number).instance)

    names = [f"{category}_room_{i:02d}" for i in range(SIMULATED_ROOMS)]
    entries = [Simulated(Path(name), name, ("fixed",), number=i) for i, name in enumerate(names)]
    return Dataset(Path("simulated"), "fixed", entries)


def _text(result: dict[str, Any], partition: bool) -> str:
    source = result.get("predictions") or ", ".join(model["name"] for model in result["models"])
    scans = f"{result['scans']:,} scan" + "s" * (result["scans"] != 1)
    lines = [f"{source} on {result['env']}, split {result['split']} ({scans})"]
    if "overall" in result:
        lines = [f"{lines[0]}, protocol {result['protocol']}", table(result, partition)]
    else:
        lines.append("No scores, since the scans have no labels.")
    lines += result["notes"]
    if "plot" in result:
        lines.append(f"Wrote {result['plot']}")
    if "submission" in result:
        lines.append(f"Upload {result['submission']}")
    return "\n".join(lines)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    return run("evaluate", evaluate, argv)


if __name__ == "__main__":
    sys.exit(main())
