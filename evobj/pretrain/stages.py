"""Pretraining stages: each trains one network in simulated rooms, and adds it to a model folder."""

import time
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import torch

from evobj import ranks
from evobj.checkpoints import check_unchanged, load_checkpoint, save_checkpoint
from evobj.errors import UserError
from evobj.inference.model import Model, shipped
from evobj.pretrain import complete, discern, reconstruct, segment
from evobj.pretrain.monitor import Monitor, say
from evobj.pretrain.stream import RoomStream
from evobj.pretrain.trainer import Trainer, rate, seeded
from evobj.settings import Schedule, plain
from evobj.simulate.library import Library

_CHECKPOINT_SECONDS = 60


@dataclass(frozen=True)
class Stage:
    """A network's task.

    Attributes:
        network: Its name in a model.
        task: The module with its `simulated_examples` and `loss`.
        reuse: Examples drawn for each room that is made, which keeps simulation to a small part of the time.
    """

    network: str
    task: ModuleType
    reuse: int


# In this order for `all`: the discerner starts from the segmenter's U-Net, which already knows the category.
STAGES = {
    "segment": Stage("segmenter", segment, 2),
    "discern": Stage("discerner", discern, 16),
    "complete": Stage("completer", complete, 32),
    "reconstruct": Stage("reconstructor", reconstruct, 32),
}


def pretrain(name: str, model: Model, library: Library, schedule: Schedule, seed: int, device: torch.device) -> bool:
    """Train or resume one stage, and store its network in `model`. Returns whether there was anything to do."""
    stage, path, number = STAGES[name], model.checkpoint(name), list(STAGES).index(name)
    defined = {"seed": seed, "ranks": ranks.count(), "batch": schedule.batch, "learning_rate": schedule.learning_rate}
    torch.manual_seed(seed)
    net: Any = model.build(stage.network).to(device)
    trainer, stream = Trainer(net, schedule.learning_rate), RoomStream(library, (seed, number, ranks.rank()))
    done, start = 0, "random weights"
    if path.exists():
        state = load_checkpoint(path)
        check_unchanged(model.folder, state["defined"], defined)
        trainer.restore(state["trainer"])
        done, start, stream.position = state["done"], state["start"], state["position"]
        if done >= schedule.steps and model.networks.get(stage.network, {}).get("origin", {}).get("steps") == done:
            say(f"{name}: already trained for {done} steps. More --steps extends it.")
            return False
    elif stage.network in model.networks:
        raise UserError(f"{model.folder} has a {stage.network} with no checkpoint to resume from. Give another --out")
    elif name == "discern" and _same_unet(model):
        net.unet.load_state_dict(model.load("segmenter", device).unet.state_dict())
        start = f"the U-Net of segmenter {model.digest('segmenter')}"
    elif name == "segment" and (donor := _donor(model)):
        net.load_state_dict(donor.load("segmenter", device).state_dict() | net.head.state_dict(prefix="head."))
        start = f"the {donor.category} segmenter {donor.digest('segmenter')}, without its head"

    saved, smooth = time.monotonic(), 0.0
    with Monitor(name, done, schedule.steps, model.folder / "logs" / name) as monitor:
        while done < schedule.steps:
            rng = seeded(seed, number, done)
            examples = stage.task.simulated_examples(stream, schedule.batch, rng)
            losses = trainer.step(lambda: stage.task.loss(net, examples, rng), rate(done, schedule.steps))  # noqa: B023
            done, stream.position = done + 1, stream.position + schedule.batch / stage.reuse
            smooth += (sum(losses.values()) - smooth) * (0.02 if smooth else 1) * bool(losses)
            monitor.log(done, {f"{name}/{key}": value for key, value in losses.items() if done % 10 == 1})
            monitor.advance(done, f"loss {smooth:.3f}")
            if (done == schedule.steps or time.monotonic() - saved > _CHECKPOINT_SECONDS) and not ranks.rank():
                progress = {"done": done, "start": start, "position": stream.position}
                save_checkpoint(path, {"defined": defined, "trainer": trainer.state(), **progress})
                saved = time.monotonic()
    if not ranks.rank():
        model.store(stage.network, net, {"by": f"pretrain {name}", "from": start, "steps": done, **defined})
    model.networks = ranks.gather(model.networks)[0]
    return True


def _donor(model: Model) -> Model | None:
    """The shipped chair model, if its segmenter fits a model of another category. It already knows rooms."""
    donor = Model.open(shipped()["chair"]) if model.category != "chair" else None
    return donor if donor and donor.sizes["segmenter"] == model.sizes["segmenter"] else None


def _same_unet(model: Model) -> bool:
    sizes = plain(model.sizes["segmenter"]) | {"backbone": "sparse-unet"}
    return "segmenter" in model.networks and plain(model.sizes["discerner"]).items() <= sizes.items()
