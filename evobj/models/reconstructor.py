"""The reconstructor: a glimpse VAE that has only ever seen whole objects of one category."""

import torch
from torch import Tensor, nn

from evobj.models.diffusion import LatentDiffusion
from evobj.models.layers import turns_about_z
from evobj.models.spair3d.glimpse import SEED_SPREAD, GlimpseEncoder, PointGraphDecoder
from evobj.models.spair3d.latents import Gaussian
from evobj.settings import Limits, ReconstructorSettings


class Reconstructor(nn.Module):
    """Redraws a whole shape as the nearest object that it knows."""

    seeds: Tensor

    def __init__(self, sizes: ReconstructorSettings, limits: Limits) -> None:
        super().__init__()
        self.sizes, self.scale = sizes, limits.max_radius
        self.encoder = GlimpseEncoder(sizes.encoder_widths, 2 * sizes.latent)
        self.decoder = PointGraphDecoder(sizes.latent, sizes.decoder_widths)
        self.register_buffer("seeds", SEED_SPREAD * torch.randn(sizes.points, 3))  # fixed, so that rewards repeat
        self.diffusion = LatentDiffusion(sizes.latent) if sizes.prior == "diffusion" else None

    def forward(self, shapes: Tensor) -> tuple[Tensor, Tensor]:
        """Redraw upright shapes (B, N, 3), in metres, as (B, points, 3) in their frame. Also returns KL terms (B,)."""
        centre, turn = self._pose(shapes)
        what = self._encode(shapes, centre, turn, sample=self.training)
        z_what = self.diffusion(what.mean) if self.diffusion and not self.training else what.value
        count, clouds = len(shapes), torch.arange(len(shapes), device=shapes.device)
        points = self.decoder(z_what, self.seeds.repeat(count, 1), clouds.repeat_interleave(len(self.seeds)))
        return points.unflatten(0, (count, -1)) @ turn.mT * self.scale + centre, what.divergence()

    def denoising_loss(self, whole: Tensor, candidates: Tensor) -> Tensor:
        """The diffusion prior's loss: the latents of whole shapes (B, N, 3), given damaged copies in the same frame."""
        assert self.diffusion
        with torch.no_grad():
            pose = self._pose(candidates)
            clean, condition = (self._encode(shapes, *pose).mean for shapes in (whole, candidates))
        return self.diffusion.loss(clean, condition)

    def _pose(self, shapes: Tensor) -> tuple[Tensor, Tensor]:
        centre = shapes.mean(1, keepdim=True)
        return centre, _heading((shapes - centre) / self.scale)

    def _encode(self, shapes: Tensor, centre: Tensor, turn: Tensor, sample: bool = False) -> Gaussian:
        """The posterior of z_what."""
        cloud = torch.arange(len(shapes), device=shapes.device).repeat_interleave(shapes.shape[1])
        code = self.encoder(((shapes - centre) / self.scale @ turn).flatten(0, 1), cloud, len(shapes))
        return Gaussian.of(code, sample, least=-4.0)


def _heading(shapes: Tensor) -> Tensor:
    """Turns (B, 3, 3) about Z that spare the VAE from learning every heading of centred shapes (B, N, 3).

    X goes where the shape leans (a chair's back), or along its length if it does not lean.
    """
    moments = shapes.mT @ shapes
    (xx, xy, xz), (_, yy, yz), (_, _, zz) = (row.unbind(1) for row in moments.unbind(1))
    leans = xz.square() + yz.square() > 0.005 * (xx + yy) * zz
    return turns_about_z(torch.where(leans, torch.atan2(yz, xz), 0.5 * torch.atan2(2 * xy, xx - yy)))
