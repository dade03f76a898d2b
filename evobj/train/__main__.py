"""The `train` command."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from evobj.command import run
from evobj.data.datasets import Env, open_dataset
from evobj.errors import UserError
from evobj.inference.results_command import check_options
from evobj.settings import load_recipe


def train(
    env: Env,
    data: Path | None = None,
    model: str = "chair",
    out: Path | None = None,
    epochs: int | None = None,
    split: str | None = None,
    config: str | None = None,
    seed: int = 0,
    up: str | None = None,
    units: str | None = None,
    shapes: Path | None = None,
    device: str = "auto",
) -> None:
    """Improve a model by discovery in unlabelled scans. Repeat the command to resume it.

    Args:
        env: The kind of data. Without --data, simulated makes its own rooms.
        data: The folder of scans. The default is data/ENV.
        model: The model to start from: a folder, or the name of a shipped one.
        out: The run's folder, which ends as a model. The default is runs/ENV.
        epochs: In place of the recipe's. More epochs extend a finished run.
        split: The default is the training split.
        config: A TOML recipe, or the name of a shipped one.
        seed: Decides everything that is random.
        up: The scans' up axis, such as +y, or a vector.
        units: m, cm, mm, ft, in, or the metres in one unit.
        shapes: Meshes for the simulated rooms, in place of those that the model was pretrained with.
        device: auto, cpu, cuda or cuda:N.
    """
    settings = load_recipe(config)
    if epochs is not None:
        settings = replace(settings, discovery=replace(settings.discovery, epochs=epochs))
    if seed < 0:
        raise UserError("--seed must not be negative")
    check_options(up, units)
    dataset = None if env == "simulated" and data is None else open_dataset(env, data, split, purpose="train")

    from evobj.inference.model import Model
    from evobj.pretrain.monitor import say
    from evobj.train.run import run_discovery

    start = Model.open(model)
    if dataset is not None:
        say(f"Discovering {start.category} in {len(dataset)} scans of {dataset.root}, split {dataset.split}.")
    options = {"seed": seed, "up": up, "units": units, "shapes": shapes and str(shapes.resolve())}
    run_discovery(start, dataset, out or Path("runs", env), settings, options, device)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    return run("train", train, argv)


if __name__ == "__main__":
    sys.exit(main())
