"""The sparse U-Net that the discerner and the segmenter share."""

from itertools import pairwise

import numpy as np
from torch import Tensor, nn

from evobj.models.sparse_conv import ConvUnit, Pyramid, Wiring
from evobj.settings import UNetSettings


class Stage(nn.ModuleList):
    """Residual blocks of two 3 x 3 x 3 submanifold convolutions, on features (V, C)."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__(ConvUnit(27, width, width) for _ in range(2 * blocks))

    def forward(self, x: Tensor, wiring: Wiring) -> Tensor:
        units = list(self)
        for first, second in zip(units[::2], units[1::2], strict=True):
            x = second(first(x, wiring), wiring, skip=x)
        return x


class SparseUNet(nn.Module):
    """Strided convolutions down and inverse ones up. Skips are added, which costs less than the paper's joining."""

    def __init__(self, inputs: int, sizes: UNetSettings) -> None:
        super().__init__()
        widths = sizes.widths
        self.stem = ConvUnit(27, inputs, widths[0])
        self.encode = nn.ModuleList(map(Stage, widths, sizes.down_blocks))
        self.down = nn.ModuleList(ConvUnit(8, fine, coarse) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(ConvUnit(8, coarse, fine) for fine, coarse in pairwise(widths))
        self.decode = nn.ModuleList(Stage(width, sizes.up_blocks) for width in widths[:-1])

    def forward(self, features: Tensor, keys: np.ndarray) -> Tensor:
        """Map features (V, inputs) of the voxels with these sorted keys to (V, widths[0])."""
        pyramid = Pyramid.build(keys, len(self.encode), features.device)
        x = self.encode[0](self.stem(features, pyramid.same[0]), pyramid.same[0])
        skips = []
        for level, down in enumerate(self.down):
            skips.append(x)
            x = self.encode[level + 1](down(x, pyramid.down[level]), pyramid.same[level + 1])
        for level in reversed(range(len(self.up))):
            x = self.decode[level](self.up[level](x, pyramid.up[level], skips.pop()), pyramid.same[level])
        return x
