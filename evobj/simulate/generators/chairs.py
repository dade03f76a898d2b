"""Families of chairs."""

import math

from evobj.simulate.dice import Dice
from evobj.simulate.generators import seats
from evobj.simulate.generators.seats import Seat
from evobj.simulate.parts import SIDES, Parts, rotation


def _upright(d: Dice, low: float = 0.75, high: float = 0.95) -> Seat:
    return Seat(d(0.39, 0.55), d(0.39, 0.52), d(0.42, 0.5), d(low, high), d(0.05, 0.28))


def wooden(p: Parts, d: Dice) -> None:
    """A four-legged dining chair with a solid, slatted, ladder, spindle or crossed back; rarely on rockers."""
    seat, radius = _upright(d, 0.76, 1.08), d(0.017, 0.032)
    w, h, top = seat.width, seat.height, seat.top
    seats.seat_pad(p, d, seat, d(0.02, 0.08))
    seats.four_legs(p, d, w, seat.depth, h - 0.02, radius, d.maybe(0.6, 0, 0.05))
    if d.chance(0.6):
        p.block(0, 0, h - d(0.07, 0.11), h - 0.03, w - 0.04, seat.depth - 0.04)
    seats.back_posts(p, seat, radius, top - d(-0.02, 0.04))
    style, bend = d.pick({"pad": 3, "ladder": 2, "slats": 3, "cross": 0.5, "full": 2}), d(0.005, 0.045)

    def rail(z: float, tall: float) -> None:
        p.slab(seat.rear(z - tall, 0, -bend), seat.rear(z, 0, -bend), w, 0.022, 0, bend)

    if style == "pad":
        seats.back_pad(p, d, seat, (top - h) * d(0.15, 0.6), d(0.02, 0.06))
    elif style == "full":
        seats.back_pad(p, d, seat, -0.06, d(0.04, 0.1))
    elif style == "ladder":
        count, tall = d.randint(2, 4), d(0.035, 0.08)
        for k in range(count):
            rail(top - k * (top - h - 0.04) / count, tall)
    else:
        low, count = h + d.maybe(0.6, 0.06, 0.14), d.choice((1, 2, 3, 4, 5, 6))
        rail(top, d(0.04, 0.12))
        rail(low, 0.035)
        if style == "cross":
            for i in SIDES:
                p.rod(seat.rear(low, i * w / 2), seat.rear(top - 0.05, -i * w / 2), 0.018)
        else:
            wide = w / count * d(0.2, 0.55)
            for k in range(count):
                x = ((k + 1) / (count + 1) - 0.5) * w
                p.slab(seat.rear(low, x, -bend * 0.7), seat.rear(top - 0.03, x, -bend * 0.7), wide, 0.015)
    if d.chance(0.25):
        seats.open_arms(p, d, seat, d.choice(("post", "leg")), radius)
    for i in SIDES if d.chance(0.06) else ():
        p.tube([(i * w / 2, y, 0.35 * y * y) for y in (-0.36, -0.15, 0.15, 0.45)], 0.025)


def _pads_on_posts(p: Parts, d: Dice, seat: Seat, radius: float) -> None:
    thick = d(0.02, 0.09)
    seats.seat_pad(p, d, seat, thick)
    seats.back_posts(p, seat, radius, seat.top - d(0.02, 0.12))
    seats.back_pad(p, d, seat, (seat.top - seat.height) * d(0, 0.55), thick * d(0.6, 1))


def stacking(p: Parts, d: Dice) -> None:
    """A visitor's chair: two pads on a tube frame."""
    seat, radius = _upright(d), d(0.011, 0.02)
    _pads_on_posts(p, d, seat, radius)
    seats.four_legs(p, d, seat.width + d(0, 0.06), seat.depth, seat.height - 0.03, radius, d(0.01, 0.08))
    if d.chance(0.5):
        seats.open_arms(p, d, seat, d.choice(("post", "leg", "loop")), radius)


def cantilever(p: Parts, d: Dice) -> None:
    """A chair on a cantilever or sled frame."""
    seat, radius = _upright(d, 0.78, 1.02), d(0.012, 0.022)
    _pads_on_posts(p, d, seat, radius)
    seats.runners(p, d, seat.width, seat.depth, seat.height - 0.04, d.chance(0.55))
    if d.chance(0.55):
        seats.open_arms(p, d, seat, "post", radius)


def shell(p: Parts, d: Dice) -> None:
    """A moulded plastic, plywood or padded shell on any base."""
    seat, cup = _upright(d, 0.74, 0.92), d.maybe(0.35, 0.04, 0.18)
    seats.moulded_shell(p, d, seat, d.log(0.01, 0.06), cup)
    seats.light_base(p, d, seat.width, seat.depth, seat.height - 0.03)
    if not cup and d.chance(0.25):
        seats.open_arms(p, d, seat, d.choice(("post", "loop")), d(0.012, 0.02))


def office(p: Parts, d: Dice) -> None:
    """A swivel chair, from a typist's to a high-backed executive's."""
    height, rise = d(0.43, 0.57), d(0.34, 0.58) if d.chance(0.7) else d(0.55, 0.76)
    seat = Seat(d(0.44, 0.59), d(0.43, 0.55), height, height + rise, d(0.02, 0.3))
    thick = d(0.05, 0.13)
    seats.star_base(p, d, height - thick)
    p.block(0, 0.02, height - thick - d(0.04, 0.09), height - thick + 0.01, d(0.15, 0.28), d(0.2, 0.32))
    if d.chance(0.2):
        seats.moulded_shell(p, d, seat, d(0.03, 0.09), d(0, 0.04))
    else:
        seats.seat_pad(p, d, seat, thick)
        gap, back = rise * d(-0.05, 0.3), d.log(0.025, 0.13)
        seats.back_pad(p, d, seat, gap, back)
        low, behind = height - thick - 0.02, -back / 2 - 0.04
        spine = [(0, 0.1, low), seat.rear(low + 0.03, 0, behind), seat.rear(height + rise * d(0.4, 0.7), 0, behind)]
        for k in range(2):
            p.slab(spine[k], spine[k + 1], d(0.05, 0.12), 0.03)
    if rise > 0.5 and d.chance(0.3):
        p.box(seat.rear(seat.top + d(0.05, 0.11)), (d(0.24, 0.34), 0.07, d(0.12, 0.18)), 0.6)
        p.rod(seat.rear(seat.top - 0.08), seat.rear(seat.top + 0.06), 0.025)
    if d.chance(0.75):
        seats.open_arms(p, d, seat, d.pick({"tee": 5, "loop": 3, "post": 2}), d(0.015, 0.025))


def folding(p: Parts, d: Dice) -> None:
    """A chair on crossed legs."""
    seat, radius = Seat(d(0.38, 0.46), d(0.36, 0.42), d(0.42, 0.47), d(0.74, 0.88), d(0.15, 0.3)), d(0.012, 0.022)
    seats.seat_pad(p, d, seat, d(0.02, 0.05))
    seats.back_pad(p, d, seat, (seat.top - seat.height) * d(0.35, 0.65), d(0.02, 0.04))
    x, y, pivot = seat.width / 2, seat.depth / 2 + d(0.02, 0.08), d(-0.15, 0.12)
    for i in SIDES:
        p.rod((i * x, -y, 0), seat.rear(seat.top - 0.03, i * x), radius)
        p.rod((i * x, y + 0.04, 0), (i * x, pivot, seat.height + pivot * 0.7 + 0.05), radius)
    p.rod((-x, y, 0.08), (x, y, 0.08), radius)


def tablet_arm(p: Parts, d: Dice) -> None:
    """A classroom chair with its own writing board."""
    (shell if d.chance(0.6) else stacking)(p, d)
    side, z, width = d.sign(), d(0.68, 0.76), d(0.25, 0.52)
    p.box((side * (0.32 - width / 2), -d(0.22, 0.34), z), (width, d(0.28, 0.38), 0.022), d.maybe(0.6, 0.2, 0.4))
    p.tube([(side * 0.2, 0, 0.4), (side * 0.28, -0.2, z), (side * 0.27, 0.2, z - 0.03)], 0.016)


def tub(p: Parts, d: Dice) -> None:
    """A barrel chair whose back curves round into its arms."""
    seat = Seat(d(0.46, 0.66), d(0.46, 0.62), d(0.4, 0.48), d(0.68, 0.92), 0)
    raised = d.chance(0.45)
    bottom = seat.height - d(0.08, 0.16) if raised else d(0.01, 0.12)
    seats.wraparound(p, d, seat, bottom, d(0.03, 0.08) if raised else d(0.07, 0.16))
    p.block(0, -0.02, bottom, seat.height, seat.width * 1.04, seat.depth * 1.04, d(0.25, 0.5))
    if raised:
        seats.light_base(p, d, seat.width * 0.9, seat.depth * 0.9, bottom + 0.02)
    else:
        seats.four_legs(p, d, seat.width * 0.9, seat.depth * 0.9, bottom + 0.03, 0.028)


def armchair(p: Parts, d: Dice) -> None:
    """An upholstered club or cube chair."""
    seat = Seat(d(0.48, 0.68), d(0.48, 0.66), d(0.37, 0.49), d(0.64, 0.96), d(0.0, 0.3))
    seats.upholstery(p, d, seat, 1, d.maybe(0.9, 0.06, 0.22), d(0, 1) ** 1.5)


def modular(p: Parts, d: Dice) -> None:
    """An armless padded block with a thick back, made to stand in rows."""
    seat = Seat(d(0.5, 0.8), d(0.48, 0.64), d(0.38, 0.48), d(0.7, 0.95), d(0.05, 0.35))
    clear, back, soft, plinth = d.maybe(0.6, 0.04, 0.25), d(0.12, 0.28), d(0.1, 0.35), d.chance(0.4)
    p.block(0, 0, clear, seat.height, seat.width, seat.depth + back, soft)
    p.slab((0, seat.depth / 2 - 0.05, clear + 0.1), seat.rear(seat.top), seat.width, back, soft, d.maybe(0.3, 0, 0.04))
    if plinth:
        p.block(0, 0.03, 0, clear + 0.02, seat.width * d(0.7, 0.95), seat.depth)
    elif clear:
        seats.four_legs(p, d, seat.width * 0.95, seat.depth + back * 0.7, clear + 0.03, d(0.015, 0.035))


def recliner(p: Parts, d: Dice) -> None:
    """A high-backed recliner or wing chair."""
    seat, wings = Seat(d(0.48, 0.62), d(0.5, 0.62), d(0.43, 0.52), d(0.95, 1.14), d(0.12, 0.4)), d.chance(0.4)
    seats.upholstery(p, d, seat, 1, d(0.09, 0.14) if wings else d(0.14, 0.23), d(0.5, 1))
    if wings:
        for i in SIDES:
            x = i * (seat.width / 2 + 0.06)
            p.slab(seat.rear(seat.height + 0.15, x, 0.13), seat.rear(seat.top - 0.02, x, 0.15), 0.09, 0.26, 0.5)
    else:
        p.box(seat.rear(seat.top - 0.13, 0, 0.1), (seat.width + 0.1, 0.22, 0.3), 0.6, pitch=seat.lean)


def framed_seat(p: Parts, d: Dice, width: float, places: int) -> None:
    """Add thick cushions in an open wooden or metal frame, as in waiting rooms and student lounges."""
    seat = Seat(width, d(0.48, 0.64), d(0.39, 0.48), d(0.74, 0.98), d(0.1, 0.4))
    thick, bar, z = d(0.08, 0.18), d(0.03, 0.075), seat.height + d(0.13, 0.23)
    soft, gap, sides = d(0.2, 0.5), d(-0.05, 0.08), d.pick({"open": 5, "panel": 2, "slats": 1, "sled": 1})
    for place in range(places):
        x = ((place + 0.5) / places - 0.5) * width
        p.box((x, 0, seat.height - thick / 2), (width / places, seat.depth, thick), soft, pitch=d(0, 0.1))
        p.slab(seat.rear(seat.height + gap, x), seat.rear(seat.top, x), width / places, thick * 0.85, soft, 0.02)
    p.block(0, 0, seat.height - thick - 0.05, seat.height - thick + 0.02, width + bar, seat.depth - 0.03)
    depth, rest = seat.depth + 0.06, bar + d(0, 0.04)
    for i in SIDES:
        x = i * (width + bar) / 2
        p.block(x, 0.03, z - 0.035, z, rest, depth + 0.03)
        for share in (-0.5, -0.17, 0.17, 0.5) if sides == "slats" else (-0.5, 0.5):
            p.block(x, 0.03 + share * (depth - bar), 0 if abs(share) == 0.5 else 0.25, z, bar * 0.8, bar)
        if sides == "panel":
            p.block(x, 0.03, 0.12, z, bar * 0.6, depth)
        elif sides == "sled":
            p.block(x, 0.03, 0, 0.035, bar, depth)


def framed_armchair(p: Parts, d: Dice) -> None:
    """A cushioned armchair with wooden arms."""
    framed_seat(p, d, d(0.48, 0.68), 1)


def lounger(p: Parts, d: Dice) -> None:
    """A low, reclined easy chair."""
    seat = Seat(d(0.52, 0.72), d(0.5, 0.64), d(0.34, 0.44), d(0.7, 1.04), d(0.25, 0.55))
    thick = d(0.05, 0.13)
    if d.chance(0.6):
        seats.moulded_shell(p, d, seat, thick, d.maybe(0.5, 0.04, 0.2))
    else:
        seats.seat_pad(p, d, seat, thick)
        seats.back_pad(p, d, seat, -0.04, thick)
    seats.light_base(p, d, seat.width, seat.depth, seat.height - thick)
    if d.chance(0.5):
        seats.open_arms(p, d, seat, d.choice(("post", "leg")), d(0.018, 0.03))


def saucer(p: Parts, d: Dice) -> None:
    """A padded bowl, tilted on a folding or ring frame."""
    radius, deep, thick, z = d(0.35, 0.5), d(0.18, 0.3), d(0.03, 0.09), d(0.5, 0.6)
    outside = [(radius * 0.3, -deep - thick), (radius * 0.75, -deep * 0.65 - thick), (radius, -thick)]
    bowl = Parts()
    bowl.lathe([*outside, (radius, 0), (radius - thick, 0), (radius * 0.7, -deep * 0.65), (radius * 0.3, -deep)])
    p.add(bowl.mesh().moved(rotation(pitch=-d(0.35, 0.7)), (0, 0, z)))
    seats.runners(p, d, radius * 1.3, radius * 1.1, z - 0.15, cantilever=False)


def auditorium(p: Parts, d: Dice) -> None:
    """One seat of a joined row, often tipped up."""
    seat = Seat(d(0.44, 0.52), d(0.42, 0.48), d(0.42, 0.47), d(0.82, 1.08), d(0.12, 0.3))
    thick, tip = d(0.06, 0.14), d.maybe(0.6, 1.0, 1.4)
    hinge = (0, seat.depth / 2 - (0.14 if tip else 0.04), seat.height - thick / 2 - (0.1 if tip else 0))
    edge = (0, hinge[1] - seat.depth * math.cos(tip), hinge[2] + seat.depth * math.sin(tip))
    p.slab(hinge, edge, seat.width - 0.02, thick, d(0.2, 0.5))
    seats.back_pad(p, d, seat, -d(0.02, 0.25), thick * d(0.6, 1))
    z, depth, bottom, bar = seat.height + d(0.15, 0.22), d(0.28, 0.44), d.maybe(0.5, 0.2, 0.5), d(0.03, 0.06)
    for i in SIDES if d.chance(0.5) else (1,):
        x, y = i * (seat.width + bar) / 2, (seat.depth - depth) / 2
        p.block(x, y, z - 0.04, z, bar + 0.015, depth + 0.04)
        p.block(x, y, bottom, z, bar * 0.8, depth * 0.85)
        p.block(x, y, 0, z, bar * 0.7, 0.1)


def beam(p: Parts, d: Dice) -> None:
    """One seat of a row on a shared beam."""
    seat = _upright(d, 0.76, 0.92)
    seats.moulded_shell(p, d, seat, d(0.015, 0.07), d(0, 0.03))
    p.block(0, 0.05, seat.height - 0.14, seat.height - 0.06, seat.width + d(0.04, 0.1), 0.06)
    p.rod((0, 0.05, 0.03), (0, 0.05, seat.height - 0.1), 0.03)
    p.rod((0, -0.22, 0.02), (0, 0.3, 0.02), 0.022)
    if d.chance(0.5):
        seats.open_arms(p, d, seat, "loop", 0.016)
