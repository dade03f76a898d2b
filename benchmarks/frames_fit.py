"""Fit the network that scores a scan's possible frames, on simulated scenes only, and write it into the package.

python benchmarks/frames_fit.py [--rooms N] [--scenes N] [--out FILE]
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from frames_scenes import Interior, make_interior, make_scene
from torch import nn

from evobj.geometry.cues import WEIGHTS, Columns
from evobj.geometry.survey import survey_scan
from evobj.geometry.upright import UNITS, candidate_axes, rotation_to_z
from evobj.simulate.library import Library

READINGS = 14  # of each scene; the first is the true one
# By what factor a scan is too large when one unit is taken for another. Feet against metres is the closest call.
MISTAKES = sorted({a / b for a in UNITS.values() for b in UNITS.values() if a != b and 0.02 < a / b < 50})
FEET = UNITS["ft"]


def read_scene(rooms: list[Interior], seed: int) -> np.ndarray:
    """The (READINGS, F) cues of one scene: read rightly, on its sides and head, and in wrong units."""
    rng, survey = np.random.default_rng(seed), survey_scan(make_scene(rooms, seed))
    axes = [Columns(survey, rotation_to_z(axis)) for axis in candidate_axes(survey.normals)]
    ways = [(columns, sign) for columns in axes for sign in (1, -1)]
    readings = [(way, 1.0) for way in ways[:8]] + [(ways[0], unit) for unit in (FEET, 1 / FEET, rng.choice(MISTAKES))]
    while len(readings) < READINGS:
        readings.append((ways[rng.integers(1, len(ways))], rng.choice([FEET, 1 / FEET, rng.choice(MISTAKES)])))
    return np.array([columns.cues(sign, unit) for (columns, sign), unit in readings], np.float32)


def fit(cues: np.ndarray, epochs: int = 60, width: int = 64) -> list[np.ndarray]:
    """Learn to pick the first of each scene's readings from (S, READINGS, F) cues. Returns the layers' weights."""
    torch.manual_seed(0)
    mean = cues.mean((0, 1))
    data, noise = torch.from_numpy(cues - mean), 0.12 * torch.randn(1000, *cues.shape[1:])
    layers = [nn.Linear(len(mean), width), nn.Linear(width, width), nn.Linear(width, 1)]
    network = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])
    batches = len(data) // 64
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.3)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=epochs * batches)
    for _ in range(epochs):
        for batch in torch.randperm(len(data)).tensor_split(batches):
            # Blending scenes, adding noise and hiding cues keep the score from resting on quirks of the simulation.
            scenes = data[batch]
            scenes = torch.lerp(scenes, scenes.roll(1, 0), 0.5 * torch.rand(len(batch), 1, 1) ** 2)
            scenes += noise[torch.randint(len(noise), batch.shape)]
            scenes *= nn.functional.dropout(torch.ones(len(batch), 1, len(mean)), 0.15)
            loss = -network(scenes).log_softmax(1)[:, 0].mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    weights = [torch.vstack([layer.weight.T, layer.bias]).detach().numpy() for layer in layers]
    weights[0][-1] -= mean @ weights[0][:-1]
    return [layer.astype(np.float16) for layer in weights]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rooms", type=int, default=2000)
    parser.add_argument("--scenes", type=int, default=6800)
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    args = parser.parse_args()
    library = Library.load()
    rooms = [make_interior(library, seed) for seed in range(args.rooms)]
    np.savez(args.out, *fit(np.array([read_scene(rooms, seed) for seed in range(args.scenes)])))


if __name__ == "__main__":
    main()
