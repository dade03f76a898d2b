"""Sparse convolution on the CPU: gather, multiply and scatter in one pass, with the sums in vector registers.

The register tile is LLVM IR on 16-float vectors, which LLVM maps to AVX-512, AVX2 or NEON.
Arrays are C-contiguous float32. Output channels are a multiple of 16, and input channels a multiple of 4.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, prange, types
from numba.core import cgutils
from numba.extending import intrinsic

from evobj.geometry.kernels import parallel, serial

LANES = 16
_BLOCK = 256  # output rows that stay in cache while all the kernel's offsets are applied
_PAIRS, _CHANNELS = 6, 4  # the tile's height in the convolution and in its weight gradient
_FEATURES = config.CPU_FEATURES if config.CPU_FEATURES is not None else binding.get_host_cpu_features().flatten()  # type: ignore[attr-defined]
_WIDEST = 4 if "+avx512f" in _FEATURES else 1  # vectors a tile row: as many as the registers hold
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


def _emit_tile(builder: Any, sums: list[Any], vectors: int, steps: Any, operands: Any) -> None:
    """Emit `sums[r][:] += scalars[r] * row[:]` for each step, where `operands(step)` gives (scalars, row) pointers."""

    def at(pointer: Any, vector: int) -> Any:
        return builder.bitcast(builder.gep(pointer, [steps.type(vector * LANES)]), _VECTOR.as_pointer())

    places = [[at(row, v) for v in range(vectors)] for row in sums]
    totals = [[cgutils.alloca_once_value(builder, builder.load(place, align=4)) for place in row] for row in places]
    first = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
    with cgutils.for_range(builder, steps) as loop:
        scalars, row = operands(loop.index)
        factors = [builder.load(at(row, v), align=4) for v in range(vectors)]
        for scalar, line in zip(scalars, totals, strict=True):
            one = builder.insert_element(_VECTOR(ir.Undefined), builder.load(scalar), ir.IntType(32)(0))
            spread = builder.shuffle_vector(one, one, first)
            for factor, total in zip(factors, line, strict=True):
                product = builder.fmul(spread, factor, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
    for row, line in zip(places, totals, strict=True):
        for place, total in zip(row, line, strict=True):
            builder.store(builder.load(total), place, align=4)


def _emit_prefetch(builder: Any, pointer: Any) -> None:
    """Emit a hint that data will be read soon. Any address is allowed."""
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(prefetch, [builder.bitcast(pointer, cgutils.voidptr_t), *map(cgutils.int32_t, (0, 3, 1))])


def _tile(gradient: bool) -> Any:
    """Make the intrinsic `tile(x, w, y, source, target, k, at)`, which covers every output channel.

    The convolution adds `x[source[p]] @ w[k]` to `y[target[p]]` for `_PAIRS` pairs from `at[0]`. The gradient adds the
    outer products of `x[source[p]]` and `y[target[p]]` over `at[1]` pairs to `_CHANNELS` rows of `w[k]` from `at[0]`.
    """

    def codegen(context: Any, builder: Any, signature: Any, args: Any) -> None:
        x, w, y, source, target = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:5], args, strict=False)
        )
        k, (start, count) = args[5], cgutils.unpack_tuple(builder, args[6])
        _, inputs, outputs = cgutils.unpack_tuple(builder, w.shape)
        integer = start.type

        def row(array: Any, index: Any, width: Any, column: Any) -> Any:
            return builder.gep(array.data, [builder.add(builder.mul(index, width), column)])

        def item(array: Any, index: Any) -> Any:
            return builder.load(builder.gep(array.data, [index]))

        def weights(channel: Any, column: Any) -> Any:
            return row(w, builder.add(builder.mul(k, inputs), channel), outputs, column)

        def emit(column: Any, vectors: int) -> None:
            lines = [builder.add(start, integer(r)) for r in range(_CHANNELS if gradient else _PAIRS)]
            if gradient:
                sums = [weights(channel, column) for channel in lines]

                def operands(step: Any) -> Any:
                    scalars = [row(x, item(source, step), inputs, channel) for channel in lines]
                    return scalars, row(y, item(target, step), outputs, column)
            else:
                sums = [row(y, item(target, pair), outputs, column) for pair in lines]
                sources = [item(source, pair) for pair in lines]
                for pair in lines:  # the next tile's inputs, which the processor cannot foresee
                    coming = item(source, builder.add(pair, integer(_PAIRS)))
                    for first in (0, LANES):
                        _emit_prefetch(builder, row(x, coming, inputs, integer(first)))

                def operands(step: Any) -> Any:
                    return [row(x, index, inputs, step) for index in sources], weights(step, column)

            _emit_tile(builder, sums, vectors, count if gradient else inputs, operands)

        with cgutils.for_range_slice(builder, integer(0), outputs, integer(_WIDEST * LANES)) as (column, _):
            for vectors in range(1, _WIDEST + 1):
                left = builder.sub(outputs, column)
                with builder.if_then(
                    builder.icmp_signed(">=" if vectors == _WIDEST else "==", left, integer(vectors * LANES))
                ):
                    emit(column, vectors)

    def tile(typing: Any, x: Any, w: Any, y: Any, source: Any, target: Any, k: Any, at: Any) -> Any:
        return types.void(x, w, y, source, target, types.int64, types.UniTuple(types.int64, 2)), codegen

    return intrinsic(tile)


_convolution_tile, _gradient_tile = _tile(gradient=False), _tile(gradient=True)


@serial
def _list_pairs(inputs: np.ndarray, start: int, source: np.ndarray, target: np.ndarray) -> int:
    """List the (input, output) rows that one offset joins in a block of outputs from `start`. Returns their number."""
    count = np.uint64(0)  # unsigned, so that numba does not check for negative indices
    for i in range(len(inputs)):
        row = inputs[i]
        source[count], target[count] = row, start + i
        count += np.uint64(row >= 0)
    return np.int64(count)  # type: ignore[return-value]


@serial
def _convolve_block(x: np.ndarray, w: np.ndarray, table: np.ndarray, y: np.ndarray, start: int, end: int) -> None:
    source, target = np.zeros(_BLOCK + 2 * _PAIRS, np.int64), np.empty(_BLOCK + _PAIRS, np.int64)
    flat = y[start:end].reshape(-1)
    for i in range(len(flat)):
        flat[i] = 0
    for k in range(len(w)):
        count = _list_pairs(table[k, start:end], start, source, target)
        for spare in range(count, count + _PAIRS):  # a tile loads before it stores, so a repeated pair counts once
            source[spare], target[spare] = source[count - 1], target[count - 1]
        for pair in range(0, count, _PAIRS):
            _convolution_tile(x, w, y, source, target, k, (pair, count))


@serial
def _finish(y: np.ndarray, scale: np.ndarray, shift: np.ndarray, skip: np.ndarray) -> None:
    """Takes several rows as one flat array, since a single one is too short for a fast loop."""
    if len(skip):
        for i in range(len(y)):
            y[i] = max(y[i] * scale[i] + shift[i] + skip[i], np.float32(0))
    else:
        for i in range(len(y)):
            y[i] = max(y[i] * scale[i] + shift[i], np.float32(0))


@parallel
def convolve(
    x: np.ndarray, w: np.ndarray, table: np.ndarray, y: np.ndarray, affine: np.ndarray, skip: np.ndarray
) -> None:
    """Set `y[i]` to the sum over k of `x[table[k, i]] @ w[k]`, passing over entries of -1.

    Unless `affine` is empty, follow with `relu(y * affine[0] + affine[1] + skip)`. `skip` may be empty too.
    `affine` is (2, R * channels): the same values for each of R rows.
    """
    blocks, width = -(-len(y) // (2 * _BLOCK)) * 2, y.shape[1]  # an even number of equal blocks, for two threads
    for block in prange(blocks):
        start, end = np.int64(block) * len(y) // blocks, (np.int64(block) + 1) * len(y) // blocks
        _convolve_block(x, w, table, y, start, end)
        if len(affine):
            rows = affine.shape[1] // width
            for first in range(start, end, rows):
                last = min(first + rows, end)
                _finish(y[first:last].reshape(-1), affine[0], affine[1], skip[first:last].reshape(-1))


@serial
def _gradient_part(x: np.ndarray, dy: np.ndarray, table: np.ndarray, dw: np.ndarray, part: int, parts: int) -> None:
    source, target = np.empty(_BLOCK + 1, np.int64), np.empty(_BLOCK + 1, np.int64)
    for start in range(0, len(dy), _BLOCK):
        for k in range(part, len(dw), parts):
            count = _list_pairs(table[k, start : start + _BLOCK], start, source, target)
            for channel in range(0, x.shape[1], _CHANNELS):
                _gradient_tile(x, dw, dy, source, target, k, (channel, count))


@parallel
def weight_gradient(x: np.ndarray, dy: np.ndarray, table: np.ndarray, dw: np.ndarray, parts: int) -> None:
    """Add to `dw` the gradient of `convolve` for its weights. Each of `parts` threads takes its own offsets."""
    for part in prange(parts):
        _gradient_part(x, dy, table, dw, np.int64(part), parts)
