"""Average the segmenters of a model and of its extension, as for `table`: python benchmarks/average.py EARLIER MODEL"""

from pathlib import Path

import torch
import tyro

from evobj.inference.model import Model


def main(earlier: Path, folder: Path, /) -> None:
    """Replace the segmenter of the model in `folder` with the mean of both."""
    first, model = Model.open(earlier), Model.open(folder)
    old, net = (each.load("segmenter", torch.device("cpu")) for each in (first, model))
    for mean, value in zip(net.state_dict().values(), old.state_dict().values(), strict=True):
        if mean.is_floating_point():
            mean.lerp_(value, 0.5)
    origins = [each.networks["segmenter"]["origin"] for each in (first, model)]
    model.store("segmenter", net, {"by": "averaging", "from": origins})
    model.save()


if __name__ == "__main__":
    tyro.cli(main)
