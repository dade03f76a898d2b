"""SPAIR3D's examples and losses: the warm start's, and the paper's evidence lower bound."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import logsigmoid
from torch_geometric.utils import scatter

from evobj.errors import UserError
from evobj.models.batch import BACKGROUND, UNKNOWN
from evobj.models.layers import take
from evobj.models.spair3d.attention import boundary_weight
from evobj.models.spair3d.foreground import RAISED
from evobj.models.spair3d.latents import presence_divergence, relaxed_presence
from evobj.models.spair3d.mixture import TINY, Annealed, chamfer_mixture_loss, mixing_weights
from evobj.models.spair3d.scene import Parse, Spair3d
from evobj.pretrain.clusters import Clustered, Example, push_together
from evobj.pretrain.stream import Stream
from evobj.pretrain.trainer import Losses, device_of
from evobj.settings import Spair3dSchedule

_MARGIN = 0.1  # object sizes between a cluster and the box that it teaches
_MOST_TRIES = 2000
_NEVER = -1e4  # the logarithm of a weight of zero


def draw_examples(stream: Stream[Clustered], count: int, warm: bool, rng: np.random.Generator) -> list[Example]:
    """Groups of single clusters that are pushed together. After the warm start, every other example is as scanned."""

    def pick(single: bool, tries: int) -> tuple[Clustered, int] | None:
        for attempt in range(tries):
            scene = stream.draw(rng, attempt // 16)
            if fitting := [k for k, cluster in enumerate(scene.clusters) if cluster.single == single]:
                return scene, int(rng.choice(fitting))
        return None

    examples = []
    for number in range(count):
        if not warm and number % 2 and (picked := pick(False, 16)):
            examples.append(Example.of([picked[0].clusters[picked[1]]], picked[0], rng))
            continue
        group = [picked for _ in range(rng.choice([2, 2, 3, 3, 4])) if (picked := pick(True, _MOST_TRIES))]
        if not group:
            raise UserError(
                "no object stands apart on a floor or table in these scenes. Check --up, and [spair3d] object_size"
            )
        examples.append(Example.of(push_together([scene.clusters[k] for scene, k in group], rng), group[0][0], rng))
    return examples


def loss(net: Spair3d, examples: Sequence[Example], schedule: Spair3dSchedule, done: int) -> Losses:
    """The losses of the step after `done` steps.

    In the warm start the clusters teach boxes, masks and presence, and stand in for the mixing weights while the VAEs
    learn. After it, the network's own weights go into the Chamfer Mixture Loss, and take more and more of its gradient.
    """
    device, warm = device_of(net), done < schedule.warm_steps
    sizes = torch.tensor([len(example.points) for example in examples])
    position = torch.from_numpy(np.concatenate([example.points for example in examples])).to(device)
    scene = torch.repeat_interleave(sizes).to(device)
    owner = torch.from_numpy(np.concatenate([example.owner for example in examples])).to(device)
    owner = torch.where(owner < 0, owner, owner + scene * (owner.max() + 1))
    parse, now = net(position, scene), Annealed.at((done - schedule.warm_steps) / schedule.anneal_steps)
    taught, held = _cluster_losses(parse, position, owner)
    _, glimpse, point = parse.glimpses
    if warm:
        log_claim = torch.where(held, 0.0, _NEVER)
    else:
        offset = position[point] - take(parse.centre, glimpse)
        soft = boundary_weight(offset, take(parse.apothem, glimpse), net.sizes.boundary).clamp(min=TINY).log()
        present = take(relaxed_presence(parse.presence_logit, now.temperature), glimpse)
        log_claim = _damped(present + logsigmoid(parse.mask_logit) + soft, now.share)
    fit, layout_divergence = _chamfer_mixture(net, parse, examples, position, scene, log_claim, now.sigma, warm)
    divergence = _divergence(parse, now, schedule.presence_weight) + layout_divergence
    weight = 1.0 if warm else schedule.cluster_weight
    return {name: weight * value for name, value in taught.items()} | {
        "mixture": schedule.mixture_weight * fit / len(position),
        "divergence": schedule.mixture_weight * divergence / len(position),
    }


def _cluster_losses(parse: Parse, position: Tensor, owner: Tensor) -> tuple[Losses, Tensor]:
    """What the clusters teach, and (E,) whether a membership is in the best glimpse of its point's cluster."""
    cells, (_, glimpse, point), count = parse.proposals, parse.glimpses, int(owner.max().clamp(min=0)) + 1
    column, raised = owner - UNKNOWN, position[:, 2] > RAISED  # the columns are unknown, layout, and each cluster
    low, high = (scatter(position, column, 0, count + 2, reduce) for reduce in ("min", "max"))
    middle, half = (low + high) / 2, (high - low) / 2 + _MARGIN

    def tally(row: Tensor, columns: Tensor, rows: int, weight: Tensor) -> Tensor:
        return scatter(weight, row * (count + 2) + columns, dim_size=rows * (count + 2)).view(rows, -1)

    votes = tally(cells.of_point, column[raised], len(cells.scene), torch.ones_like(position[raised, 0]))
    target = votes.argmax(1)
    known = (target >= 2) / (target >= 2).sum().clamp(min=1)
    error = (cells.centre - middle[target]).norm(dim=1)
    quality = 1 / (1 + (error.detach() / 0.2).square())

    # A glimpse is taught the nearest cluster that it has points of, and none if it has unknown points.
    inside = tally(glimpse, column[point], len(parse.centre), position.new_ones(len(point))) > 0
    apart = torch.cdist(parse.centre.detach(), middle).where(inside, torch.inf)
    apart[:, 0], apart[:, 1] = torch.where(inside[:, 0], 0, torch.inf), torch.inf
    distance, subject = apart.min(1)
    wanted, sure = column[point] == subject[glimpse], subject >= 2
    weight = (sure[glimpse] | (owner[point] == BACKGROUND)) * torch.where(distance[glimpse] < 0.5, 1.0, 0.2)
    mask = cross_entropy(parse.mask_logit, wanted.float(), weight)

    with torch.no_grad():
        pi = parse.mask_logit.sigmoid()
        shared = scatter(pi * wanted, glimpse)
        overlap = shared / (scatter(pi, glimpse) + torch.bincount(column)[subject] - shared + 1)
        merit = overlap - 0.3 * distance.clamp(max=2) + 0.1 * parse.presence_logit.sigmoid()
        best = sure & (merit >= scatter(merit, subject, reduce="max")[subject])
    losses = {
        "where": 2 * (known * error).sum(),
        "apothem": (known * (cells.apothem - half[target]).norm(dim=1)).sum(),
        "confidence": cross_entropy(cells.confidence, quality, known, reduction="sum"),
        "mask": 8 * mask,
        "presence": cross_entropy(parse.presence_logit, best.float(), (~inside[:, 0]).float()),
    }
    return losses, wanted & best[glimpse]


def _chamfer_mixture(
    net: Spair3d,
    parse: Parse,
    examples: Sequence[Example],
    position: Tensor,
    scene: Tensor,
    log_claim: Tensor,
    sigma: float,
    warm: bool,
) -> tuple[Tensor, Tensor]:
    """Reconstruct objects and layouts. Returns the Chamfer Mixture Loss, and the layouts' KL divergence.

    A layout is drawn with few points. Level distances to them are shrunk to what as many as the scene has would give.
    """
    _, glimpse, point = parse.glimpses
    log_alpha, log_rest = mixing_weights(log_claim, point, len(position))
    if warm:  # however badly a glimpse draws its points at first, the layout takes none of them
        log_rest = torch.where(log_rest < -1, _NEVER, log_rest)
    owned = scatter(log_alpha.detach().exp(), glimpse)
    counts = (owned * (0.3 + 0.5 * torch.rand_like(owned))).long().clamp(min=8)
    drawn = net.draw(parse.what.value, parse.pose, counts)

    sample = torch.from_numpy(np.stack([example.sample for example in examples])).to(position)
    layout, latent = net.draw_layout(sample)
    shrink = position.new_tensor([[min(1, sample.shape[1] / e.count) ** 0.5] * 2 + [1] for e in examples])
    sample_scene = torch.arange(len(sample), device=scene.device).repeat_interleave(sample.shape[1])
    ground = sample.flatten(0, 1)[:, 2] <= RAISED
    home, order = torch.cat([scene, sample_scene[ground]]).sort(stable=True)
    layout_seen = torch.cat([position, sample.flatten(0, 1)[ground]])[order] * shrink[home]
    log_rest = take(torch.cat([log_rest, log_rest.new_zeros(int(ground.sum()))]), order)
    forward, backward = chamfer_mixture_loss(
        torch.cat([position[point], layout_seen]),
        torch.cat([glimpse, len(counts) + home]),
        torch.cat([point, order]),
        torch.cat([log_alpha, log_rest]),
        torch.cat([drawn, (layout * shrink[:, None]).flatten(0, 1)]),
        torch.cat([torch.repeat_interleave(counts), len(counts) + sample_scene]),
        sigma,
    )
    return forward + backward, latent.divergence().sum()


def _divergence(parse: Parse, now: Annealed, presence_weight: float) -> Tensor:
    """The paper's equation 2, summed over glimpses. Until the loss is annealed in, it acts on z_what alone."""
    cells, logit = parse.proposals, parse.presence_logit
    boxes = take(cells.where.divergence(0, 0.5) + cells.size.divergence(now.apothem_prior, 0.5), parse.glimpses.cell)
    rest = _damped(boxes + parse.mask.divergence(), now.share)
    rejection = presence_weight * presence_divergence(_damped(logit, now.share), now.presence_prior)
    return (rejection + _damped(logit, now.share).sigmoid() * (parse.what.divergence() + rest)).sum()


def _damped(values: Tensor, share: float) -> Tensor:
    """The same values, with `share` of their gradient."""
    return values.detach() + share * (values - values.detach())
