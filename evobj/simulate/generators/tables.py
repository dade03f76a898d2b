"""Families of tables and desks. The long side lies along X, and a desk's user sits at -Y."""

from evobj.simulate.dice import Dice
from evobj.simulate.generators import seats
from evobj.simulate.parts import SIDES, Parts


def _rectangular(p: Parts, d: Dice, width: float, depth: float, height: float) -> None:
    under, inset = height - d(0.02, 0.06), d.maybe(0.7, 0.02, 0.2) * min(depth, 1)
    if d.chance(0.15):
        p.lathe([(width / 2, under), (width / 2, height)], stretch=depth / width, sides=20)
        inset = 0.3 * depth
    else:
        p.block(0, 0, under, height, width, depth)
    w, deep = width - inset * (1 + width / depth) * 0.8, depth - inset
    style = d.pick({"legs": 6, "trestle": 2, "panels": 1.2, "columns": 1, "frame": 1})
    if style == "legs":
        seats.four_legs(p, d, w, deep, under, d(0.018, 0.05), d.maybe(0.2, 0, 0.07))
        if d.chance(0.5):
            p.block(0, 0, under - d(0.04, 0.1), under, w - 0.02, deep - 0.02)
    elif style == "frame":
        for i in SIDES:
            x, y = i * w / 2, deep / 2
            p.tube([(x, -y, under), (x, -y, 0.02), (x, y, 0.02), (x, y, under)], 0.024)
    else:
        thick, share, bar = d(0.025, 0.08), d(0.6, 1), d(0.025, 0.05)
        for i in SIDES:
            x = i * (w / 2 - thick) * (0.65 if style == "columns" else 1)
            if style == "trestle":
                p.rod((x, 0, 0.03), (x, 0, under), bar)
                p.block(x, 0, 0, 0.05, 0.06, deep)
            elif style == "panels":
                p.block(x, 0, 0, under, thick, deep * share)
            else:
                p.block(x, 0, 0, under, min(thick * 5, w * 0.3), deep * share * 0.5)
    if height < 0.65 and d.chance(0.35):
        p.block(0, 0, 0.12, 0.145, w - 0.02, deep - 0.02)


def _round(p: Parts, d: Dice, radius: float, height: float) -> None:
    under = height - d(0.02, 0.05)
    p.lathe([(radius, under), (radius, height)], sides=20)
    style = d.pick({"disc": 4, "legs": 3, "cross": 2, "drum": 0.7})
    if style == "disc":
        seats.disc_base(p, d, under, radius * d(0.4, 0.65))
    elif style == "legs":
        seats.four_legs(p, d, radius * 1.25, radius * 1.25, under, d(0.016, 0.04), d.maybe(0.5, 0, 0.08))
    elif style == "cross":
        p.rod((0, 0, 0.03), (0, 0, under), d(0.03, 0.06))
        p.block(0, 0, 0, 0.04, radius * 1.4, 0.05)
        p.block(0, 0, 0, 0.04, 0.05, radius * 1.4)
    else:
        p.lathe([(radius * d(0.3, 0.7), 0), (radius * d(0.3, 0.7), under)])


def _closed(p: Parts, d: Dice, width: float, depth: float, height: float) -> None:
    under, inset = height - d(0.03, 0.08), d.maybe(0.6, 0.02, 0.14)
    p.block(0, 0, under, height, width, depth)
    p.block(0, 0, d.maybe(0.4, 0.03, 0.12), under, width - inset, depth - inset)
    seats.four_legs(p, d, width - inset - 0.06, depth - inset - 0.06, under, 0.025, 0)


def dining_table(p: Parts, d: Dice) -> None:
    """A dining, classroom or meeting table."""
    depth = d(0.55, 1.1)
    _rectangular(p, d, max(depth * d(1, 2.3), 0.7), depth, d(0.7, 0.78) if d.chance(0.93) else d(0.88, 1.05))


def conference_table(p: Parts, d: Dice) -> None:
    """A long table for many chairs."""
    _rectangular(p, d, d(2.0, 3.8), d(0.85, 1.45), d(0.71, 0.77))


def round_table(p: Parts, d: Dice) -> None:
    """A round café or meeting table."""
    _round(p, d, d(0.33, 0.72), d(0.7, 0.77))


def desk(p: Parts, d: Dice) -> None:
    """A straight or L-shaped desk, with drawers, a modesty panel or neither."""
    width, depth, height = d(0.95, 2.1) if d.chance(0.85) else d(2.1, 2.8), d(0.55, 0.9), d(0.71, 0.78)
    under, side = height - d(0.025, 0.045), d.sign()
    if d.chance(0.4):
        _rectangular(p, d, width, depth, height)
    else:
        p.block(0, 0, under, height, width, depth)
        for i in SIDES:
            drawers = width > (1.05 if i == side else 1.55) and d.chance(0.5)
            thick = d(0.35, 0.45) if drawers else 0.03
            p.block(i * (width - thick - 0.02) / 2, 0, d.maybe(0.2, 0, 0.1) * drawers, under, thick, depth - 0.04)
    if d.chance(0.45):
        p.block(0, depth / 2 - 0.06, d(0.02, 0.45), under, width - 0.06, 0.02)
    if width > 1.35 and d.chance(0.35):
        wing, length = d(0.45, 0.65), d(0.6, 1.2)
        x = side * (width - wing) / 2
        p.block(x, -(depth + length) / 2, under, height, wing, length)
        if d.chance(0.6):
            p.block(x, -depth / 2 - length + 0.03, 0, under, wing - 0.03, 0.03)
        else:
            p.rod((x, -depth / 2 - length + 0.08, 0), (x, -depth / 2 - length + 0.08, under), 0.03)


def workstation(p: Parts, d: Dice) -> None:
    """An executive desk that is closed down to the floor, with a return and sometimes a sideboard behind the user."""
    width, depth, height, side = d(1.3, 2.1), d(0.55, 0.9), d(0.71, 0.78), d.sign()
    wing, length, under = d(0.45, 0.62), d.maybe(0.7, 0.7, 1.2), height - 0.035
    for y, deep in [(0, depth), (-(depth + wing) / 2 - length, wing)][: 1 + (length > 0 and d.chance(0.7))]:
        p.block(0, y, under, height, width, deep)
        drawers = d(0.35, 0.5) if d.chance(0.7) else d(0.7, width - 0.5)
        for i, thick in ((-side, drawers), (side, d.choice((0.03, 0.4)))):
            p.block(i * (width - thick - 0.02) / 2, y, 0, under, thick, deep - 0.04)
    if d.chance(0.8):
        p.block(0, depth / 2 - d(0.02, 0.2), d(0, 0.2), under, width - 0.04, 0.02)
    if length:
        p.block(side * (width - wing) / 2, -(depth + length) / 2, under, height, wing, length)


def coffee_table(p: Parts, d: Dice) -> None:
    """A low table."""
    if d.chance(0.25):
        _closed(p, d, d(0.6, 1.4), d(0.5, 0.95), d(0.32, 0.5))
    elif d.chance(0.25):
        _round(p, d, d(0.3, 0.55), d(0.36, 0.5))
    else:
        _rectangular(p, d, d(0.8, 1.35), d(0.45, 0.9), d(0.32, 0.52))


def side_table(p: Parts, d: Dice) -> None:
    """A small table about the size of a chair's seat."""
    width, height = d(0.38, 0.68), d(0.42, 0.68)
    if d.chance(0.35):
        _round(p, d, width / 2, height)
    else:
        _rectangular(p, d, width, width * d(0.75, 1), height)


def console(p: Parts, d: Dice) -> None:
    """A long, narrow table for a hall, a seminar room or the back of a sofa."""
    _rectangular(p, d, d(0.8, 1.9), d(0.3, 0.52), d(0.66, 0.85))
