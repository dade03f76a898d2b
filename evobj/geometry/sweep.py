"""Exact nearest neighbours between small clouds on the CPU.

Both clouds are cut into slabs along one axis. A slab of queries sits in vector registers while the other cloud's slabs
pass by, nearest first, and those that are too far along the axis to matter are skipped. Clouds are (N, 3) float32.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import prange, types
from numba.core import cgutils
from numba.extending import intrinsic

from evobj.geometry.kernels import parallel, serial

_SLAB = 32
Slabs = tuple[np.ndarray, np.ndarray, np.ndarray]


@intrinsic
def _compare(typing: Any, a: Any, b: Any, best: Any, index: Any, i: Any, j: Any) -> Any:
    """Lower `best[i]`, the squared distances of slab `a[i]`, with slab `b[j]`; note places in `index[i]`."""

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        a, b, best, index = (
            context.make_array(kind)(context, builder, value).data
            for kind, value in zip(signature.args[:4], args, strict=False)
        )
        i, j, integer, small = args[4], args[5], args[4].type, ir.IntType(32)

        def row(data: Any, slab: Any, rows: int = 1, axis: int = 0) -> Any:
            return builder.gep(data, [builder.add(builder.mul(slab, integer(rows * _SLAB)), integer(axis * _SLAB))])

        def vector(pointer: Any) -> Any:
            return builder.bitcast(pointer, ir.VectorType(pointer.type.pointee, _SLAB).as_pointer())

        def spread(value: Any) -> Any:
            one = builder.insert_element(ir.VectorType(value.type, _SLAB)(ir.Undefined), value, small(0))
            return builder.shuffle_vector(one, one, ir.VectorType(small, _SLAB)(None))

        queries = [builder.load(vector(row(a, i, 3, axis)), align=4) for axis in range(3)]
        places = [vector(row(data, i)) for data in (best, index)]
        held = [cgutils.alloca_once_value(builder, builder.load(place, align=4)) for place in places]
        with cgutils.for_range(builder, integer(_SLAB)) as loop:
            square = None
            for axis, query in enumerate(queries):
                step = builder.fsub(query, spread(builder.load(builder.gep(row(b, j, 3, axis), [loop.index]))))
                term = builder.fmul(step, step, flags=["contract"])
                square = term if square is None else builder.fadd(square, term, flags=["contract"])
            place = spread(builder.trunc(builder.add(builder.mul(j, integer(_SLAB)), loop.index), small))
            closer = builder.fcmp_ordered("<", square, builder.load(held[0]))
            for register, value in zip(held, (square, place), strict=True):
                builder.store(builder.select(closer, value, builder.load(register)), register)
        for register, place in zip(held, places, strict=True):
            builder.store(builder.load(register), place, align=4)

    return types.void(a, b, best, index, types.int64, types.int64), codegen


@serial
def _widest_axis(points: np.ndarray) -> int:
    widest, axis = 0.0, 0
    for candidate in range(3):
        low = high = points[0, candidate]
        for i in range(0, len(points), 1 + len(points) // 32):
            low, high = min(low, points[i, candidate]), max(high, points[i, candidate])
        if high - low > widest:
            widest, axis = high - low, candidate
    return axis


@serial
def _slabs(points: np.ndarray, axis: int) -> Slabs:
    """Sort roughly along `axis`, by counting. Returns slabs (S, 3, _SLAB), each place's point, and extents (S, 2)."""
    count, slabs = len(points), (len(points) + _SLAB - 1) // _SLAB
    low = high = points[0, axis]
    for i in range(count):
        low, high = min(low, points[i, axis]), max(high, points[i, axis])
    bins, starts, order = (
        np.empty(count, np.int64),
        np.zeros(4 * slabs + 1, np.int64),
        np.empty(slabs * _SLAB, np.int64),
    )
    scale = 4 * slabs / (high - low)
    for i in range(count):
        place = (points[i, axis] - low) * scale
        bins[i] = min(int(place), 4 * slabs - 1) if 0 <= place < 1e9 else 0
        starts[bins[i] + 1] += 1
    for k in range(4 * slabs):
        starts[k + 1] += starts[k]
    for i in range(count):
        order[starts[bins[i]]] = i
        starts[bins[i]] += 1
    cut, extent = np.empty((slabs, 3, _SLAB), np.float32), np.empty((slabs, 2), np.float32)
    for s in range(slabs):
        low, high = np.float32(np.inf), np.float32(-np.inf)
        for k in range(_SLAB):
            i = order[s * _SLAB + k] = order[min(s * _SLAB + k, count - 1)]  # the last point fills the last slab
            cut[s, 0, k], cut[s, 1, k], cut[s, 2, k] = points[i, 0], points[i, 1], points[i, 2]
            low, high = min(low, points[i, axis]), max(high, points[i, axis])
        extent[s, 0], extent[s, 1] = low, high
    return cut, order, extent


@serial
def _search(queries: Slabs, points: Slabs) -> tuple[np.ndarray, np.ndarray]:
    """For each place of `queries`, the squared distance to the nearest of `points`, and its place."""
    (a, _, own), (b, _, other) = queries, points
    best, index = np.full(len(a) * _SLAB, np.inf, np.float32), np.zeros(len(a) * _SLAB, np.int32)
    bits, first = best.view(np.int32), 0  # non-negative floats order as their bits do, and integer maxima vectorise
    for i in range(len(a)):
        while first + 1 < len(b) and other[first, 1] < 0.5 * (own[i, 0] + own[i, 1]):
            first += 1
        worst = np.float32(np.inf)
        for turn in range(2 * max(first + 1, len(b) - first)):
            j = first - (turn + 1) // 2 if turn % 2 else first + turn // 2
            if 0 <= j < len(b) and not max(other[j, 0] - own[i, 1], own[i, 0] - other[j, 1], 0) ** 2 >= worst:
                _compare(a, b, best, index, i, j)  # type: ignore[call-arg]
                top = np.int32(0)
                for k in range(np.uint64(i * _SLAB), np.uint64(i * _SLAB + _SLAB)):
                    top = max(top, bits[k])
                worst = np.int32(top).view(np.float32)
    return best, index


@parallel
def nearest(a: np.ndarray, b: np.ndarray, found: np.ndarray) -> None:
    """Fill `found` (B, N) with the nearest point of b (B, M, 3) to each of a (B, N, 3)."""
    for pair in prange(len(a)):
        _nearest_in_pair(a[pair], b[pair], found[pair])


@serial
def _nearest_in_pair(a: np.ndarray, b: np.ndarray, found: np.ndarray) -> None:
    axis = _widest_axis(b)
    queries, points = _slabs(a, axis), _slabs(b, axis)
    index = _search(queries, points)[1]
    for place in range(len(a)):
        found[queries[1][place]] = points[1][index[place]]


@parallel
def chamfer(a: np.ndarray, b: np.ndarray, value: np.ndarray, slope_a: np.ndarray, slope_b: np.ndarray) -> None:
    """Fill `value` (B,) with Chamfer distances, and the slopes, unless they are empty, with their gradients."""
    for pair in prange(len(a)):
        value[pair] = _chamfer_of_pair(a[pair], b[pair], slope_a[pair], slope_b[pair])


@serial
def _chamfer_of_pair(a: np.ndarray, b: np.ndarray, slope_a: np.ndarray, slope_b: np.ndarray) -> float:
    axis, total = _widest_axis(b), 0.0
    queries, points = _slabs(a, axis), _slabs(b, axis)
    slope_a[:], slope_b[:] = 0, 0
    for _ in range(2):
        best, index = _search(queries, points)
        one_way = np.float32(0)
        for place in range(len(a)):
            best[place] = np.sqrt(best[place])
            one_way += best[place]
        for place in range(len(slope_a)):
            i, j = queries[1][place], points[1][index[place]]
            scale = 1 / (best[place] * len(a)) if best[place] > 0 else 0.0
            for k in range(3):
                slope_a[i, k] += (a[i, k] - b[j, k]) * scale
                slope_b[j, k] -= (a[i, k] - b[j, k]) * scale
        total += float(one_way) / len(a)
        a, b, slope_a, slope_b, queries, points = b, a, slope_b, slope_a, points, queries
    return total
