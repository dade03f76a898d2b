"""Airplanes, rifles and telephones, for the six-class set. Only proportions matter, as it scales them to size."""

import math
from itertools import pairwise

import numpy as np

from evobj.simulate.dice import Dice
from evobj.simulate.parts import SIDES, Parts, Vector


def _wing(p: Parts, root: Vector, tip: Vector, chord: float, taper: float, upright: bool = False) -> None:
    """A thin aerofoil between the middles of two chords that run along Y."""
    section = np.array([(0, -0.5, 0), (0, -0.2, 0.05), (0, 0.5, 0), (0, -0.2, -0.03)]) * chord
    section = section[:, ::-1] if upright else section
    p.skin(np.array([section + root, section * taper + tip]))


def airplane(p: Parts, d: Dice) -> None:
    """An airliner, a swept-wing fighter or a propeller plane, with its nose at -Y."""
    style = d.pick({"airliner": 5, "fighter": 3, "propeller": 2})
    radius, half_span, chord, sweep, taper = {
        "airliner": (d(0.035, 0.06), d(0.38, 0.52), d(0.15, 0.22), d(0.1, 0.22), d(0.2, 0.35)),
        "fighter": (d(0.04, 0.065), d(0.25, 0.38), d(0.3, 0.5), d(0.12, 0.22), d(0.08, 0.3)),
        "propeller": (d(0.055, 0.085), d(0.52, 0.72), d(0.17, 0.24), d(0, 0.03), d(0.55, 1)),
    }[style]
    stations = ((-0.5, 0.1), (-0.5 + d(0.04, 0.1), 0.7), (-0.3, 1), (d(0.05, 0.25), 1), (0.5, d(0.15, 0.5)))
    for (start, first), (stop, last) in pairwise(stations):
        p.rod((0, start, 0), (0, stop, 0), radius * first, radius * last)
    y = d(-0.2, -0.12) if style == "propeller" else d(-0.06, 0.1)
    z, rise, tail, fin = radius * d.choice((-0.6, -0.6, 0, 0.9)), d(0, 0.04), d(0.3, 0.45) * half_span, d(0.12, 0.2)
    engines, tail_z = d.choice(((0.35,), (0.35,), (0.33, 0.62))) if style == "airliner" else (), fin * d.chance(0.2)
    for side in SIDES:
        _wing(p, (0, y, z), (side * half_span, y + sweep, z + rise), chord, taper)
        _wing(p, (0, 0.43, tail_z), (side * tail, 0.43 + sweep * 0.4, tail_z), 0.12, 0.45)
        for share in engines:
            x, front = side * half_span * share, y + sweep * share - 0.13
            p.rod((x, front, z - 0.025), (x, front + 0.1, z - 0.025), 0.024, 0.018)
    for x in (-radius, radius) if style == "fighter" and d.chance(0.5) else (0,):
        _wing(p, (x, 0.39, 0), (x * 1.6, 0.41 + sweep * 0.4, fin), 0.18, 0.45, upright=True)
    if style != "airliner":
        p.box((0, d(-0.27, -0.15), radius * 0.8), (radius * 1.3, d(0.16, 0.26), radius * 1.4), 1)
    if style == "propeller":
        angle, blade = d.angle(), d(0.11, 0.17)
        x, z = blade * math.cos(angle), blade * math.sin(angle)
        p.rod((-x, -0.49, -z), (x, -0.49, z), 0.01)


def rifle(p: Parts, d: Dice) -> None:
    """The outline of a long gun, upright, with its muzzle at -Y."""
    width, depth, front, rear = d(0.03, 0.055), d(0.045, 0.08), d(-0.3, -0.08), d(0.18, 0.28)
    p.rod((0, -0.5, 0), (0, front, 0), d(0.008, 0.016))
    p.box((0, (front + rear) / 2, -depth / 4), (width, rear - front, depth), d.maybe(0.5, 0.2, 0.4))
    drop, butt = d(0.01, 0.06), d(0.09, 0.15)
    p.slab((0, rear - 0.02, -depth / 4), (0, 0.49, -drop), width * 0.85, d(0.025, 0.08))
    p.block(0, 0.48, 0.03 - drop - butt, 0.03 - drop, width * 0.9, d(0.03, 0.12))
    if d.chance(0.75):
        p.slab((0, rear - 0.06, -depth / 2), (0, rear - d(0, 0.04), -depth - d(0.07, 0.11)), width * 0.8, 0.045)
    if d.chance(0.7):
        y = rear - d(0.16, 0.24)
        p.slab((0, y, -depth / 2), (0, y - d(0, 0.06), -depth - d(0.04, 0.17)), width * 0.65, d(0.05, 0.08))
    if d.chance(0.5):
        z = depth / 4 + 0.04
        p.rod((0, rear - d(0.2, 0.35), z), (0, rear - 0.03, z), d(0.018, 0.028), 0.018)
        p.block(0, rear - 0.12, 0, z, 0.015, 0.06)
    else:
        p.block(0, d(-0.48, -0.35), 0, d(0.03, 0.06), 0.01, 0.015)


def telephone(p: Parts, d: Dice) -> None:
    """An upright mobile phone, an open flip phone, or a desk phone."""
    style, width, thick = d.pick({"mobile": 7, "flip": 1.5, "desk": 1.5}), d(0.4, 0.58), d(0.05, 0.17)
    if style == "mobile":
        p.block(0, 0, 0, 1, width, thick, d.maybe(0.8, 0.1, 0.4))
        if d.chance(0.25):
            p.rod((width * 0.3, 0, 0.95), (width * 0.3, 0, d(1.1, 1.3)), 0.03)
    elif style == "flip":
        lean = d(0.2, 0.9)
        p.slab((0, -0.4, 0), (0, 0, 0.7), width, thick, 0.2)
        p.slab((0, 0, 0.68), (0, -0.8 * math.sin(lean - 0.4), 0.68 + 0.8 * math.cos(lean - 0.4)), width, thick, 0.2)
    else:
        top, y = d(0.25, 0.4), d(0.1, 0.25)
        p.block(0, 0.05, 0, top * 0.7, d(0.7, 0.9), d(0.65, 0.85), 0.2)
        p.slab((0, -0.4, 0.08), (0, 0.3, top - 0.05), 0.68, 0.14, 0.2)
        p.box((0, y, top + 0.13), (0.9, 0.14, 0.1), 0.5)
        for side in SIDES:
            p.box((side * 0.4, y, top + 0.05), (0.22, 0.22, 0.2), 0.7)
