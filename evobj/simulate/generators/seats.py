"""The pieces that chairs, stools, benches and sofas share: supports, seats, backs and arms."""

import math
from dataclasses import dataclass

import numpy as np

from evobj.simulate.dice import Dice
from evobj.simulate.parts import CORNERS, SIDES, Parts


@dataclass(frozen=True)
class Seat:
    """The proportions of a seat centred on the Z axis, in metres.

    Attributes:
        width: Along X.
        depth: Along Y.
        height: Of the sitting surface.
        top: The height of the back's upper edge.
        lean: How far the back moves in +Y for each metre of rise.
    """

    width: float
    depth: float
    height: float
    top: float
    lean: float

    def rear(self, z: float, x: float = 0.0, forward: float = 0.0) -> tuple[float, float, float]:
        """Return a point on the plane of the back, or `forward` of it."""
        return x, self.depth / 2 + (z - self.height) * self.lean - forward, z


def four_legs(p: Parts, d: Dice, width: float, depth: float, height: float, radius: float, splay: float = 0) -> None:
    """Add legs under the corners of a rectangle, sometimes tapered or joined by stretchers."""
    x, y, foot = width / 2 - radius, depth / 2 - radius, radius * d(0.55, 1.1)
    for i, j in CORNERS:
        p.rod((i * x, j * y, height), (i * (x + splay * 0.6), j * (y + splay), 0), radius, foot)
    if height > 0.3 and d.chance(0.35 if width < 0.7 else 0.08):
        share = d(0.25, 0.55)
        x, y = x + splay * 0.6 * (1 - share), y + splay * (1 - share)
        ring = [(i * x, j * y, height * share) for i, j in CORNERS]
        for k in (1, 3) if d.chance(0.5) else range(4):
            p.rod(ring[k], ring[(k + 1) % 4], min(radius * 0.7, 0.02))


def star_base(p: Parts, d: Dice, height: float) -> None:
    """Add a swivel column on four or five spokes, mostly with casters."""
    reach, hub, spokes, turn = d(0.26, 0.35), d(0.09, 0.17), 5 if d.chance(0.85) else 4, d.angle()
    caster, radius = d.maybe(0.85, 0.05, 0.07), d(0.018, 0.042)
    p.rod((0, 0, hub - 0.04), (0, 0, height), d(0.024, 0.05))
    if d.chance(0.4):  # scanners fill the gaps between spokes
        p.lathe([(d(0.12, 0.22), d(0, 0.07)), (0.1, hub), (0.04, hub + d(0.02, 0.08))], sides=10)
    for k in range(spokes):
        x, y = reach * math.cos(turn + k * math.tau / spokes), reach * math.sin(turn + k * math.tau / spokes)
        p.rod((0, 0, hub), (x, y, caster + 0.015), radius, radius * 0.8)
        if caster:
            p.rod((x, y, 0), (x, y, caster), 0.027)


def disc_base(p: Parts, d: Dice, height: float, radius: float) -> None:
    """Add a column on a round foot."""
    column = d(0.025, 0.06)
    p.lathe([(radius, 0), (radius, 0.015), (column, d(0.03, 0.12)), (column, height)])


def runners(p: Parts, d: Dice, width: float, depth: float, height: float, cantilever: bool) -> None:
    """Add a bent-tube sled, or a cantilever frame with no rear legs."""
    radius, x, y = d(0.01, 0.02), width / 2, depth / 2
    for i in SIDES:
        path = [(i * x, y, height), (i * x, -y, height), (i * x, -y - 0.02, radius), (i * x, y + 0.05, radius)]
        p.tube(path if cantilever else [*path, path[0]], radius)
    p.rod((-x, y + 0.05, radius), (x, y + 0.05, radius), radius)


def light_base(p: Parts, d: Dice, width: float, depth: float, height: float) -> None:
    """Add any of the supports that a light seat can have."""
    style = d.pick({"legs": 5, "spider": 1.5, "sled": 1.5, "star": 1.2, "disc": 0.5})
    if style == "legs":
        four_legs(p, d, width, depth * 0.9, height, d(0.011, 0.024), d(0.01, 0.07))
    elif style == "spider":
        four_legs(p, d, width * 0.6, depth * 0.55, height, d(0.011, 0.022), d(0.1, 0.16))
    elif style == "sled":
        runners(p, d, width, depth, height, d.chance(0.3))
    elif style == "star":
        star_base(p, d, height)
    else:
        disc_base(p, d, height, d(0.2, 0.28))


def seat_pad(p: Parts, d: Dice, seat: Seat, thick: float) -> None:
    """Add a board, a round seat or a cushion."""
    if d.chance(0.1):
        r = seat.width * 0.53
        p.lathe([(r, seat.height - thick), (r, seat.height - thick * 0.3), (r * 0.85, seat.height)])
    else:
        soft = d(0.2, 0.55) if thick > 0.04 else d.maybe(0.5, 0.15, 0.4)
        front, back = (0, -seat.depth / 2, seat.height - thick / 2), (0, seat.depth / 2, seat.height - thick / 2)
        p.slab(front, (0, back[1], back[2] - d(0, 0.03)), seat.width, thick, soft, d(0, 0.015), d(0, 0.08))


def back_pad(p: Parts, d: Dice, seat: Seat, gap: float, thick: float) -> None:
    """Add a curved back that starts `gap` above the seat."""
    bend = d.maybe(0.85, 0.01, 0.07)
    ends = [seat.rear(z, forward=-bend * 0.7) for z in (seat.height + gap, seat.top)]
    p.slab(ends[0], ends[1], seat.width * d(0.88, 1.06), thick, d.maybe(0.8, 0.2, 0.7), bend, d(-0.08, 0.14))


def back_posts(p: Parts, seat: Seat, radius: float, top: float) -> None:
    """Add the two uprights that carry a back."""
    for i in SIDES:
        x = i * (seat.width / 2 - radius)
        p.rod(seat.rear(seat.height - 0.04, x), seat.rear(top, x), radius)


def open_arms(p: Parts, d: Dice, seat: Seat, style: str, radius: float) -> None:
    """Add armrests on a front "post", on a "leg" from the floor, on a "tee" or as a "loop"."""
    z = min(seat.height + d(0.17, 0.26), seat.top - 0.03)
    front, rear, drop = -seat.depth * d(0.2, 0.5), seat.rear(z)[1], d(-0.01, 0.04)
    width, thick, out = d(0.04, 0.09), d(0.02, 0.045), d(0.0, 0.06)
    padded = style == "tee" or d.chance(0.7)
    if style in ("tee", "loop"):
        front, rear = -seat.depth * d(0.15, 0.35), seat.depth * d(0.25, 0.45)
    low = seat.height - 0.06
    for i in SIDES:
        inner, x = i * seat.width / 2, i * (seat.width / 2 + out)
        if padded:
            p.slab((x, front - 0.02, z - drop), (x, rear, z), width, thick)
        else:
            p.rod((x, front, z - drop), (x, rear, z), radius)
        if style == "tee":
            p.tube([(inner * 0.5, 0.05, low - 0.03), (x, 0.05, low), (x, 0.04, z)], radius * 1.3)
        elif style == "loop":
            p.tube([(x, front, z - drop), (inner, front * 0.4, low), (inner, rear * 0.6, low), (x, rear, z)], radius)
        else:
            p.rod((x, front, z - drop), (x, front - 0.02, 0) if style == "leg" else (inner, front, low), radius)


def moulded_shell(p: Parts, d: Dice, seat: Seat, thick: float, cup: float) -> None:
    """Add a seat and back in one curved sheet, whose edges rise by `cup` where the two meet."""
    h, y, rise = seat.height, seat.depth / 2, seat.top - seat.height
    spine = np.array(
        [
            (0, -y, h - 0.025),
            (0, -y + 0.07, h),
            (0, y - 0.12, h - 0.02),
            (0, y - 0.02, h + 0.03),
            *(seat.rear(h + rise * share) for share in (0.35, 0.65, 0.9, 1)),
        ]
    )
    waist, shoulder, curve = d(0.7, 1.0) + cup, d(0.8, 1.0), d(0.02, 0.07)
    widths = np.array([0.85, 1, 1, waist, waist, shoulder, shoulder, shoulder * d(0.6, 0.95)]) * seat.width / 2
    lift = np.array([0, cup * 0.4 + 0.01, cup + 0.02, cup + 0.03, cup * 0.7 + curve, curve, curve, curve * 0.6])
    facing = np.array([0, 0, 0.1, 0.8, 1.35, 1.5, 1.5, 1.5])
    normal = np.stack([0 * facing, -np.sin(facing), np.cos(facing)], axis=1)
    across = np.array([-1, -0.6, 0, 0.6, 1, 1, 0.6, 0, -0.6, -1])
    offset = lift[:, None] * across**2 - thick * (np.arange(10) >= 5)
    rings = spine[:, None] + offset[..., None] * normal[:, None]
    rings[..., 0] = widths[:, None] * across
    p.skin(rings)


def wraparound(p: Parts, d: Dice, seat: Seat, bottom: float, thick: float) -> None:
    """Add a wall that runs from one arm round the back to the other."""
    angle = np.linspace(0, np.pi, 9)
    square, arm = d(0.45, 1.0), min(seat.top, seat.height + d(0.12, 0.32))
    outward = np.stack([np.cos(angle), np.sin(angle)], axis=1)
    plan = np.sign(outward) * np.abs(outward) ** square * (seat.width / 2, seat.depth / 2)
    top = arm + (seat.top - arm) * np.abs(np.sin(angle)) ** d(0.7, 2.5)
    front, nose = -seat.depth * d(0.3, 0.5), max(arm - d(0, 0.08), bottom + 0.03)
    plan = np.vstack([(plan[0, 0], front), plan, (plan[-1, 0], front)])
    outward, top = outward[[0, *range(9), 8]], np.r_[nose, top, nose]
    flare, tuck = d(0, 0.08), d(0, 0.06)
    out = np.array([0, flare, flare + thick * 0.3, flare + thick * 0.7, flare + thick, thick - tuck]) - thick * 0.3
    rings = np.empty((11, 6, 3))
    rings[..., :2] = plan[:, None] + outward[:, None] * out[:, None]
    rings[..., 2] = top[:, None] - np.array([0, 0.3, 0, 0, 0.3, 0]) * thick
    rings[:, [0, 5], 2] = bottom
    p.skin(rings)


def upholstery(p: Parts, d: Dice, seat: Seat, places: int, arm: float, plump: float) -> None:
    """Add the padded body of an armchair or sofa.

    Args:
        p: The mesh under construction.
        d: Decides the style.
        seat: The proportions between the arms.
        places: How many cushions wide it is.
        arm: The width of each arm; 0 for none.
        plump: 0 for a square design, 1 for an overstuffed one.
    """
    w, h, soft = seat.width, seat.height, 0.12 + 0.36 * plump
    clear, back, cushion = d(0.01, 0.06) if d.chance(0.6) else d(0.08, 0.24), d(0.1, 0.18) + 0.1 * plump, d(0.1, 0.17)
    depth = seat.depth + back
    if clear > 0.06:
        four_legs(p, d, w + 1.6 * arm, depth * 0.92, clear + 0.03, d(0.018, 0.035), d.maybe(0.3, 0, 0.04))
    p.block(0, 0, clear, h - cushion * 0.6, w + arm, depth - 0.04, soft * 0.4)
    shift = back / 2  # the seat lies this far in front of the body's centre
    loose = d.maybe(0.55, 0.1, 0.2)
    top = seat.top - (d(0, 0.12) if loose else 0)
    foot = (0, seat.depth / 2 - d(0, 0.06), clear)
    p.slab(foot, seat.rear(top), w + arm * d(0.6, 2), back, soft * (0.7 if places == 1 else 0.3), d.maybe(0.4, 0, 0.06))
    for place in range(places):
        x, span = (place + 0.5) * w / places - w / 2, w / places * 1.03
        p.box((x, -shift - 0.01, h - cushion / 2), (span, seat.depth + 0.03, cushion), soft, pitch=d(0, 0.08))
        if loose:
            ends = seat.rear(h - 0.03, x, shift + 0.05), seat.rear(seat.top, x, shift * d(0.3, 1))
            p.slab(*ends, span, loose, soft + 0.12)
    if not arm:
        return
    z, slope, setback = (
        min(h + d(0.1, 0.26 if d.chance(0.8) else 0.5), top),
        d.maybe(0.3, -0.03, 0.12),
        d.maybe(0.4, 0, 0.12),
    )
    roll = d.maybe(0.25 + 0.45 * plump, 0.55, 0.75) * arm
    for i in SIDES:
        x, front = i * (w + arm) / 2, -depth / 2 + setback
        centre = (x, setback / 2, (clear + z) / 2 + abs(slope) * 0.2)
        p.box(centre, (arm, depth - setback, z - clear), soft * 0.8, pitch=-slope, taper=-0.1 * plump)
        if roll:
            x += i * roll * 0.3
            p.slab((x, front - 0.02, z - roll * 0.6), (x, depth / 2 - 0.03, z - roll * 0.5), 2 * roll, 1.7 * roll, 0.6)
