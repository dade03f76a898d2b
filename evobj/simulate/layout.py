"""Furnishing a room with the groups that people arrange: tables with chairs, desks, rows and lounges."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from evobj.simulate.dice import Dice
from evobj.simulate.library import Shape
from evobj.simulate.parts import Parts
from evobj.simulate.stage import CELL, Placed, Pose, Stage

EMPTY_SHARE = 0.11  # of rooms have no target

# Factors on how often each family is drawn, by the place that it is wanted for.
_COMPACT = {"armchair": 0.15, "recliner": 0.03, "framed_armchair": 0.4, "lounger": 0.1, "saucer": 0, "modular": 0.1}
_LOOSE = {"auditorium": 0, "beam": 0}
_AT_TABLE = _COMPACT | _LOOSE | {"tablet_arm": 0, "tub": 0.8}
_AT_DESK = _AT_TABLE | {"office": 3, "meshes": 0.6}
_BULKY = ("armchair", "modular", "recliner", "framed_armchair", "tub", "lounger", "saucer")
_EASY = {"*": 0.05, "meshes": 0.4} | dict.fromkeys(_BULKY, 1)
_ALONE = _LOOSE | {"armchair": 2, "recliner": 2}
_IN_ROW = {"office": 0.35, "beam": 5, "recliner": 0.4, "framed_armchair": 2, "armchair": 2, "modular": 5, "meshes": 0.8}
_IN_THEATRE = _COMPACT | {"auditorium": 30, "beam": 6, "tablet_arm": 4, "office": 0.2, "meshes": 0.4}
_TO_SIT_AT = {"desk": 0.1, "workstation": 0, "coffee_table": 0, "side_table": 0, "console": 0, "meshes": 0.5}
_DESK = {"*": 0, "desk": 1, "workstation": 1.5, "dining_table": 0.2, "meshes": 0.4}
_COFFEE = {"*": 0, "coffee_table": 1, "meshes": 0}
_SIDE = {"*": 0, "side_table": 1, "meshes": 0}

_BY_WALL = {
    "cabinet": 5, "shelf": 4, "nightstand": 2, "sofa": 3.5, "bed": 1.5, "appliance": 1.5, "radiator": 1.2, "door": 1.5,
    "column": 1.2, "curtain": 1, "bench": 1, "counter": 0.7, "toilet": 0.7, "sink": 0.4, "stairs": 0.3, "bicycle": 0.4,
    "bin": 3, "box": 2, "cart": 0.7, "suitcase": 0.7, "partition": 0.5, "table": 1, "jumble": 3, "coats": 1,
    "fixture": 0.8, "cleaner": 0.6,
}  # fmt: skip
_ON_FLOOR = {
    "bin": 3, "box": 3, "backpack": 2.5, "pile": 2, "ottoman": 2, "stool": 2.5, "assembly": 3, "plant": 1.5, "prop": 1,
    "suitcase": 1, "lamp": 0.8, "fan": 0.6, "cart": 0.8, "printer": 1.2, "ladder": 0.5, "nightstand": 1.2,
    "person": 0.3, "partition": 0.4, "column": 0.2, "jumble": 1.5, "cleaner": 0.7,
}  # fmt: skip
_ON_TOP = {
    "trinket": 6, "monitor": 1.5, "laptop": 1.5, "printer": 1.2, "box": 1, "lamp": 1, "backpack": 0.7, "pile": 0.6,
    "plant": 0.4, "prop": 0.6, "assembly": 0.4,
}  # fmt: skip
_SMALL = {"floor_lamp": 0}
_SERVICE_ROOMS = (
    {"toilet": 3, "sink": 2, "fixture": 2, "bathtub": 1.5, "bin": 2, "cabinet": 1, "partition": 1, "door": 1},
    {"bed": 4, "nightstand": 3, "cabinet": 3, "shelf": 1, "pile": 1, "curtain": 1, "ottoman": 1},
    {"counter": 4, "appliance": 4, "bin": 2, "cabinet": 1, "stool": 1.5, "cart": 1},
    {"sofa": 4, "ottoman": 2, "bench": 2, "column": 1, "door": 1, "bin": 1, "stairs": 0.7},
)


def furnish(s: Stage) -> None:
    """Fill an empty stage."""
    d, area = s.dice, s.width * s.depth
    empty = d.chance(EMPTY_SHARE)
    s.quota = 0 if empty else max(1, round(area * d(0.35, 1.2)))
    groups: dict[Callable[[Stage], None], float] = {
        _table_group: 3.5, _desk_group: 5, _lounge: 5.5, _row: 2.8, _lone_chair: 2, _service: 2,
    }  # fmt: skip
    if s.library.kind not in ("chair", "table"):
        groups[_targets] = 12
    if s.library.kind == "table":
        groups |= {_desk_group: 8, _row: 1, _lone_chair: 1, _targets: 2, _low_table: 4}
    if empty:
        groups[_service] = 25
    elif s.library.kind not in ("chair", "table"):
        for _ in range(s.quota if s.library.six else 1):  # the six classes have little else in their rooms
            _targets(s)
    elif d.chance(0.08 if s.library.kind == "chair" else 0.02):
        s.quota = round(area * 1.5)
        _theatre(s)
    elif d.chance(0.24 if s.library.kind == "chair" else 0.1):
        s.quota = round(area)
        _table_group(s, margin=1.2)  # first, while there is space all round it
    elif d.chance(0.2):
        _lounge(s)
    elif s.library.kind == "table" and d.chance(0.4):
        _desk_group(s)  # first, or a U-shaped desk would seldom fit
    if d.chance(0.12):
        _against_wall(s, "bed", 1)
    theme = d.pick(groups)
    for _ in range(round(area / 3.2 * d(0.7, 1.4)) or 1):
        (theme if d.chance(0.45) else d.pick(groups))(s)
    for _ in range(0 if empty else 4):
        if not any(thing.shape.target for thing in s.placed):
            _targets(s)
    mess = d.log(0.35, 3.2)
    for _ in range(round((s.width + s.depth) * d(0.35, 0.9) * math.sqrt(mess))):
        _against_wall(s, d.pick(_BY_WALL), mess)
    # Things gather round the furniture, and most of all round the targets, where they are hardest to tell apart.
    standing = [thing for thing in s.placed for _ in range(1 + thing.shape.target) if thing.z == 0]
    for _ in range(round(area * 0.4 * mess)):
        shape = s.draw(d.pick(_ON_FLOOR))
        if shape and standing and d.chance(0.65):
            other = d.choice(standing)
            reach = (max(other.shape.mesh.size[:2]) + max(shape.mesh.size[:2])) / 2
            _nudge(s, shape, other.pose.at(0, 0, d.angle()).at(0, reach), reach * 0.6)
        else:
            s.put(shape, s.anywhere(0.2))


def _nudge(s: Stage, shape: Shape, pose: Pose, push: float) -> None:
    """Slide a shape forward from a pose, turned any way."""
    turn = s.dice.angle()
    s.put(shape, pose.at(0, 0, turn), push=push, veer=-turn)


def _put_by_wall(s: Stage, shape: Shape | None, z: float = 0.0) -> Placed | None:
    if shape is None:
        return None
    for _ in range(4):
        pose, (width, depth, _) = s.by_wall(*shape.mesh.size[:2]), shape.mesh.size
        push, veer = s.dice.maybe(0.5, 0.2, 0.7), s.dice.sign() * math.pi / 2  # along the wall, up to a neighbour
        if (width < 0.6 or s.is_bare(pose, width, depth)) and (placed := s.put(shape, pose, z, push=push, veer=veer)):
            return placed
    return None


def _put_in_open(s: Stage, shape: Shape | None, margin: float) -> Placed | None:
    if shape is None:
        return None
    width, depth, _ = shape.mesh.size
    for _ in range(4):
        pose = s.anywhere(min(width, depth) / 2 + margin)
        if s.is_bare(pose, width, depth) and (placed := s.put(shape, pose)):
            return placed
    return None


def _against_wall(s: Stage, kind: str, mess: float) -> None:
    placed = _put_by_wall(s, s.draw(kind), s.dice(0.25, 0.8) if kind == "fixture" else 0)
    if placed and kind in ("cabinet", "nightstand", "counter", "table", "appliance", "shelf", "bed", "cart", "bench"):
        _litter(s, placed, mess)


def _put_on(s: Stage, base: Placed, shape: Shape | None, pose: Pose) -> None:
    if shape and max(shape.mesh.size) < 1.0:
        s.put(shape, pose, min(base.shape.mesh.size[2], 1.3) + 1.5 * CELL, drop=True)


def _litter(s: Stage, base: Placed, mess: float) -> None:
    """Leave small things on top of a piece of furniture."""
    d, (width, depth, height) = s.dice, base.shape.mesh.size
    for _ in range(int(min(width * depth + 0.4, 2) * mess * d(0, 2.6)) if height < 1.3 else 0):
        pose = base.pose.at(d(-0.4, 0.4) * width, d(-0.3, 0.35) * depth, d.gauss(0, 0.6))
        _put_on(s, base, s.draw(d.pick(_ON_TOP), _SMALL), pose)


def _jacket(chair: Shape, d: Dice) -> Shape:
    """Return a jacket that hangs over a chair's back, in the chair's frame."""
    vertices, height = chair.mesh.vertices, chair.mesh.size[2]
    rim = vertices[vertices[:, 2] > height - 0.12]
    parts, length = Parts(), min(d(0.35, 0.75), height - 0.05)
    size = (min(float(np.ptp(rim[:, 0])), 0.55) + d(0.04, 0.16), d(0.12, 0.22), length)
    parts.box((d(-0.04, 0.04), float(rim[:, 1].mean()) + 0.01, height + 0.04 - length / 2), size, 0.6, taper=-0.05)
    parts.crumple(d, 0.015)
    return Shape(parts.mesh(), target=False)


def _seat(
    s: Stage, shape: Shape | None, pose: Pose, push: float = 0.0, veer: float = 0.0, snug: bool = False
) -> Placed | None:
    """Put a chair, and now and then leave something on it."""
    d = s.dice
    placed = s.put(shape, pose, push=push, veer=veer, snug=snug)
    if placed and placed.shape.mesh.size[1] < 0.75 and d.chance(0.05):
        s.drape(_jacket(placed.shape, d), placed)
    if placed and d.chance(0.2):
        thing = s.draw(d.pick({"pillow": 4, "backpack": 2, "trinket": 1, "pile": 2, "box": 0.5}))
        if thing and max(thing.mesh.size) < 0.65:
            _put_on(s, placed, thing, placed.pose.at(0, d(-0.14, -0.02), d.gauss(0, 0.2)))
    return placed


def _draw_up(s: Stage, chair: Shape | None, edge: Pose, tidy: float) -> None:
    """Put a chair at a table's edge, which `edge` faces: tucked in as far as it goes, pulled out, or turned away."""
    if chair is None:
        return
    d, depth = s.dice, chair.mesh.size[1]
    tucked = d.chance(tidy)
    turn = d.gauss(0, 0.1) if tucked else d.gauss(0, 0.45) if d.chance(0.75) else d.angle()
    push = depth if tucked else d(0, 0.6) * depth
    if not _seat(
        s, chair, edge.at(d.gauss(0, 0.03), depth / 2 + (0.05 if tucked else d(0.08, 0.35)), turn), push, snug=tucked
    ):
        _seat(s, chair, edge.at(0, depth * d(0, 0.4), turn * 0.3), push, snug=True)


def _table_group(s: Stage, margin: float = 0.7) -> None:
    d, shape = s.dice, s.draw("table", _TO_SIT_AT)
    table = _put_by_wall(s, shape) if d.chance(0.2) else _put_in_open(s, shape, margin)
    if table is None:
        return
    width, depth, _ = table.shape.mesh.size
    if width > 1.3 * depth and d.chance(0.2):
        s.put(shape, table.pose.at(0, depth + 0.1), push=0.1)
    chair = s.draw("chair", _AT_TABLE) if d.chance(0.94) else s.draw("stool")
    if chair:
        pitch, tidy, full, mixed = chair.mesh.size[0] + d.log(0.03, 0.35), d(0.25, 1), d(0.65, 1.2), d.chance(0.2)
        edges = []
        if abs(width - depth) < 0.15 * width and d.chance(0.6):
            count, start = max(2, int(math.pi * (width + 0.15) / pitch)), d.angle()
            edges = [table.pose.at(0, 0, start + k * math.tau / count).at(0, width / 2) for k in range(count)]
        else:
            for side in range(4):
                length, across = (depth, width) if side % 2 else (width, depth)
                count = max(1, int(length / pitch)) if side % 2 == 0 or d.chance(0.55) else 0
                middle = table.pose.at(0, 0, side * math.pi / 2)
                edges += [middle.at((k - (count - 1) / 2) * pitch, across / 2) for k in range(count)]
        for edge in edges:
            if d.chance(full):
                _draw_up(s, s.draw("chair", _AT_TABLE) if mixed and d.chance(0.5) else chair, edge, tidy)
    _litter(s, table, d.maybe(0.65, 0.2, 2))


def _desk_group(s: Stage) -> None:
    d, shape = s.dice, s.draw("table", _DESK)
    desk = _put_by_wall(s, shape) if d.chance(0.75) else _put_in_open(s, shape, 0.5)
    if desk is None:
        return
    (width, depth, _), chair = desk.shape.mesh.size, s.draw("chair", _AT_DESK)
    neighbour = s.put(shape, desk.pose.at(d.sign() * (width + 1.5 * CELL), 0)) if d.chance(0.35) else None
    for placed in filter(None, (desk, neighbour)):
        front = depth / 2 - min(depth, 0.75)  # an L-shaped desk's user sits inside its box
        if d.chance(0.35):
            s.put(s.draw(d.choice(("nightstand", "printer", "bin"))), placed.pose.at(d.sign() * (width / 2 - 0.3), 0))
        for along in (-0.25, 0.25) if width > 1.5 and d.chance(0.25) else (d(-0.18, 0.18),):
            if d.chance(0.9):
                _draw_up(s, chair, placed.pose.at(along * width, front, math.pi), 0.5)
        for _ in range(d.choice((0, 1, 1, 2))):
            pose = placed.pose.at(d(-0.3, 0.3) * width, depth / 2 - d(0.15, 0.3), d.gauss(0, 0.25))
            _put_on(s, placed, s.draw("monitor"), pose)
        _litter(s, placed, d.log(0.3, 3.5))
    if d.chance(0.25):
        _draw_up(s, s.draw("chair", _AT_TABLE), desk.pose.at(d(-0.3, 0.3), depth / 2), 0.2)


def _lounge(s: Stage) -> None:
    d, chair = s.dice, s.draw("chair", _EASY)
    shape = s.draw("sofa") if d.chance(0.6) else chair
    anchor = _put_by_wall(s, shape) if d.chance(0.75) else _put_in_open(s, shape, 0.3)
    if anchor is None:
        return
    width, depth, _ = anchor.shape.mesh.size
    centre = anchor.pose.at(0, -depth / 2 - d(0.55, 0.85))
    if d.chance(0.65) and (low := s.put(s.draw("table", _COFFEE) if d.chance(0.75) else s.draw("ottoman"), centre)):
        _litter(s, low, 0.7)
    for side in (-1, 1):
        reach, inward = width / 2, -side * math.pi / 2
        if d.chance(0.4) and (small := s.draw("table", _SIDE) if d.chance(0.75) else s.draw("nightstand")):
            pose = anchor.pose.at(side * (reach + small.mesh.size[0] / 2 + 0.1), 0)
            if placed := s.put(small, pose, push=d(0, 0.2), veer=inward):
                _litter(s, placed, 1)
            reach += small.mesh.size[0] + 0.08
        if chair and d.chance(0.55):
            along, back = (
                side * (reach + chair.mesh.size[0] / 2 + 0.15),
                (depth - chair.mesh.size[1]) / 2 - d(0.03, 0.1),
            )
            _seat(s, chair, anchor.pose.at(along, back, -side * d.maybe(0.5, 0, 0.1)), d(0, 0.35), inward)
    for turn in (-math.pi / 2, math.pi / 2, math.pi):
        if d.chance(0.5):
            pose = centre.at(0, 0, turn + d.gauss(0, 0.35)).at(d.gauss(0, 0.2), d(0.9, 1.4), d.gauss(0, 0.2))
            _seat(s, chair if d.chance(0.8) else s.draw("chair", _EASY), pose)


def _line(s: Stage, chair: Shape, middle: Pose, count: int, gap: float, jitter: float, z: float = 0.0) -> None:
    """Put copies side by side. Those of a tight row may touch, so each is checked only against other things."""
    d, pitch = s.dice, chair.mesh.size[0] + gap
    poses = [
        middle.at((k - (count - 1) / 2) * pitch, -abs(d.gauss(0, jitter)), d.gauss(0, jitter)) for k in range(count)
    ]
    s.put_together(chair, [pose for pose in poses if d.chance(0.95)], z)


def _row(s: Stage) -> None:
    d, chair = s.dice, s.draw("chair", _IN_ROW)
    if chair:
        (width, depth, _), gap = chair.mesh.size, d.log(0.02, 0.25) - 0.03
        count = d.randint(2, max(2, min(7, int(max(s.width, s.depth) / (width + gap)))))
        middle = s.by_wall(count * (width + gap), depth) if d.chance(0.8) else s.anywhere(0.8)
        _line(s, chair, middle, count, gap, d.maybe(0.7, 0, 0.03 + gap / 3))


def _theatre(s: Stage) -> None:
    d, chair = s.dice, s.draw("chair", _IN_THEATRE)
    if chair is None:
        return
    (width, depth, _), gap = chair.mesh.size, d.log(0.003, 0.1)
    front, length = s.side(side := d.randrange(4))
    pitch, desks, stagger = max(depth + d(0.15, 0.5), 0.78), d.chance(0.15), d.maybe(0.3, 0.2, 0.3)
    table = s.draw("table", {"*": 0, "dining_table": 1, "meshes": 0}) if desks else None
    pitch += table.mesh.size[1] if table else 0
    count = max(2, int(length * d(0.6, 1) / (width + gap)))
    rows, rise = max(2, int(s.side(side + 1)[1] * d(0.65, 1) / pitch)), 0 if table else d.maybe(0.25, 0.04, 0.15)
    for row in range(rows):
        middle, z = front.at(stagger * (row % 2), -depth / 2 - 0.1 - row * pitch), min(rise * (rows - 1 - row), 0.5)
        _line(s, chair, middle, count, gap, gap * d(0, 0.5), z)
        if z:
            s.raise_floor(front.at(0, -(row + 0.5) * pitch - 0.04), length, pitch, z)
        if table:
            (long, deep, _), ahead = table.mesh.size, middle.at(0, -depth / 2 - 0.04)
            s.put_together(table, [ahead.at(k * (long + 0.02), -deep / 2) for k in (-1, 0, 1)])


def _lone(s: Stage, kind: str, favour: Mapping[str, float] | None = None) -> None:
    d, shape = s.dice, s.draw(kind, favour)
    for _ in range(d.choice((1, 1, 2, 3)) if shape else 0):
        if shape and d.chance(0.5):
            side = max(shape.mesh.size[:2]) * 1.1
            pose = s.by_wall(side, side).at(0, 0, d.gauss(0, 0.5))
            if kind == "chair":
                _seat(s, shape, pose, d(0, 0.15), math.pi)
            else:
                s.put(shape, pose)
        else:
            _put_in_open(s, shape, 0.1)


def _lone_chair(s: Stage) -> None:
    _lone(s, "chair", _ALONE)


def _low_table(s: Stage) -> None:
    _lone(s, "table", s.dice.choice((_COFFEE, _COFFEE, _SIDE)))


def _targets(s: Stage) -> None:
    """Put targets of any category: on furniture if they are small, and otherwise by a wall or in the open."""
    d, shape = s.dice, s.draw(s.library.kind)
    if shape and max(shape.mesh.size) < 0.7 and s.library.kind not in ("chair", "table") and d.chance(0.6):
        base = _put_by_wall(s, s.draw(d.choice(("table", "table", "cabinet", "counter"))))
        for _ in range(d.randint(1, 3) if base else 0):
            if base:
                width, depth, _ = base.shape.mesh.size
                _put_on(s, base, shape, base.pose.at(d(-0.4, 0.4) * width, d(-0.3, 0.3) * depth, d.gauss(0, 1)))
    elif not (d.chance(0.5) and _put_by_wall(s, shape)):
        _lone(s, s.library.kind)


def _service(s: Stage) -> None:
    """Put the fittings of a bathroom, bedroom, kitchen or corridor."""
    kinds = s.dice.choice(_SERVICE_ROOMS)
    for _ in range(s.dice.randint(2, 4)):
        _against_wall(s, s.dice.pick(kinds), 1)
