"""Matrix products for the DQN's network.

About half of a rectified layer's outputs are 0, and so are their derivatives. A small
product skips those terms, which BLAS cannot do. A large one is left to BLAS. Numba
cannot keep a row of sums in registers, so the inner loops are generated.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload, register_jitable

from qlib._engine.allocation import CACHE_LINE_BYTES
from qlib._engine.call_graph import rebind_function
from qlib._engine.jit import CALL_OPTIONS, view_as_matrix
from qlib._engine.vector_code import (
    INDEX,
    Matrix,
    define_matrix_function,
    loop_by,
    loop_over_tiles,
    select_minimum,
    shuffle_lanes,
    sum_lanes,
)

MAX_SMALL_SIZE = 128 * 128  # of a factor, which may be copied to the stack
PRODUCT_TILES = (1, 64), (4, 16), (8, 8), (8, 4), (8, 2), (8, 1)  # They fit registers.
MAX_DOT_WIDTH, MIN_DOT_LENGTH = 3, 32  # Where inner products are faster than tiles.
DOT_TILE = 4, 8  # The rows and the terms that inner products take at once.
TRANSPOSE_TILES = 8, 4, 2, 1


def multiply_matrices(a: np.ndarray, b: np.ndarray, product: np.ndarray) -> None:
    """Set `product` to a @ b. Each factor is contiguous, or the transpose of that."""
    np.dot(a, b, product)


# Of the DQN's compiled code, only the call of BLAS needs reference counts.
multiply_with_blas = register_jitable(_nrt=True)(rebind_function(multiply_matrices, {}))


@overload(multiply_matrices, strict=False, jit_options=CALL_OPTIONS)
def select_multiply_matrices(a: Any, b: Any, product: Any) -> Callable:
    return multiply_compiled


def multiply_compiled(a: np.ndarray, b: np.ndarray, product: np.ndarray) -> None:
    if max(a.size, b.size) > MAX_SMALL_SIZE:
        multiply_with_blas(a, b, product)
        return
    a_space, b_space = allocate_on_stack(a), allocate_on_stack(b)
    (m, k), n = a.shape, b.shape[1]
    a_rows = view_as_matrix(a, m, k)
    if a.strides[1] != a.itemsize:
        a_rows = view_as_matrix(a_space, m, k)
        transpose_by_tiles(view_as_matrix(a, k, m), a_rows)
    # Tiles read the rows of b, and inner products its columns.
    uses_tiles = n > MAX_DOT_WIDTH or k < MIN_DOT_LENGTH
    height, width = (k, n) if uses_tiles else (n, k)
    b_lines = view_as_matrix(b, height, width)
    if uses_tiles != (b.strides[1] == b.itemsize):
        b_lines = view_as_matrix(b_space, height, width)
        transpose_by_tiles(view_as_matrix(b, width, height), b_lines)
    if uses_tiles:
        multiply_by_tiles(a_rows, b_lines, product)
    else:
        multiply_by_inner_products(a_rows, b_lines, product)


@define_matrix_function
def multiply_by_tiles(builder: Any, a: Matrix, b: Matrix, product: Matrix) -> None:
    """Fill `product` with the widest tile that fits. Only a single row skips zeros."""
    for height, width in PRODUCT_TILES:
        with builder.if_then(builder.icmp_signed(">=", product.width, INDEX(width))):
            flags = flag_nonzeros(builder, a) if height == 1 else None
            with (
                loop_over_tiles(builder, product.width, width) as column,
                loop_by(builder, product.height, height) as first_row,
            ):
                rows = list_tile_rows(builder, a, first_row, height)
                sums = [allocate_sum(builder, a, width) for _ in rows]
                with loop_over_terms(builder, a, first_row, flags) as k:
                    vector = b.load(k, column, width)
                    for row, total in zip(rows, sums, strict=True):
                        factor = a.load(row, k, 1)
                        factors = shuffle_lanes(builder, factor, factor, [0] * width)
                        add_product(builder, total, factors, vector)
                for row, total in zip(rows, sums, strict=True):
                    product.store(row, column, builder.load(total))
            builder.ret_void()


@define_matrix_function
def multiply_by_inner_products(
    builder: Any, a: Matrix, b_columns: Matrix, product: Matrix
) -> None:
    """Set `product` to a @ b_columns.T, with vectors of terms and then single ones."""
    height, length = DOT_TILE
    vector_stop = builder.and_(a.width, INDEX(-length))

    def add_terms(k: Any, count: int) -> None:
        vector = b_columns.load(column, k, count)
        for row, total in zip(rows, sums, strict=True):
            add_product(builder, total, a.load(row, k, count), vector)

    with loop_by(builder, product.height, height) as first_row:
        rows = list_tile_rows(builder, a, first_row, height)
        with loop_by(builder, product.width, 1) as column:
            sums = [allocate_sum(builder, a, length) for _ in rows]
            with loop_by(builder, vector_stop, length) as k:
                add_terms(k, length)
            sums = [
                cgutils.alloca_once_value(builder, sum_lanes(builder, builder.load(x)))
                for x in sums
            ]
            with loop_by(builder, builder.sub(a.width, vector_stop), 1) as k:
                add_terms(builder.add(vector_stop, k), 1)
            for row, total in zip(rows, sums, strict=True):
                product.store(row, column, builder.load(total))


def list_tile_rows(builder: Any, a: Matrix, first_row: Any, height: int) -> list:
    """Return `height` rows from `first_row`. The last row of `a` repeats as needed."""
    last_row = builder.sub(a.height, INDEX(1))
    rows = [builder.add(first_row, INDEX(i)) for i in range(height)]
    return [select_minimum(builder, row, last_row) for row in rows]


def allocate_sum(builder: Any, a: Matrix, length: int) -> Any:
    """Return a variable that holds `length` zeros of the type of `a`."""
    zeros = ir.VectorType(a.element_type, length)(None)
    return cgutils.alloca_once_value(builder, zeros)


def add_product(builder: Any, total: Any, x: Any, y: Any) -> None:
    """Generate `total += x * y`, fused where the processor can."""
    term = builder.fmul(x, y, flags=["contract"])
    builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)


def flag_nonzeros(builder: Any, a: Matrix) -> Any:
    """Return bytes with a bit for each value of `a`, which is set unless that is 0.

    The bits of the last few values are always set, which is harmless.
    """
    flags = cgutils.alloca_once(builder, cgutils.int8_t, MAX_SMALL_SIZE // 8 + 16)
    group_type = ir.IntType(32)

    def store_group(index: Any, bits: Any) -> None:
        address = builder.gep(flags, [builder.lshr(index, INDEX(3))])
        builder.store(bits, builder.bitcast(address, group_type.as_pointer()), align=1)

    size = builder.and_(builder.mul(a.height, a.width), INDEX(-group_type.width))
    with loop_by(builder, size, group_type.width) as index:
        values = a.load(INDEX(0), index, group_type.width)
        is_nonzero = builder.fcmp_unordered("!=", values, values.type(None))
        store_group(index, builder.bitcast(is_nonzero, group_type))
    store_group(size, group_type(-1))
    return flags


@contextmanager
def loop_over_terms(builder: Any, a: Matrix, row: Any, flags: Any) -> Iterator:
    """Loop over the columns of `a`: given `flags`, only those set for this `row`."""
    if flags is None:
        with loop_by(builder, a.width, 1) as k:
            yield k
        return
    with loop_by(builder, a.width, 64) as first:
        position = builder.add(builder.mul(row, a.width), first)
        address = builder.gep(flags, [builder.lshr(position, INDEX(3))])
        wide = builder.load(
            builder.bitcast(address, ir.IntType(128).as_pointer()), align=1
        )
        shift = builder.zext(builder.and_(position, INDEX(7)), wide.type)
        count = select_minimum(builder, builder.sub(a.width, first), INDEX(64))
        mask = builder.lshr(INDEX(-1), builder.sub(INDEX(64), count))
        mask = builder.and_(mask, builder.trunc(builder.lshr(wide, shift), INDEX))
        remaining = cgutils.alloca_once_value(builder, mask)
        with loop_by(builder, builder.ctpop(mask), 1):
            bits = builder.load(remaining)
            builder.store(builder.and_(bits, builder.sub(bits, INDEX(1))), remaining)
            yield builder.add(first, builder.cttz(bits, cgutils.true_bit))


@define_matrix_function
def transpose_by_tiles(builder: Any, source: Matrix, destination: Matrix) -> None:
    """Set `destination` to `source.T`, with the largest square tile that fits."""
    side = select_minimum(builder, source.height, source.width)
    for n in TRANSPOSE_TILES:
        with builder.if_then(builder.icmp_signed(">=", side, INDEX(n))):
            with (
                loop_over_tiles(builder, source.height, n) as row,
                loop_over_tiles(builder, source.width, n) as column,
            ):
                tile = [
                    source.load(builder.add(row, INDEX(i)), column, n) for i in range(n)
                ]
                for i, vector in enumerate(transpose_vectors(builder, tile)):
                    destination.store(builder.add(column, INDEX(i)), row, vector)
            builder.ret_void()


def transpose_vectors(builder: Any, rows: list) -> list:
    """Transpose a square of vectors, by swapping ever larger off-diagonal blocks."""
    n = len(rows)
    for block in (2**j for j in range(n.bit_length() - 1)):
        upper = [n + j - block if j & block else j for j in range(n)]
        lower = [n + j if j & block else j + block for j in range(n)]
        rows = [
            shuffle_lanes(
                builder,
                rows[i & ~block],
                rows[i | block],
                lower if i & block else upper,
            )
            for i in range(n)
        ]
    return rows


@intrinsic
def allocate_on_stack(typing_context: Any, prototype: Any) -> Any:
    """Return `MAX_SMALL_SIZE` values of `prototype.dtype`, local to the caller."""
    array_type = types.Array(prototype.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element_type = context.get_value_type(prototype.dtype)
        data = cgutils.alloca_once(builder, element_type, MAX_SMALL_SIZE)
        data.align = CACHE_LINE_BYTES
        array = context.make_array(array_type)(context, builder)
        size = context.get_abi_sizeof(element_type)
        context.populate_array(
            array,
            data=data,
            shape=[INDEX(MAX_SMALL_SIZE)],
            strides=[INDEX(size)],
            itemsize=size,
            meminfo=None,
        )
        return array._getvalue()

    return array_type(prototype), generate
