"""Large furniture and fittings, many of them built from the same parts as chairs."""

import math

import numpy as np

from evobj.simulate.dice import Dice
from evobj.simulate.generators import chairs, seats
from evobj.simulate.generators.seats import Seat
from evobj.simulate.parts import SIDES, Parts, rotation


def _couch(p: Parts, d: Dice, width: float) -> Seat:
    seat = Seat(width, d(0.5, 0.68), d(0.39, 0.49), d(0.68, 1.0), d(0.03, 0.3))
    places = max(2, round(width / d(0.55, 0.8))) if d.chance(0.75) else 1
    seats.upholstery(p, d, seat, places, d.maybe(0.85, 0.08, 0.26), d(0, 1))
    for _ in range(d.choice((0, 0, 1, 2, 3))):
        at = (d(-0.45, 0.45) * width, d(-0.05, 0.08), seat.height + 0.17)
        p.box(at, (d(0.35, 0.5), 0.15, d(0.32, 0.45)), 0.6, yaw=d(-0.7, 0.7), pitch=d(0.2, 0.7))
    return seat


def sofa(p: Parts, d: Dice) -> None:
    """A loveseat or a three-seater."""
    width = d(1.08, 1.4) if d.chance(0.45) else d(1.4, 2.1)
    if d.chance(0.18):
        chairs.framed_seat(p, d, width + 0.05, round(width / 0.6))
    else:
        _couch(p, d, width)


def corner_sofa(p: Parts, d: Dice) -> None:
    """A sofa with a chaise or a second wing."""
    seat, side, length = _couch(p, d, d(1.6, 2.3)), d.sign(), d(0.6, 1.3)
    x, y = side * (seat.width / 2 - 0.28), -(seat.depth + length) / 2 - 0.05
    if d.chance(0.4):
        p.block(x, y + 0.05, 0.04, seat.height, 0.75, length, 0.2)
    else:
        wing = Parts()
        seats.upholstery(wing, d, Seat(length, seat.depth, seat.height, seat.top, seat.lean), 2, 0, d(0, 1))
        p.add(wing.mesh().moved(rotation(-side * math.pi / 2), (x + side * 0.1, y, 0)))


def ottoman(p: Parts, d: Dice) -> None:
    """A pouffe or padded footstool."""
    width, height, clear = d(0.38, 0.9), d(0.33, 0.48), d.maybe(0.5, 0.04, 0.22)
    depth = width * d(0.65, 1)
    if d.chance(0.3):
        p.lathe([(width * 0.45, 0), (width / 2, 0.08), (width / 2, height - 0.05), (width * 0.4, height)])
        return
    p.block(0, 0, clear, height, width, depth, d(0.15, 0.5))
    if clear:
        seats.four_legs(p, d, width * 0.85, depth * 0.85, clear + 0.03, 0.025)


def bench(p: Parts, d: Dice) -> None:
    """A long seat, mostly without a back."""
    seat, thick = Seat(d(1.0, 2.0), d(0.32, 0.55), d(0.4, 0.5), d(0.75, 0.9), d(0, 0.2)), d(0.03, 0.14)
    p.block(0, 0, seat.height - thick, seat.height, seat.width, seat.depth, d.maybe(0.5, 0.1, 0.3))
    seats.four_legs(p, d, seat.width * 0.92, seat.depth, seat.height - thick, d(0.018, 0.04))
    if seat.width > 1.2 and d.chance(0.35):
        seats.back_posts(p, seat, 0.025, seat.top)
        p.slab(seat.rear(seat.height + d(0, 0.2)), seat.rear(seat.top), seat.width, thick * 0.7)


def stool(p: Parts, d: Dice) -> None:
    """A low or bar-height seat with no back."""
    width, height, thick = d(0.28, 0.42), d(0.3, 0.8), d(0.025, 0.1)
    if d.chance(0.6):
        p.lathe([(width / 2, height - thick), (width / 2, height - 0.01), (width * 0.42, height)])
    else:
        p.block(0, 0, height - thick, height, width, width * d(0.7, 1), d.maybe(0.5, 0.2, 0.4))
    seats.light_base(p, d, width * 0.8, width * 0.8, height - thick)


def toilet(p: Parts, d: Dice) -> None:
    """A toilet with a tank or a flush pipe, its lid up or down."""
    r, h, long = d(0.175, 0.2), d(0.38, 0.46), d(1.2, 1.42)
    hung, shut = d.chance(0.2), d.chance(0.45)
    foot = [(r * 0.3, 0.12)] if hung else [(r * 0.62, 0), (r * 0.55, 0.15)]
    inside = [(r * 0.8, h + 0.025)] if shut else [(r * 0.68, h), (r * 0.55, h - 0.12), (r * 0.2, h - 0.2)]
    p.lathe([*foot, (r * 0.92, h - 0.1), (r, h - 0.03), (r, h), *inside], stretch=long)
    rear = r * long
    p.block(0, rear, 0.15 * hung, h - 0.01, d(0.2, 0.3), 0.36, 0.3)
    if hung or d.chance(0.1):
        p.tube([(0, rear + 0.08, h), (0, rear + 0.08, h + 0.35), (0, rear + 0.18, h + 0.35)], 0.03)
    else:
        width, top = d(0.36, 0.52), d(0.7, 0.84)
        p.box((0, rear + 0.11, (h + top) / 2), (width, d(0.17, 0.22), top - h), d(0.1, 0.3), taper=-0.05)
        p.block(0, rear + 0.11, top - 0.02, top + 0.02, width + 0.03, 0.23, 0.2)
    if not shut and not hung and d.chance(0.7):
        p.slab((0, rear - 0.05, h), (0, rear - 0.01, h + 0.43), 2 * r, 0.03, 0.7)


def _basin(p: Parts, x: float, z: float, radius: float) -> None:
    p.lathe(
        [(radius * 0.4, z - 0.18), (radius, z - 0.04), (radius, z), (radius * 0.85, z), (0.05, z - 0.13)], x, 0, 0.8
    )
    p.tube([(x, radius * 0.7, z), (x, radius * 0.7, z + 0.15), (x, radius * 0.2, z + 0.13)], 0.018)


def sink(p: Parts, d: Dice) -> None:
    """A basin on a pedestal or a vanity unit."""
    z, radius = d(0.78, 0.9), d(0.22, 0.33)
    _basin(p, 0, z, radius)
    if d.chance(0.5):
        p.rod((0, 0.08, 0), (0, 0.08, z - 0.15), d(0.03, 0.1))
    else:
        p.block(0, 0, 0, z - d(0.05, 0.13), d(0.6, 1.3), radius * 1.8)


def fixture(p: Parts, d: Dice) -> None:
    """A urinal, drinking fountain or dispenser, to be hung on a wall."""
    radius, height = d(0.15, 0.25), d(0.3, 0.75)
    p.block(0, radius * 0.7, 0, height, radius * 2, d(0.08, 0.2), d(0.1, 0.6))
    if d.chance(0.75):
        _basin(p, 0, d(0.18, 0.3), radius)
    else:
        p.block(0, 0, 0, height * d(0.4, 1), radius * 2, radius * 1.8, d(0.1, 0.4))


def bathtub(p: Parts, d: Dice) -> None:
    """An open tub."""
    width, depth, height, rim = d(1.4, 1.75), d(0.68, 0.82), d(0.38, 0.6), d(0.06, 0.12)
    p.block(0, 0, 0, 0.1, width, depth)
    for i in SIDES:
        p.block(0, i * (depth - rim) / 2, 0, height, width, rim, 0.1)
        p.block(i * (width / 2 - rim), 0, 0, height, 2 * rim, depth, 0.1)


def bed(p: Parts, d: Dice) -> None:
    """A bed with pillows and rumpled covers."""
    width, length, h, clear = d(0.9, 1.7), d(1.9, 2.1), d(0.42, 0.75), d.maybe(0.6, 0.1, 0.3)
    p.block(0, 0, clear, h, width, length, d(0.1, 0.25))
    seats.four_legs(p, d, width, length, clear + 0.05, 0.035)
    for end, probability, tall in ((1, 0.75, 0.6), (-1, 0.3, 0.25)):
        if d.chance(probability):
            p.block(0, end * length / 2, d(0, 0.4), h + d(0.3, 1) * tall, width + 0.04, 0.05)
    for _ in range(d.randint(1, 3)):
        at = (d(-0.5, 0.5) * (width - 0.55), length / 2 - d(0.2, 0.35), h + 0.08)
        p.box(at, (d(0.5, 0.7), 0.42, 0.17), 0.6, yaw=d(-0.3, 0.3), pitch=-d.maybe(0.5, 0, 1))
    for _ in range(d.randint(0, 3)):
        p.box((d(-0.2, 0.2), d(-0.5, 0.3), h), (width * d(0.4, 0.8), d(0.4, 0.9), d(0.1, 0.3)), 0.9, yaw=d(-1, 1))
    p.crumple(d, d(0, 0.015))


def _carcass(p: Parts, d: Dice, width: float, depth: float, height: float) -> None:
    clear, lip = d.maybe(0.3, 0.05, 0.2), d(0, 0.04)
    p.block(0, 0, clear, height - 0.02, width, depth)
    p.block(0, 0, height - 0.03, height, width + lip, depth + lip)
    if clear:
        seats.four_legs(p, d, width, depth, clear, 0.025)
    if d.chance(0.12):
        z = d(0.25, 0.7) * height
        p.block(0, -depth / 2, z, z + 0.15, width * 0.9, d(0.15, 0.55))


def cabinet(p: Parts, d: Dice) -> None:
    """A sideboard, filing cabinet or wardrobe."""
    _carcass(p, d, d(0.4, 1.6), d(0.35, 0.65), d(0.65, 1.4) if d.chance(0.65) else d(1.4, 2.1))


def nightstand(p: Parts, d: Dice) -> None:
    """A bedside cabinet or drawer pedestal."""
    _carcass(p, d, d(0.36, 0.6), d(0.35, 0.58), d(0.45, 0.7))


def shelf(p: Parts, d: Dice) -> None:
    """Open shelves, partly filled with books."""
    width, depth, height = d(0.5, 1.5), d(0.25, 0.45), d(0.7, 2.1)
    for i in SIDES:
        p.block(i * width / 2, 0, 0, height, 0.025, depth)
    if d.chance(0.7):
        p.block(0, depth / 2, 0, height, width, 0.015)
    levels, full = max(2, round(height / d(0.3, 0.45))), d(0.2, 1)
    for level in range(levels + 1):
        z, x = 0.04 + level * (height - 0.04) / levels, -width / 2
        p.block(0, 0, z - 0.025, z, width, depth)
        while level < levels and x < width / 2 - 0.1:
            span = min(d(0.1, 0.45), width / 2 - x)
            if d.chance(full):
                p.block(x + span / 2, 0.02, z, z + d(0.3, 0.85) * height / levels, span, depth * d(0.55, 0.9))
            x += span


def counter(p: Parts, d: Dice) -> None:
    """A kitchen counter, often with cupboards above."""
    width, depth, height = d(1.0, 2.6), d(0.55, 0.68), d(0.86, 0.95)
    p.block(0, 0.04, 0, 0.1, width, depth - 0.1)
    p.block(0, 0.01, 0.1, height, width, depth - 0.03)
    p.block(0, 0, height - 0.04, height, width + 0.02, depth)
    p.block(0, depth / 2 - 0.01, height, height + 0.1, width, 0.02)
    if d.chance(0.5):
        p.block(0, depth / 2 - 0.17, d(1.35, 1.5), 2.1, width, 0.34)


def appliance(p: Parts, d: Dice) -> None:
    """A fridge, cooker, washer or copier."""
    width, depth, height = d(0.48, 0.8), d(0.5, 0.75), d(0.6, 1.1) if d.chance(0.7) else d(1.4, 1.85)
    p.block(0, 0, 0.02, height, width, depth, d.maybe(0.5, 0.05, 0.15))
    if height < 1.2 and d.chance(0.7):
        share = d(0.15, 0.9)
        p.block(0, depth * (1 - share) / 2, height, height + d(0.1, 0.25), width, depth * share)
    if height < 1.2 and d.chance(0.3):
        p.block(width * 0.65, 0, height * 0.7, height * 0.7 + 0.04, 0.3, depth * 0.6)


def radiator(p: Parts, d: Dice) -> None:
    """A ribbed or boxed heater."""
    width, height, depth = d(0.5, 1.5), d(0.5, 0.85), d(0.08, 0.25)
    ribs = int(width / 0.09) if d.chance(0.5) else 1
    for k in range(ribs):
        p.block(width * k / ribs, 0, 0.1, height, width if ribs == 1 else 0.055, depth)
    p.rod((0, 0, 0), (0, 0, 0.15), 0.02)


def stairs(p: Parts, d: Dice) -> None:
    """A few steps with a handrail."""
    width, rise, run, count = d(0.7, 1.3), d(0.16, 0.2), d(0.25, 0.3), d.randint(2, 7)
    for k in range(count):
        p.block(0, k * run, 0, (k + 1) * rise, width, run)
    if d.chance(0.6):
        x, y, z = width / 2, (count - 1) * run, count * rise
        p.tube([(x, 0, 0), (x, 0, 1.05), (x, y, z + 0.9), (x, y, z)], 0.025)


def door(p: Parts, d: Dice) -> None:
    """A door leaf standing open."""
    p.box((0, 0, 1.02), (d(0.75, 0.95), 0.045, 2.04), yaw=d(0.3, 2.8))


def column(p: Parts, d: Dice) -> None:
    """A round or square pillar."""
    if d.chance(0.3):
        p.rod((0, 0, 0), (0, 0, 2.4), d(0.1, 0.3))
    else:
        p.block(0, 0, 0, 2.4, d(0.25, 0.9), d(0.15, 0.6))


def partition(p: Parts, d: Dice) -> None:
    """A cubicle screen, or a board on feet."""
    width, bottom = d(0.7, 1.7), d.maybe(0.5, 0.1, 0.9)
    p.block(0, 0, bottom, d(1.15, 1.9), width, 0.05)
    for i in SIDES if bottom else ():
        p.rod((i * width / 2, 0, 0), (i * width / 2, 0, bottom), 0.025)
        p.rod((i * width / 2, -0.25, 0.03), (i * width / 2, 0.25, 0.03), 0.025)


def curtain(p: Parts, d: Dice) -> None:
    """A pleated sheet."""
    folds, pitch, depth = d.randint(8, 22), d(0.05, 0.1), d(0.03, 0.08)
    line = np.array([(k * pitch, depth * (-1) ** k * d(0.3, 1), 0) for k in range(folds)])
    loop = np.vstack([line, np.add(line[::-1], (0, 0.01, 0))])
    p.skin(np.array([loop, np.add(loop, (0, 0, d(1.9, 2.3)))]))
