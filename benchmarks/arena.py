"""Where the studies run: a starting model, scans to discover in, scans to test on, and each variant's stored run."""

import json
import time
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from common import UPRIGHT, match_model, site_ious, true_masks

from evobj.checkpoints import check_unchanged, load_checkpoint, save_checkpoint
from evobj.data.datasets import Dataset, Env, open_dataset
from evobj.envs.rules import Step
from evobj.files import write_json
from evobj.inference.model import STAGES, Model
from evobj.metrics.ap import ScanMatches
from evobj.pretrain.run import run_pretraining
from evobj.pretrain.trainer import seeded
from evobj.ranks import pick_device
from evobj.settings import Settings, plain, updated
from evobj.simulate.__main__ import rooms
from evobj.simulate.generators import FAMILIES
from evobj.train.report import NothingAccepted
from evobj.train.run import run_discovery

_GAP = {"scanner": "laser", "without": ["office"]}  # what the start is pretrained on
_OTHERS = tuple(name for name, family in FAMILIES.items() if family.kind == "chair" and name != "office")
_ROOMS: dict[str, Any] = {"scanner": "tablet", "without": _OTHERS, "size": (3.5, 5)}  # their chairs are office chairs
_SPLITS = {"train": (50, 11), "val": (80, 12)}  # rooms, and their seed


@dataclass(frozen=True)
class Variant:
    """One row of a study.

    Attributes:
        name: Its folder.
        label: Its name in a table.
        paper: The paper's AP for it, on ScanNet.
        recipe: What it changes in the recipe.
        threshold: A factor on the start's calibrated threshold. None calibrates as usual.
        network: A network to replace.
        options: How `pretrain` makes that network. None leaves its weights random.
        control: Discover in the start's own simulated rooms, and not in the scans.
    """

    name: str
    label: str
    paper: float | None = None
    recipe: dict[str, Any] = field(default_factory=dict)
    threshold: float | None = None
    network: str | None = None
    options: dict[str, Any] | None = None
    control: bool = False


@dataclass(frozen=True)
class Outcome:
    """What a variant's run came to.

    Attributes:
        matches: Its segmenter in the test scans.
        visits: For each scan that the agent explored: the "epoch", the "scan", each "true" object's best IoU with an
            accepted candidate, and each "accepted" candidate's best IoU with a true object.
        minutes: Of discovery, since it was last resumed.
    """

    matches: list[ScanMatches]
    visits: list[dict[str, Any]]
    minutes: float


@dataclass(frozen=True)
class Arena:
    """Runs variants in `out`, once each. A repeated call resumes or reads what is there."""

    out: Path
    start: Model
    train: Dataset
    test: Dataset
    settings: Settings

    @classmethod
    def open(cls, out: Path, env: Env, data: Path | None, model: str | None, settings: Settings) -> "Arena":
        """Without `data`, the env "simulated" is the gap, whose rooms and start are made on first use."""
        if env == "simulated" and data is None:
            data = out / "rooms"
            for split, (count, seed) in _SPLITS.items():
                if len(list((data / split).glob("room_*.ply"))) < count:
                    rooms(count=count, out=data / split, seed=seed, overwrite=True, **_ROOMS)
            start = out / "start"
            if not model and not ((start / "model.json").exists() and len(Model.open(start).networks) == len(STAGES)):
                run_pretraining(list(STAGES.values()), start, None, _GAP, None, "auto")
            model = model or str(start)
        train, test = (open_dataset(env, data, purpose=purpose) for purpose in ("train", "evaluate"))
        return cls(out, Model.open(model or "chair"), train, test, settings)

    def matches(self, model: Model) -> list[ScanMatches]:
        """A model's segmenter in the test scans."""
        path, scans = self.out / "scores" / f"{model.digest('segmenter')}.safetensors", self.test.fingerprint()
        if not path.exists():
            save_checkpoint(path, {"scans": scans, "matches": [*map(vars, match_model(model.folder, self.test))]})
        stored = load_checkpoint(path)
        check_unchanged(self.out, stored["scans"], scans)
        return [ScanMatches(**fields) for fields in stored["matches"]]

    def run(self, variant: Variant) -> Outcome:
        """Discover and score. A run that accepts nothing keeps the start's segmenter."""
        settings, folder = updated(self.settings, variant.recipe), self.out / variant.name
        if variant.threshold:
            threshold = variant.threshold * self.start.calibration["thresholds"][settings.reward.rule]
            settings = updated(settings, {"reward": {"threshold": threshold}})
        path = self.out / "records" / f"{variant.name}.json"
        defined = {"model": self.start.digest(*STAGES), **plain(settings.discovery), **plain(settings.reward)}
        record = json.loads(path.read_bytes()) if path.exists() else {"defined": defined, "visits": {}}
        check_unchanged(self.out, record["defined"], defined)
        truth = cache(lambda scan: true_masks(self.train.labels(scan), self.start.category))

        def watch(epoch: int, rollout: list[Step]) -> None:
            for scan, site in {step.scan: step.site for step in rollout}.items():
                masks = [step.mask for step in rollout if step.scan == scan and step.result != "failed"]
                table = site_ious(site, masks, truth(scan)).round(3)
                best = {"true": table.max(0, initial=0).tolist(), "accepted": table.max(1, initial=0).tolist()}
                record["visits"][f"{epoch} {scan}"] = {"epoch": epoch, "scan": scan, **best}
            if (epoch + 1) % settings.discovery.checkpoint_every == 0:
                write_json(path, record)

        if "minutes" not in record:
            start, options = self._start(variant), {"seed": 0, **UPRIGHT}
            scans, watcher, began = (None, None, time.time()) if variant.control else (self.train, watch, time.time())
            try:
                run_discovery(start, scans, folder, settings, options, "auto", watcher)
            except NothingAccepted as error:
                print(f"{variant.name}: {error}")
            record["minutes"] = (time.time() - began) / 60
            write_json(path, record)
        model = Model.open(folder) if (folder / "model.json").exists() else self.start
        return Outcome(self.matches(model), [*record["visits"].values()], record["minutes"])

    def _start(self, variant: Variant) -> Model:
        """The start, or a copy of it with one network replaced."""
        if variant.network is None:
            return self.start
        folder = self.out / f"start-{variant.name}"
        if not (folder / "model.json").exists():
            model = replace(self.start, folder=folder, networks={}, calibration=None)
            for network in set(STAGES) - {variant.network}:
                model.store(network, self.start.load(network, pick_device()), {"from": self.start.digest(network)})
            if variant.options is None:
                seeded(0)
                model.store(variant.network, model.build(variant.network), {"from": "random weights"})
            model.save()
        if variant.options is None:
            return Model.open(folder)
        steps = getattr(self.settings, STAGES[variant.network]).steps
        return run_pretraining([STAGES[variant.network]], folder, None, variant.options, steps, "auto")
