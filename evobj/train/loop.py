"""The discovery loop: explore, remember, teach the segmenter, and every so often evolve."""

import copy
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from evobj import ranks
from evobj.agents.ppo import Agent
from evobj.envs.batched import DiscoveryVectorEnv
from evobj.envs.calibration import calibrate, check_rooms
from evobj.envs.reward import Judge
from evobj.envs.rules import Rules, Step
from evobj.envs.sites import Sites
from evobj.inference.model import Model
from evobj.metrics.ap import summarize
from evobj.pretrain import segment
from evobj.pretrain.finish import match_rooms
from evobj.pretrain.stream import RoomStream
from evobj.pretrain.trainer import Trainer, seeded
from evobj.settings import Settings
from evobj.simulate.library import Library
from evobj.train.evolution import Candidate, Checks, evolve, guard
from evobj.train.lessons import harder
from evobj.train.memory import MaskMemory, learned_from, trusted_outline

_EXPLORE, _ORDER, _SAMPLE, _EVOLVE, _REPLAY = range(10, 15)  # keep the random streams apart
_AVERAGING = 0.02  # how far each step moves the running average
_WINDOW = 6  # the width of a real training example, in radii of the largest object

Watch = Callable[[int, list[Step]], None]


class Discovery:
    """The state of a run. Randomness is drawn from the seed and the epoch, so a checkpoint restores it too.

    Attributes:
        epoch: Finished epochs.
        pupil: The segmenter that takes the steps.
        segmenter: A running average of its weights, which the run stores.
        outcomes: How many crops ended in each way.
        history: Each epoch's logged values.
        rounds: What each round of evolution did.
        samples: A few accepted and rejected candidates, for the report.
        watch: Is shown the epoch's number and each rollout. A study measures there; the run learns nothing from it.
    """

    def __init__(
        self, start: Model, sites: Sites, library: Library, settings: Settings, seed: int, device: torch.device
    ) -> None:
        self.sites, self.settings, self.seed, self._fixed_threshold = (
            sites,
            settings.discovery,
            seed,
            settings.reward.threshold,
        )
        self.judge = Judge.load(start, settings.reward, device)
        self.segmenter, self.pupil = start.load("segmenter", device), start.load("segmenter", device)
        self.trainer = Trainer(self.pupil, self.settings.segmenter_learning_rate)
        self.stream = RoomStream(library, (seed, _REPLAY, ranks.rank()))
        self.rooms = check_rooms(library, self.settings.check_rooms, self.judge.discerner.voxel)
        if np.isnan(self.judge.threshold):
            self._calibrate()
        torch.manual_seed(seed)  # every rank starts with the same policy
        self.rules = Rules(sites, self.judge, settings.reward.superpoints)
        env = DiscoveryVectorEnv(self.settings.episodes, rules=self.rules)
        self.agent = Agent(env, self.settings.steps, self.settings.policy_learning_rate, device)
        self.watch: Watch = lambda epoch, rollout: None
        self.memory, self.candidates = MaskMemory(), list[Candidate]()
        self.epoch, self.offered, self.outcomes = 0, 0, Counter[str]()
        self.history, self.rounds = list[dict[str, float]](), list[dict[str, Any]]()
        self.samples: dict[str, list[dict[str, Any]]] = {"accepted": [], "rejected": []}
        self.trusted = copy.deepcopy(self.segmenter.state_dict())  # as of the last round that the guard passed
        self.first_checks = self.check_segmenter()

    def run_epoch(self) -> dict[str, float]:
        """Explore this epoch's scans batch by batch, learn from them, and evolve if it is time. Returns what to log."""
        logged, steps = defaultdict[str, list[float]](list), Counter[str]()
        for batch, scans in enumerate(self._batches()):
            rng = seeded(self.seed, _EXPLORE, self.epoch, batch)
            rollout, diagnostics = self.agent.explore(scans, rng)
            self.watch(self.epoch, rollout)
            steps += self._remember(rollout, batch)
            for group, values in (("ppo", diagnostics), ("segmenter", self._teach(scans, rng))):
                for name, value in values.items():
                    logged[f"{group}/{name}"].append(value)
        self.epoch += 1
        if self.settings.evolve_every and self.epoch % self.settings.evolve_every == 0:
            self._evolve()
        accepted = steps["new"] + steps["known"]
        self.history.append(
            {
                "discovery/success_rate": accepted / max(steps["episodes"], 1),
                "discovery/accepted_share": accepted / (accepted + steps["failed"]),
                "discovery/objects": len(self.memory),
            }
        )
        return self.history[-1] | {name: float(np.mean(values)) for name, values in logged.items()}

    def check_segmenter(self) -> Checks:
        """The segmenter's check: its AP in the fixed simulated rooms."""
        return {"simulated AP": float(np.nan_to_num(summarize(match_rooms(self.segmenter, self.rooms, views=1)).ap))}

    def guard_segmenter(self) -> dict[str, Any]:
        """Go back to the last trusted segmenter if this one is clearly worse than the run's start."""
        report = guard(self.segmenter, self.trusted, self.first_checks, self.check_segmenter)
        self.trusted = copy.deepcopy(self.segmenter.state_dict())
        if not report["kept"]:
            self.pupil.load_state_dict(self.trusted)
        return report

    def _batches(self) -> list[list[int]]:
        """This rank's scans for each batch of the epoch. The ranks deal from one endless shuffled deck."""
        total, size, dealt = len(self.sites), self.settings.scans_per_batch, ranks.count()
        batches = -(-(self.settings.scans_per_epoch * dealt or total) // (size * dealt))
        places = (self.epoch * batches * size + np.arange(batches * size)) * dealt + ranks.rank()
        decks = {n: np.random.default_rng([self.seed, _ORDER, int(n)]).permutation(total) for n in set(places // total)}
        return np.reshape([decks[place // total][place % total] for place in places], (batches, size)).tolist()

    def _remember(self, rollout: list[Step], batch: int) -> Counter[str]:
        """Add every rank's findings to this rank's memory and candidates, and return their counts of results."""
        outlines = [(step, trusted_outline(step)) for step in rollout]
        fresh = [Candidate.of(step, rows) for step, rows in outlines if rows is not None and step.result == "new"]
        counts = Counter(step.result for step in rollout) + Counter(episodes=sum(step.ended for step in rollout))
        mine = (
            learned_from(outlines, self.judge, self.rules.superpoints),
            fresh,
            counts,
            Counter(step.verdict.outcome for step in rollout),
        )
        rng, total = np.random.default_rng([self.seed, _SAMPLE, self.epoch, batch]), Counter[str]()
        for news, candidates, results, outcomes in ranks.gather(mine):
            self.memory.add(news)
            self.outcomes += outcomes
            total += results
            for candidate in candidates:  # a reservoir: each has the same chance to be among those kept
                self.offered += 1
                if len(self.candidates) < self.settings.max_candidates:
                    self.candidates.append(candidate)
                elif (place := rng.integers(self.offered)) < len(self.candidates):
                    self.candidates[place] = candidate
        for kind, result in (("accepted", "new"), ("rejected", "failed")):
            for step in [step for step in rollout if step.result == result and len(step.mask) > 50][:1]:
                figures = {
                    "outcome": step.verdict.outcome,
                    "quality": step.verdict.quality,
                    "error": step.verdict.error,
                }
                self.samples[kind] = [*self.samples[kind][-11:], vars(Candidate.of(step, step.mask)) | figures]
        return total

    def _teach(self, scans: list[int], rng: np.random.Generator) -> dict[str, float]:
        """Take one step of the segmenter, on these scans' masks and on simulated rooms."""
        examples = segment.simulated_examples(self.stream, self.settings.replay_rooms, rng)
        self.stream.position += self.settings.replay_rooms / 2
        side = _WINDOW * self.judge.limits.max_radius
        known = [scan for scan in scans if scan in self.memory.scans and self.memory.scans[scan].masks]
        real = [self.memory.example(scan, self.sites[scan], side, rng) for scan in known]
        examples += [harder(example, rng) for example in real]
        losses = self.trainer.step(lambda: segment.loss(self.pupil, examples, rng))
        for mean, now in zip(self.segmenter.state_dict().values(), self.pupil.state_dict().values(), strict=True):
            if mean.is_floating_point():
                mean.lerp_(now, _AVERAGING)
        return losses

    def _evolve(self) -> None:
        """Retrain behind the guard, calibrate again, re-score the stored masks, and discard the candidates."""
        rng, objects = seeded(self.seed, _EVOLVE, self.epoch), len(self.memory)
        networks = evolve(self.judge, self.candidates, self.stream, self.rooms, self.settings, rng)
        if any(report["kept"] for report in networks.values()):
            self._calibrate()
            mine = sorted(self.memory.scans)[ranks.rank() :: ranks.count()]
            for passed in ranks.gather(self.memory.rescore(self.sites, self.judge, mine)):
                for scan, masks in passed.items():
                    self.memory.scans[scan].masks = masks
        counts = {
            "candidates": len(self.candidates),
            "objects": len(self.memory),
            "dropped": objects - len(self.memory),
        }
        networks["segmenter"] = self.guard_segmenter()
        self.rounds.append({"epoch": self.epoch, **counts, "threshold": self.judge.threshold, "networks": networks})
        self.candidates, self.offered = [], 0

    def _calibrate(self) -> None:
        threshold = self._fixed_threshold or calibrate(self.judge, self.rooms)[self.judge.rule]
        self.judge.threshold = ranks.gather(threshold)[0]

    def state(self) -> dict[str, Any]:
        """Everything that the next epoch depends on, as tensors and plain data."""
        return {
            **{name: getattr(self, name) for name in ("epoch", "offered", "history", "rounds", "samples", "trusted")},
            "outcomes": dict(self.outcomes),
            "pupil": self.trainer.state(),
            "segmenter": self.segmenter.state_dict(),
            "discerner": self.judge.discerner.state_dict(),
            "completer": self.judge.completer.state_dict(),
            "threshold": self.judge.threshold,
            "agent": self.agent.state(),
            "memory": self.memory.state(),
            "candidates": [vars(candidate) for candidate in self.candidates],
            "replay": self.stream.position,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Go back to what `state` returned."""
        for name in ("epoch", "offered", "history", "rounds", "samples", "trusted"):
            setattr(self, name, state[name])
        self.outcomes = Counter(state["outcomes"])
        self.trainer.restore(state["pupil"])
        self.segmenter.load_state_dict(state["segmenter"])
        self.judge.discerner.load_state_dict(state["discerner"])
        self.judge.completer.load_state_dict(state["completer"])
        self.judge.threshold = state["threshold"]
        self.agent.restore(state["agent"])
        self.memory.restore(state["memory"])
        self.candidates = [Candidate(**candidate) for candidate in state["candidates"]]
        self.stream.position = state["replay"]
