"""Make the README's two pictures: python benchmarks/pictures.py RUN, where RUN is a finished discovery run."""

from pathlib import Path

import numpy as np
import torch
import tyro
from common import trained_agent
from PIL import Image

import evobj
from evobj.draw.picture import draw_room
from evobj.envs.rules import Rules
from evobj.inference.model import Model
from evobj.simulate.library import Library
from evobj.simulate.rooms import make_room


def main(run: Path, /, out: Path = Path("docs/images"), seed: int = 3) -> None:
    """Segment one simulated room with the shipped model, and film the run's agent in it."""
    points = make_room(Library.load("chair"), (77, seed), scanner="handheld", size=(4.5, 5.5)).points
    found = evobj.Segmenter.load("chair").segment(points)
    out.mkdir(parents=True, exist_ok=True)
    labels = [f"{score:.2f}" for score in found.score]
    draw_room(points, found.instance, labels=labels, size=(560, 420)).save(out / "room.png", optimize=True)

    torch.manual_seed(seed)
    rules, rng = Rules.load(points), np.random.default_rng(seed)
    agent = trained_agent(Model.open(run), rules, 1)
    frames = []
    for _ in range(4):
        episode, ended = rules.start(0, rng), False
        frames.append(rules.render(episode))
        while not ended:
            ended = rules.step([episode], agent.ppo.predict(rules.observe(episode))[0][None])[0].ended
            frames.append(rules.render(episode))
    first, *rest = (Image.fromarray(frame).resize((560, 420)) for frame in frames)
    first.save(out / "agent.gif", save_all=True, append_images=rest, duration=800, loop=0)


if __name__ == "__main__":
    tyro.cli(main)
