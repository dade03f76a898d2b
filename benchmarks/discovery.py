"""What discovery does, measured with labels that it never saw: python benchmarks/discovery.py {gain,memory,agent}"""

from pathlib import Path

import numpy as np
import tyro
from common import UPRIGHT, ap_text, gain_text, match_model, site_ious, trained_agent, true_masks

from evobj.checkpoints import load_checkpoint
from evobj.data.datasets import Env, open_dataset
from evobj.envs.rules import SIDE, Rules
from evobj.envs.sites import BANDS
from evobj.inference.model import Model
from evobj.train.memory import MaskMemory, unpack


def gain(env: Env, data: Path, models: list[str], /) -> None:
    """Each model's AP, and its paired gain over each model before it."""
    dataset, results = open_dataset(env, data, "all", purpose="evaluate"), {}
    for name in models:
        matches = match_model(name, dataset)
        gains = "".join(f"; {gain_text(other, matches)} on {key}" for key, other in results.items())
        print(f"{name}: {ap_text(matches)}{gains}", flush=True)
        results[name] = matches


def memory(env: Env, data: Path, run: Path, /, start: str = "chair") -> None:
    """The coverage and precision of a run's mask memory. `start` is the model that it began from."""
    dataset, model, stored = open_dataset(env, data, "all", purpose="evaluate"), Model.open(run), MaskMemory()
    stored.restore(load_checkpoint(model.checkpoint("discovery"))["run"]["memory"])
    rules, covered, right = Rules.load(dataset, start, **UPRIGHT), [], []
    for i in range(len(dataset)):
        masks = [unpack(mask.rows) for mask in stored.scans[i].masks] if i in stored.scans else []
        table = site_ious(rules.sites[i], masks, true_masks(dataset.labels(i), model.category)) > 0.5
        covered, right = [*covered, *table.any(0)], [*right, *table.any(1)]
    print(f"coverage {np.mean(covered):.0%} of {len(covered)} true; precision {np.mean(right):.0%} of {len(right)}")


def agent(env: Env, data: Path, run: Path, /) -> None:
    """Distinct true objects that each strategy finds with one scored crop a square metre of floor."""
    dataset, model, rng = open_dataset(env, data, "all", purpose="evaluate"), Model.open(run), np.random.default_rng(0)
    rules = Rules.load(dataset, model, **UPRIGHT)
    learner = trained_agent(model, rules, 1)
    stay, totals = np.array([[SIDE * SIDE // 2, 0]]), dict.fromkeys(("agent", "random", "grid", "proposals", "true"), 0)
    for i in range(len(dataset)):
        site, truth = rules.sites[i], true_masks(dataset.labels(i), model.category)
        floor, proposed = site.plan[:BANDS].any(0), site.plan[-1]
        budget, pitch = max(1, round(floor.sum() * site.cell**2)), round(1 / site.cell)
        places = {
            "grid": np.argwhere(floor[pitch // 2 :: pitch, pitch // 2 :: pitch]) * pitch + pitch // 2,
            "proposals": np.argwhere(proposed)[np.argsort(-proposed[proposed > 0])],
        }
        totals["true"] += len(truth)
        for name in ("agent", "random", "grid", "proposals") if truth else ():
            rules.history.clear()
            episode = rules.start(i, rng)
            for step in range(min(budget, len(places[name])) if name in places else budget):
                if name in places:
                    episode.cell, action = places[name][step], stay
                elif name == "agent":
                    action = learner.ppo.predict(rules.observe(episode))[0][None]
                else:
                    action = rng.integers([[SIDE * SIDE, 3]])
                if rules.step([episode], action)[0].ended:
                    episode = rules.start(i, rng)
            totals[name] += int((site_ious(site, rules.history[i].masks, truth) > 0.5).any(0).sum())
    print(totals)


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict({"gain": gain, "memory": memory, "agent": agent})
