"""The whole of SPAIR3D. Scenes are packed as in `layers`: in object sizes, Z up, with the support at zero."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from evobj.models.layers import take
from evobj.models.spair3d.attention import Glimpses, masked_shapes, take_glimpses
from evobj.models.spair3d.foreground import RAISED
from evobj.models.spair3d.glimpse import SEED_SPREAD, GlimpseEncoder, PointGraphDecoder
from evobj.models.spair3d.grid import Proposals, VoxelGridEncoder
from evobj.models.spair3d.heads import MaskDecoder, Presence
from evobj.models.spair3d.latents import Gaussian
from evobj.settings import Spair3dSettings

_GLIMPSE_RADIUS = 1.25  # one unit of a glimpse's own frame
_EXTRAS = 6
_SHAPE_POINTS = 64


class Parse(NamedTuple):
    """What the encoders make of a batch of scenes: G glimpses with E memberships.

    Attributes:
        proposals: The cells' boxes.
        glimpses: The boxes that were looked at, and their points.
        centre: (G, 3).
        apothem: (G, 3).
        what: The posterior of z_what.
        pose: (G, 4, 3) the frame that z_what describes each object in: three axes as rows, then the origin.
        mask: The posterior of z_mask.
        mask_logit: (E,) that of pi.
        presence_logit: (G,) that of z_pres.
    """

    proposals: Proposals
    glimpses: Glimpses
    centre: Tensor
    apothem: Tensor
    what: Gaussian
    pose: Tensor
    mask: Gaussian
    mask_logit: Tensor
    presence_logit: Tensor


class Spair3d(nn.Module):
    """Splits scenes into objects and layout. Latents are sampled in training mode, and are their means otherwise."""

    def __init__(self, sizes: Spair3dSettings) -> None:
        super().__init__()
        self.sizes, latent, top = sizes, sizes.latent, sizes.encoder_widths[-1]
        self.grid = VoxelGridEncoder(sizes)
        self.encoder = GlimpseEncoder(sizes.encoder_widths, top, _EXTRAS)
        self.to_mask = nn.Linear(top, 2 * latent)
        self.shape_encoder = GlimpseEncoder((2 * sizes.encoder_widths[0], top), 2 * latent)
        self.decoder = PointGraphDecoder(latent, sizes.decoder_widths)
        self.mask_decoder = MaskDecoder(latent, sizes.encoder_widths, 3 + _EXTRAS)
        self.presence = Presence(top + 4, sizes.presence_graph)
        self.layout_encoder, self.layout_decoder = GlimpseEncoder((8, 32), 2 * latent), PointGraphDecoder(latent, (16,))

    def forward(self, position: Tensor, scene: Tensor) -> Parse:
        """Parse the points (N, 3) of scenes (N,) that `Foreground.near` names. Some must be raised."""
        raised = position[:, 2] > RAISED
        proposals = self.grid(position[raised], scene[raised])
        cell, glimpse, point = glimpses = take_glimpses(proposals, position, scene, self.sizes.boundary)
        centre, apothem = take(proposals.centre, cell), take(proposals.apothem, cell)
        offset, height = position[point] - centre.detach()[glimpse], position[point, 2:]
        boxed, local = offset / apothem.detach()[glimpse], offset / _GLIMPSE_RADIUS
        x = torch.cat([3 * local, boxed, boxed.abs().amax(1, keepdim=True), height, 3 * (20 * height).tanh() - 2], 1)
        feature, levels = self.encoder.pyramid(x, local, glimpse, len(cell))
        mask = Gaussian.of(self.to_mask(feature), self.training)
        summary = torch.cat([feature, apothem.detach(), proposals.confidence.detach()[cell, None]], 1)
        presence = self.presence(summary, centre.detach(), proposals.scene[cell])
        mask_logit = self.mask_decoder(mask.value, levels, x)
        shapes, pose = masked_shapes(position[point], mask_logit.detach().sigmoid(), glimpse, _SHAPE_POINTS)
        cloud = torch.arange(len(cell), device=cell.device).repeat_interleave(_SHAPE_POINTS)
        what = Gaussian.of(self.shape_encoder(shapes.flatten(0, 1), cloud, len(cell)), self.training)
        return Parse(proposals, glimpses, centre, apothem, what, pose, mask, mask_logit, presence)

    def draw(self, z_what: Tensor, pose: Tensor, counts: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """Reconstruct objects from latents (G, latent) in poses (G, 4, 3), as `counts` (G,) packed points each."""
        glimpse = torch.repeat_interleave(counts)
        seeds = SEED_SPREAD * torch.randn(len(glimpse), 3, generator=generator).to(pose)
        return (self.decoder(z_what, seeds, glimpse)[..., None] * pose[glimpse, :3]).sum(1) + pose[glimpse, 3]

    def draw_layout(self, sample: Tensor) -> tuple[Tensor, Gaussian]:
        """The global VAE: from points (B, M, 3) spread over each scene, its layout (B, M, 3) and that latent."""
        level = sample.new_tensor([1, 1, 0])
        middle = sample.mean(1, keepdim=True) * level
        scale = 2 * (sample - middle)[..., :2].std((1, 2), keepdim=True).clamp(min=0.1) * level + 1 - level
        scene = torch.arange(len(sample), device=sample.device).repeat_interleave(sample.shape[1])
        code = self.layout_encoder(((sample - middle) / scale).flatten(0, 1), scene, len(sample))
        latent = Gaussian.of(code, self.training)
        drawn = self.layout_decoder(latent.value, SEED_SPREAD * torch.randn_like(sample).flatten(0, 1), scene)
        return drawn.view_as(sample) * scale + middle, latent
