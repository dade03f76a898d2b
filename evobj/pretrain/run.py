"""A pretraining run: open or start its model folder, train the stages, and say what comes next."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from evobj import ranks
from evobj.checkpoints import check_empty, check_unchanged, claim
from evobj.envs.calibration import check_rooms
from evobj.errors import UserError
from evobj.files import quoted
from evobj.inference.model import DESCRIPTION, Model, library_of, sizes_of
from evobj.pretrain.finish import set_calibration, set_min_score
from evobj.pretrain.monitor import say
from evobj.pretrain.stages import STAGES, pretrain
from evobj.settings import load_recipe, plain, updated


def run_pretraining(
    names: list[str], out: Path, category: str | None, options: dict[str, Any], steps: int | None, device_name: str
) -> Model:
    """Train the named stages into `out`.

    Args:
        names: Keys of `STAGES`.
        out: A new folder, or a model that earlier stages made.
        category: The target. None takes the model's, or "chair".
        options: "config", "backbone", "prior", "seed", and what `library_of` takes. None takes the model's.
        steps: Replaces the recipe's steps for each stage.
        device_name: As `--device` takes it.
    """
    with open_run(out, options, device_name) as (existing, options, device):
        category = category or (existing.category if existing else "chair")
        settings, library = load_recipe(options.get("config")), library_of(category, options)
        for network, choice in (("discerner", "backbone"), ("reconstructor", "prior")):
            if choice in options:
                settings = updated(settings, {network: {choice: options[choice]}})
        model = Model(out, category, library.limits, sizes_of(settings), {"source": library.source, "options": options})
        model = start_run(model, existing)
        for name in names:
            schedule = getattr(settings, name)
            schedule = replace(schedule, steps=schedule.steps if steps is None else steps)
            seed, single = options.get("seed", 0), settings.simulation.single_objects
            if pretrain(name, model, library, schedule, seed, device, single) and not ranks.rank():
                rooms = check_rooms(library, settings.discovery.check_rooms, settings.discerner.voxel)
                if name == "segment" or "segmenter" not in model.networks:
                    set_min_score(model, rooms, device)
                set_calibration(model, rooms, device)
                model.save()
            ranks.gather(None)
        missing = [name for name, stage in STAGES.items() if model.holder(stage.network) is None]
        following = f"python -m evobj.train --env folder --data YOUR_SCANS --model {quoted(out)}"
        say(f"Stored in {out}. Next: {model.command(missing[0]) if missing else following}")
    return model


@contextmanager
def open_run(
    out: Path, options: dict[str, Any], device_name: str
) -> Iterator[tuple[Model | None, dict[str, Any], torch.device]]:
    """Join the ranks and hold `out`. Yields the model in it, `options` with its own for those of None, and a device."""
    device = ranks.pick_device(device_name)
    with ranks.joined(device), claim(out):
        existing = Model.open(out) if (out / DESCRIPTION).is_file() else None
        if existing is None:
            check_empty(out)
        elif existing.checkpoint("discovery").exists():
            raise UserError(f"{out} holds a discovery run, which pretraining would overwrite. Give another --out")
        options = (existing.shapes["options"] if existing else {}) | {k: v for k, v in options.items() if v is not None}
        yield existing, options, device


def start_run(model: Model, existing: Model | None) -> Model:
    """Write a new model's description, or check that the existing one is the same run. Returns the one to train."""
    if existing:
        check_unchanged(model.folder, _definition(existing, existing), _definition(model, existing))
        model = replace(existing, shapes=model.shapes, sizes=model.sizes)
    ranks.gather(None)  # every rank has looked at the folder before anything is written to it
    if not ranks.rank() and not (existing and existing.sizes == model.sizes):
        model.save()
    return model


def _definition(model: Model, existing: Model) -> dict[str, Any]:
    """What may not change. A network's sizes still may, until the existing model has begun to train it."""
    sizes = {network: plain(sizes) for network, sizes in model.sizes.items() if existing.has_begun(network)}
    return {"category": model.category, "shapes": model.shapes["source"], **sizes}
