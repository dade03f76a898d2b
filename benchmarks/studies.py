"""The studies of EvObj's supplement, one command each: python benchmarks/studies.py STUDY... (needs matplotlib)"""

import tomllib
from itertools import pairwise
from pathlib import Path
from typing import Literal, get_args

import matplotlib.pyplot as plt
import numpy as np
import tyro
from arena import Arena, Outcome, Variant
from common import UPRIGHT, ap_text, gain_text, site_ious, trained_agent, true_masks
from scipy.spatial import KDTree

from evobj.data.datasets import Env
from evobj.envs.rules import Rules
from evobj.files import atomic
from evobj.inference.model import Model
from evobj.metrics.ap import gain_interval, summarize
from evobj.pretrain.trainer import seeded
from evobj.settings import RECIPES, load_recipe

Study = Literal["gap", "parts", "evolution", "thresholds", "reward", "backbones", "priors", "coverage", "stages"]

DEFAULT = Variant("default", "The default", 55.0)
CONTROL = Variant("control", "Control", control=True)
NO_EVOLUTION = Variant("no-evolution", "No evolution", 52.2, {"discovery": {"evolve_every": 0}})
GRABS = Variant("grabs", "GrabS's scheme", 46.7, tomllib.loads((RECIPES / "grabs.toml").read_text()))
COMPARISONS = {
    "parts": [
        Variant("no-discerning", "No discerning", 45.0, {"reward": {"discern": False}}),
        Variant("not-pretrained", "Discerner not pretrained", 37.4, network="discerner"),
        Variant("no-completion", "No completion", 33.8, {"reward": {"complete": False}}),
        NO_EVOLUTION,
        GRABS,
    ],
    "evolution": [
        Variant(f"evolve-{every}", f"Evolving every {every} epochs", paper, {"discovery": {"evolve_every": every}})
        for every, paper in ((50, 52.6), (200, 53.4))
    ],
    "thresholds": [
        Variant(f"threshold-{factor}", f"Threshold times {factor}", paper, threshold=factor)
        for factor, paper in ((0.8, 48.0), (0.9, 53.2), (1.1, 52.5), (1.2, 51.0))
    ],
    "reward": [Variant("paper-rule", "The paper's reward rule", None, {"reward": {"rule": "paper"}})],
    "backbones": [
        Variant(name, label, paper, network="discerner", options={"backbone": name})
        for name, label, paper in (("pointnet2", "PointNet++", 54.5), ("point-transformer", "Point Transformer", 54.7))
    ],
    "priors": [Variant("diffusion", "Diffusion prior", 54.7, network="reconstructor", options={"prior": "diffusion"})],
}
_IOUS, _WINDOWS = (0.5, 0.6, 0.7, 0.8), 6
_NEAR = 0.1  # of a candidate's longest side: the points that a completion or a reconstruction stands for


def row(*cells: object) -> None:
    """Print one row of a Markdown table."""
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*names: object) -> None:
    """Start a Markdown table."""
    print()
    row(*names)
    print("|---|" + "--:|" * (len(names) - 1))


def save(figure: plt.Figure, path: Path) -> None:
    """Write a plot."""
    with atomic(path) as partial:
        figure.savefig(partial, dpi=90)


def coverage_of(outcome: Outcome, iou: float, epochs: range) -> float:
    """The per cent of true objects, in the scans visited in these epochs, that a candidate matched at this IoU."""
    best: dict[int, np.ndarray] = {}
    for visit in outcome.visits:
        if visit["epoch"] in epochs:
            best[visit["scan"]] = np.maximum(best.get(visit["scan"], 0), visit["true"])
    return 100 * float(np.mean(np.concatenate([*best.values()]) > iou)) if best else 0.0


def gap(arena: Arena, upper: str) -> None:
    """Discovery beside its control, and beside a model that was pretrained on what the start lacks."""
    rows = {"Start": arena.matches(arena.start), "Control": arena.run(CONTROL).matches}
    rows["After discovery"] = arena.run(DEFAULT).matches
    rows["Upper"] = arena.matches(Model.open(upper))
    header("Model", "Test scans", "Gain on the control")
    for label, matches in rows.items():
        row(label, ap_text(matches), gain_text(rows["Control"], matches))
    _, control, run, best = (summarize(matches).ap for matches in rows.values())
    print(f"\nDiscovery closes {(run - control) / (best - control):.0%} of the gap." if best > control else "\nNo gap.")


def compare(arena: Arena, variants: list[Variant]) -> None:
    """Each variant's AP beside the default's, and how complete and how right its accepted candidates are."""
    outcomes = [(variant, arena.run(variant)) for variant in (DEFAULT, *variants)]
    usual, epochs = outcomes[0][1].matches, range(arena.settings.discovery.epochs)
    figure, plots = plt.subplots(1, 3, figsize=(11, 1 + 0.3 * len(outcomes)), sharey=True, layout="constrained")
    header("Variant", "AP", "Change", "Coverage, %", "Precision, %", "Minutes", "Paper's AP")
    for variant, outcome in outcomes:
        ap, (low, high) = summarize(outcome.matches).ap, gain_interval(usual, outcome.matches)
        accepted = np.array([iou for visit in outcome.visits for iou in visit["accepted"]])
        shares = coverage_of(outcome, 0.5, epochs), 100 * np.mean(accepted > 0.5) if len(accepted) else np.nan
        change, figures = gain_text(usual, outcome.matches), (f"{share:.0f}" for share in shares)
        row(variant.label, f"{ap:.1f}", change, *figures, f"{outcome.minutes:.1f}", variant.paper or "")
        plots[0].plot([low.ap, high.ap], [variant.label] * 2, "C0", ap - summarize(usual).ap, variant.label, "C0o")
        for plot, share in zip(plots[1:], shares, strict=True):
            plot.barh(variant.label, share, color="C0")
    plots[0].axvline(0, color="grey", linewidth=0.7)
    plots[0].invert_yaxis()
    for plot, name in zip(plots, ("Change in AP", "Coverage, %", "Precision, %"), strict=True):
        plot.set_xlabel(name)
    save(figure, arena.out / "variants.png")


def coverage(arena: Arena) -> None:
    """Section 5.8: the true objects that have an accepted candidate, in each sixth of the run."""
    ends = np.linspace(0, arena.settings.discovery.epochs, _WINDOWS + 1).astype(int)
    outcomes = {variant.label: arena.run(variant) for variant in (DEFAULT, NO_EVOLUTION, GRABS)}
    figure, plots = plt.subplots(1, len(_IOUS), figsize=(11, 2.8), sharey=True, layout="constrained")
    header("Coverage, %, up to epoch", *ends[1:])
    for iou, plot in zip(_IOUS, plots, strict=True):
        for label, outcome in outcomes.items():
            shares = [coverage_of(outcome, iou, range(*window)) for window in pairwise(ends)]
            row(f"{label}, IoU {iou}", *(f"{share:.0f}" for share in shares))
            plot.plot(ends[1:], shares, "o-", label=label)
        plot.set(title=f"IoU {iou}", xlabel="Epoch", ylim=(0, 100))
    plots[0].set_ylabel("Coverage, %")
    plots[-1].legend()
    save(figure, arena.out / "coverage.png")


def stages(arena: Arena) -> None:
    """Section 5.14: the mean IoU of the trained agent's accepted candidates, as each network leaves them."""
    arena.run(DEFAULT)
    run = Model.open(arena.out / DEFAULT.name)
    rules = Rules.load(arena.train, run, **UPRIGHT)
    agent = trained_agent(run, rules, 2)
    rng, ious = seeded(0), []
    for scan in range(len(arena.train)):
        truth = true_masks(arena.train.labels(scan), arena.start.category)
        for step in (step for step in agent.explore([scan], rng)[0] if step.result != "failed"):
            crop = step.site.points[step.rows] - np.append(step.xy, 0)
            observed, *drawn = (
                cloud[0].cpu().numpy() for cloud in rules.judge.redraw([crop[step.verdict.chance > 0.5]])
            )
            near = [step.rows[KDTree(cloud).query(crop)[0] < _NEAR * np.ptp(observed, axis=0).max()] for cloud in drawn]
            ious.append(site_ious(step.site, [step.rows, step.mask, *near], truth).max(1, initial=0))
    header("Mean IoU, %", "The crop", "Discerned", "Completed", "Reconstructed")
    row(f"{len(ious)} candidates", *(100 * np.mean(ious, 0)).round(1))
    row("The paper", "", 42.0, 50.7, 46.9)


def main(
    studies: tuple[Study, ...] = (),
    /,
    out: Path = Path("studies"),
    env: Env = "simulated",
    data: Path | None = None,
    model: str | None = None,
    upper: str = "chair",
    config: str = "gap",
) -> None:
    """Run studies, print their tables and write their plots. Finished runs are read, and unfinished ones resumed.

    Args:
        studies: The default is all.
        out: The folder for every run and plot.
        env: The kind of data. Without --data, simulated is the gap.
        data: The scans, in metres with Z up. Discovery takes the training split, and scoring the validation split.
        model: The start. The default is the gap's own, or else chair.
        upper: The model that `gap` measures against, which knows what the start lacks.
        config: The recipe that the variants change.
    """
    arena, studies = Arena.open(out, env, data, model, load_recipe(config)), studies or get_args(Study)
    if "gap" in studies:
        gap(arena, upper)
    if variants := [variant for study in studies for variant in COMPARISONS.get(study, ())]:
        compare(arena, variants)
    for study in (coverage, stages):
        if study.__name__ in studies:
            study(arena)


if __name__ == "__main__":
    tyro.cli(main)
