"""Generating LLVM code that works on vectors, which Numba has no type for.

LLVM adapts vectors of any length to the processor's registers.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import batched
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

INDEX = ir.IntType(64)


class Matrix(NamedTuple):
    """Generates the loads and stores of a contiguous matrix."""

    builder: Any
    element_type: Any
    data: Any
    height: Any
    width: Any

    def locate(self, row: Any, column: Any, length: int) -> Any:
        """Return a pointer to the vector of `length` values from (row, column)."""
        offset = self.builder.add(self.builder.mul(row, self.width), column)
        pointer_type = ir.VectorType(self.element_type, length).as_pointer()
        return self.builder.bitcast(self.builder.gep(self.data, [offset]), pointer_type)

    def load(self, row: Any, column: Any, length: int) -> Any:
        return self.builder.load(self.locate(row, column, length), align=1)

    def store(self, row: Any, column: Any, vector: Any) -> None:
        pointer = self.locate(row, column, vector.type.count)
        self.builder.store(vector, pointer, align=1)


def define_matrix_function(generate_body: Callable) -> Callable:
    """Turn `generate_body(builder, *matrices)` into a function of contiguous arrays.

    The result is for compiled code. It is never inlined, which keeps compilation short.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        array_type, values = signature.args[0].dtype, []
        for value in cgutils.unpack_tuple(builder, args[0]):
            array = context.make_array(array_type)(context, builder, value)
            values += [array.data, *cgutils.unpack_tuple(builder, array.shape)]
        function = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(ir.VoidType(), [value.type for value in values]),
            f"qlib.{generate_body.__name__}.{array_type.dtype}",
        )
        if function.is_declaration:
            function.linkage = "linkonce_odr"
            function.attributes.add("noinline")
            function.attributes.add("optsize")  # Unrolling gains nothing.
            body = ir.IRBuilder(function.append_basic_block())
            element_type = context.get_value_type(array_type.dtype)
            fields = batched(function.args, 3, strict=True)
            generate_body(body, *(Matrix(body, element_type, *f) for f in fields))
            body.ret_void()
        builder.call(function, values)

    @intrinsic
    def call_function(typing_context: Any, *matrices: Any) -> Any:
        return types.void(types.StarArgTuple.from_types(matrices)), generate

    return call_function


@intrinsic
def count_bits(typing_context: Any, mask: Any) -> Any:
    """Return `mask.bit_count()`, in compiled code."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.uint64(types.uint64), generate


def pack_vector(builder: Any, values: list) -> Any:
    """Return a vector whose lanes are `values`."""
    vector = ir.VectorType(values[0].type, len(values))(None)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, INDEX(lane))
    return vector


def shuffle_lanes(builder: Any, x: Any, y: Any, lanes: list[int]) -> Any:
    """Return the given lanes of the concatenation of the vectors x and y."""
    indices = ir.VectorType(ir.IntType(32), len(lanes))(lanes)
    return builder.shuffle_vector(x, y, indices)


def sum_lanes(builder: Any, x: Any) -> Any:
    """Return the sum of a power of two of lanes, as a vector of one."""
    while half := x.type.count // 2:
        lanes = list(range(2 * half))
        low, high = (
            shuffle_lanes(builder, x, x, i) for i in (lanes[:half], lanes[half:])
        )
        x = builder.fadd(low, high)
    return x


def select_minimum(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.icmp_signed("<", x, y), x, y)


@contextmanager
def loop_by(builder: Any, stop: Any, step: int) -> Iterator:
    """Generate `for index in range(0, stop, step)`."""
    with cgutils.for_range_slice(builder, INDEX(0), stop, INDEX(step)) as (index, _):
        yield index


@contextmanager
def loop_over_tiles(builder: Any, stop: Any, size: int) -> Iterator:
    """Like `loop_by`, but the last tile moves back to end at `stop` ≥ `size`."""
    with loop_by(builder, stop, size) as index:
        yield select_minimum(builder, index, builder.sub(stop, INDEX(size)))
