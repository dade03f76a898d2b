"""Pretraining stages: each trains one network in simulated rooms, and adds it to a model folder."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np
import torch

from evobj import ranks
from evobj.checkpoints import check_unchanged, load_checkpoint, save_checkpoint
from evobj.errors import UserError
from evobj.inference.model import Model, shipped
from evobj.pretrain import complete, discern, reconstruct, segment
from evobj.pretrain.monitor import Monitor, say
from evobj.pretrain.stream import RoomStream, Stream
from evobj.pretrain.trainer import Losses, Trainer, rate, seeded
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
        views: How many views of a single object the paper fuses for it. None if it always needs rooms.
    """

    network: str
    task: ModuleType
    reuse: int
    views: tuple[int, int] | None = None


# In this order for `all`: the discerner starts from the segmenter's U-Net, which already knows the category.
STAGES = {
    "segment": Stage("segmenter", segment, 2),
    "discern": Stage("discerner", discern, 16, (3, 6)),
    "complete": Stage("completer", complete, 32, (2, 4)),
    "reconstruct": Stage("reconstructor", reconstruct, 32, (2, 4)),
}


@dataclass(frozen=True)
class Course:
    """What the stage loop needs to know of a task.

    Attributes:
        network: Its name in a model.
        number: Keeps its random numbers apart from other stages'.
        stream: The supply of rooms, whose position the loop moves and stores.
        reuse: Examples drawn for each room that is made.
        losses: From the network, the steps done and the step's generator, to the step's losses.
        defined: What else may not change when the stage is resumed.
    """

    network: str
    number: int
    stream: Stream[Any]
    reuse: int
    losses: Callable[[Any, int, np.random.Generator], Losses]
    defined: dict[str, Any] = field(default_factory=dict)


def pretrain(
    name: str, model: Model, library: Library, schedule: Schedule, seed: int, device: torch.device, single: bool
) -> bool:
    """Run one of `STAGES` in rooms, or on `single` objects. Returns whether there was anything to do."""
    stage, number = STAGES[name], list(STAGES).index(name)
    views = stage.views if single else None
    stream = RoomStream(library, (seed, number, ranks.rank()), views)

    def losses(net: Any, done: int, rng: np.random.Generator) -> Losses:
        return stage.task.loss(net, stage.task.simulated_examples(stream, schedule.batch, rng), rng)

    course = Course(stage.network, number, stream, stage.reuse, losses, {"single_objects": True} if views else {})
    return run_stage(name, course, model, schedule, seed, device)


def run_stage(name: str, stage: Course, model: Model, schedule: Schedule, seed: int, device: torch.device) -> bool:
    """Train or resume one stage, and store its network in `model`. Returns whether there was anything to do."""
    path, defined = model.checkpoint(name), {"seed": seed, "ranks": ranks.count(), **stage.defined}
    defined |= {key: value for key, value in plain(schedule).items() if key not in ("steps", "warm_steps")}
    torch.manual_seed(seed)
    net: Any = model.build(stage.network).to(device)
    trainer, stream = Trainer(net, schedule.learning_rate), stage.stream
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
            rng = seeded(seed, stage.number, done)
            losses = trainer.step(lambda: stage.losses(net, done, rng), rate(done, schedule.steps))  # noqa: B023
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
    return model.holder("segmenter") is not None and plain(model.sizes["discerner"]).items() <= sizes.items()
