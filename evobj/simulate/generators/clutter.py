"""Small and irregular things."""

import math

import numpy as np

from evobj.simulate.dice import Dice
from evobj.simulate.generators import seats
from evobj.simulate.parts import SIDES, Parts, rotation


def waste_bin(p: Parts, d: Dice) -> None:
    """A round or square bin, open or lidded."""
    height = d.log(0.26, 0.95)
    radius, narrow = d(0.08, 0.13) + height * d(0.1, 0.2), d(0.7, 1)
    square = d.chance(0.55)
    radius *= 1.3 if square else 1
    lid = [(radius * 0.6, height + d(0, 0.1))]
    inside = lid if d.chance(0.3) else [(radius * 0.92, height), (radius * narrow * 0.9, height * d(0.05, 0.7))]
    profile = [(radius * narrow, 0), (radius, height), *inside]
    p.lathe(profile, stretch=d(0.6, 1) if square else 1, sides=4 if square else 12)


def boxes(p: Parts, d: Dice) -> None:
    """One to three stacked cartons, the top one sometimes open."""
    z = 0.0
    for _ in range(d.choice((1, 1, 2, 3))):
        width, depth, height = d(0.25, 0.62), d(0.22, 0.5), d(0.14, 0.42)
        p.box((d(-0.06, 0.06), d(-0.06, 0.06), z + height / 2), (width, depth, height), yaw=d(-0.2, 0.2))
        z += height
    for i in SIDES if d.chance(0.25) else ():
        p.slab((0, i * depth / 2, z), (0, i * (depth / 2 + d(0, 0.15)), z + d(0.03, 0.18)), width, 0.01)


def backpack(p: Parts, d: Dice) -> None:
    """A slumped bag."""
    width, depth, height = d(0.28, 0.42), d(0.15, 0.28), d(0.28, 0.52)
    p.box((0, 0, 0), (width, depth, height), d(0.5, 0.8), pitch=d(0, 0.4) if d.chance(0.7) else 1.5, taper=d(0, 0.2))
    p.box((0, -depth * 0.45, -height * 0.1), (width * 0.75, depth * 0.6, height * 0.45), 0.6)
    p.crumple(d, 0.015)


def suitcase(p: Parts, d: Dice) -> None:
    """An upright case, sometimes with its handle out."""
    width, depth, height = d(0.34, 0.52), d(0.2, 0.32), d(0.48, 0.76)
    p.block(0, 0, 0, height, width, depth, d(0.15, 0.35))
    if d.chance(0.4):
        y, z = depth * 0.4, height + d(0.1, 0.4)
        p.tube([(-0.08, y, height), (-0.08, y, z), (0.08, y, z), (0.08, y, height)], 0.015)


def pillow(p: Parts, d: Dice) -> None:
    """A cushion, flat or leaning."""
    p.box((0, 0, 0), (d(0.28, 0.48), d(0.1, 0.2), d(0.25, 0.45)), 0.6, pitch=d(0.2, 0.5) if d.chance(0.6) else 1.57)


def pile(p: Parts, d: Dice) -> None:
    """A heap of clothes or sacks."""
    spread = d(0.08, 0.28)
    for _ in range(d.randint(2, 5)):
        size = np.array([d(1.2, 2.6), d(1, 2), d(0.6, 1.8)]) * spread
        at = (d(-spread, spread), d(-spread, spread), size[2] * d(0.4, 0.7))
        p.box(at, size.tolist(), d(0.6, 1), yaw=d.angle(), pitch=d(-0.5, 0.5))
    p.crumple(d, spread * d(0.05, 0.2))


def coats(p: Parts, d: Dice) -> None:
    """Clothes or towels that hang in a row above a pair of shoes."""
    top, x = d(0.9, 1.8), 0.0
    for _ in range(d.randint(1, 4)):
        width = d(0.2, 0.5)
        p.block(x, 0, max(top - d(0.5, 1.2), 0), top, width, d(0.1, 0.35), 0.6)
        x += width * 0.7
    p.crumple(d, 0.025)
    for i in SIDES:
        p.block(i * 0.06, 0, 0, 0.1, 0.1, 0.27, 0.5)


def jumble(p: Parts, d: Dice) -> None:
    """Stored things heaped to uneven heights, as in the corner of a lived-in room."""
    width, depth, height = d(0.2, 0.6), d(0.05, 0.25), d(0.3, 1.0)
    for _ in range(d.randint(4, 10)):
        x, y, top = d(-width, width), d(-depth, depth), height * d(0.25, 1)
        size = (d(0.12, 0.5), d.log(0.04, 0.4), top * d(0.4, 1))
        at = (x, y, top - size[2] / 2)
        p.box(at, size, d.maybe(0.55, 0.3, 0.8), yaw=d.gauss(0, 0.6), pitch=d.maybe(0.4, -0.3, 0.5))
    p.crumple(d, d(0.003, 0.025))


def plant(p: Parts, d: Dice) -> None:
    """A pot with leaves."""
    radius, pot, height, spread = d(0.1, 0.22), d(0.18, 0.5), d(0.3, 1.1), d(0.15, 0.4)
    p.lathe([(radius * 0.7, 0), (radius, pot)], sides=10)
    p.rod((0, 0, pot), (0, 0, pot + height * 0.8), 0.018)
    for _ in range(d.randint(12, 35)):
        at = (d(-spread, spread), d(-spread, spread), pot + height * d(0.2, 1))
        p.box(at, (d(0.06, 0.16), 0.005, d(0.12, 0.35)), yaw=d.angle(), pitch=d(0.3, 1.8))


def _lamp(p: Parts, d: Dice, height: float, shade: float) -> None:
    seats.disc_base(p, d, height - 0.1, shade * 0.75)
    p.lathe([(shade, height - d(0.15, 0.28)), (shade * d(0.5, 1.1), height)], sides=10)


def floor_lamp(p: Parts, d: Dice) -> None:
    """A standard lamp."""
    _lamp(p, d, d(1.2, 1.8), d(0.14, 0.24))


def table_lamp(p: Parts, d: Dice) -> None:
    """A small lamp."""
    _lamp(p, d, d(0.35, 0.7), d(0.09, 0.19))


def cleaner(p: Parts, d: Dice) -> None:
    """A vacuum cleaner, a mop bucket, or a guitar on its stand."""
    width, depth, height, lean = d(0.25, 0.45), d(0.12, 0.42), d(0.25, 0.6), d(0, 0.3)
    p.block(0, -0.05, 0, d(0.05, 0.3), width, d(0.25, 0.45), 0.3)
    p.slab((0, 0, 0.05), (0, lean * height, height + 0.1), width * d(0.5, 1), depth, d(0.3, 0.8))
    p.rod((0, lean * height, height), (0, lean * 1.1, d(0.95, 1.3)), d(0.015, 0.035))


def fan(p: Parts, d: Dice) -> None:
    """A pedestal fan."""
    height = d(0.45, 1.2)
    seats.disc_base(p, d, height, d(0.15, 0.23))
    p.rod((0, -0.14, height), (0, -0.03, height), d(0.17, 0.24))
    p.rod((0, -0.03, height), (0, 0.12, height), 0.07)


def monitor(p: Parts, d: Dice) -> None:
    """A screen on a stand."""
    width, bottom = d.log(0.38, 0.95), d(0.06, 0.18)
    p.slab((0, -0.03, bottom), (0, d(-0.03, 0.04), bottom + width * d(0.56, 0.75)), width, d(0.025, 0.07))
    p.block(0, 0.03, 0, bottom + 0.15, 0.07, 0.04)
    p.block(0, 0, 0, 0.02, 0.24, 0.19)


def laptop(p: Parts, d: Dice) -> None:
    """An open laptop, or a keyboard."""
    width = d(0.3, 0.45)
    p.block(0, 0, 0, 0.025, width, 0.23 if width < 0.38 else 0.15)
    if width < 0.38:
        p.slab((0, 0.11, 0.02), (0, d(0.13, 0.22), 0.23), width, 0.012)


def printer(p: Parts, d: Dice) -> None:
    """A printer, microwave oven or computer case."""
    width, depth, height = d(0.18, 0.52), d(0.3, 0.46), d(0.18, 0.45)
    p.block(0, 0, 0, height, width, depth, d.maybe(0.5, 0.1, 0.2))
    if width > 0.35 and d.chance(0.5):
        p.slab((0, depth * 0.4, height), (0, depth * 0.6, height + 0.14), width * 0.6, 0.015)


def trinket(p: Parts, d: Dice) -> None:
    """A bottle, a bowl or a stack of papers."""
    if d.chance(0.5):
        p.block(0, 0, 0, d.log(0.02, 0.25), d(0.12, 0.35), d(0.12, 0.3))
    else:
        radius, height = d.log(0.035, 0.13), d(0.08, 0.3)
        p.lathe([(radius * d(0.6, 1), 0), (radius, height * 0.6), (radius * d(0.3, 1.2), height)], sides=8)


def cart(p: Parts, d: Dice) -> None:
    """A trolley or rack of trays."""
    width, depth, height, levels = d(0.4, 0.9), d(0.35, 0.55), d(0.6, 1.1), d.randint(2, 4)
    seats.four_legs(p, d, width, depth, height, d(0.014, 0.025))
    for level in range(levels):
        z = 0.12 + level * (height - 0.12) / (levels - 1)
        p.block(0, 0, z - d(0.02, 0.08), z, width, depth)


def ladder(p: Parts, d: Dice) -> None:
    """A stepladder, easel or drying rack."""
    x, y, height = d(0.2, 0.33), d(0.22, 0.4), d(0.9, 1.7)
    for i in SIDES:
        p.tube([(i * x, -y, 0), (i * x * 0.8, 0, height), (i * x, y, 0)], 0.022)
    if d.chance(0.4):
        p.slab((0, -y * 0.55, height * 0.5), (0, -0.02, height), 2.4 * x, 0.025)
        return
    for z in np.arange(0.25, height, 0.26).tolist():
        p.block(0, -y * (1 - z / height), z - 0.03, z, 1.8 * x, 0.08)


def bicycle(p: Parts, d: Dice) -> None:
    """A bicycle, side on."""
    r, half = d(0.3, 0.35), d(0.5, 0.56)
    for i in SIDES:
        angles = np.linspace(0, math.tau, 13).tolist()
        p.tube([(i * half + r * math.cos(a), 0, r + r * math.sin(a)) for a in angles], 0.026)
    crank, saddle, head = (-0.1, 0, 0.28), (-0.25, 0, d(0.8, 0.95)), (0.38, 0, d(0.85, 1))
    p.tube([saddle, (-half, 0, r), crank, saddle, head, crank], 0.024)
    p.rod(head, (half, 0, r), 0.024)
    p.rod((0.38, -0.28, head[2] + 0.05), (0.38, 0.28, head[2] + 0.05), 0.02)
    p.box(saddle, (0.27, 0.15, 0.07), 0.8)


def person(p: Parts, d: Dice) -> None:
    """A standing figure, or coats on a stand."""
    height = d(1.5, 1.85)
    for i in SIDES:
        p.rod((i * 0.1, 0, height * 0.52), (i * d(0.08, 0.2), d(-0.1, 0.1), 0), 0.09, 0.055)
        p.rod((i * 0.21, 0, height * 0.8), (i * d(0.22, 0.3), d(-0.25, 0.05), height * 0.48), 0.05)
    p.block(0, 0, height * 0.45, height * 0.86, d(0.36, 0.48), d(0.22, 0.32), 0.6)
    p.block(0, 0, height * 0.85, height, 0.17, 0.2, 1)


def assembly(p: Parts, d: Dice) -> None:
    """A few random primitives, standing in for everything that has no generator."""
    reach, height = d(0.12, 0.35), d(0.3, 1.2)
    if d.chance(0.25):
        seats.light_base(p, d, 2 * reach, 2 * reach, height * 0.6)
    for _ in range(d.randint(2, 6)):
        piece, size = Parts(), (d.log(0.08, 0.6), d.log(0.03, 0.5), d.log(0.08, 0.7))
        if d.chance(0.65):
            piece.box((0, 0, 0), size, d.maybe(0.5, 0.2, 1))
        else:
            piece.rod((0, 0, -size[2]), (0, 0, size[2]), size[1] * 0.4, size[0] * 0.3)
        turn = rotation(d.maybe(0.6, 0, math.tau), d.maybe(0.4, 0, math.pi))
        p.add(piece.mesh().moved(turn, (d(-reach, reach), d(-reach, reach), d(0, height))))
