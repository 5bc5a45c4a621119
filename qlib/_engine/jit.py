"""Making plain Python functions and methods callable from compiled code."""

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import (
    intrinsic,
    overload,
    overload_attribute,
    overload_method,
    register_jitable,
)

from qlib._engine.alias_table import multiply_wide, sample_alias_table
from qlib._engine.code_libraries import HelperCompiler
from qlib._engine.recording import Recorder
from qlib._engine.transition_sampler import MDPSimulator
from qlib.core import rules
from qlib.core.environment import Environment

# These functions allocate nothing, so they need no reference counts. None is called
# from Python or through a pointer, so none needs a wrapper or its own machine code.
CALL_OPTIONS: Any = {
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "forceinline": False,  # It would be inherited from the caller.
    "pipeline_class": HelperCompiler,
}
INLINE_OPTIONS: Any = CALL_OPTIONS | {"forceinline": True}

#: Lets compiled code call a function that neither allocates nor returns an array: a
#: caller that counts references would free a returned array twice.
inline: Callable[[Any], Any] = register_jitable(**INLINE_OPTIONS)


@inline
def copy_array(source: np.ndarray, destination: np.ndarray) -> None:
    """Do `destination[:] = source`, in a form that compiles far sooner."""
    for j in range(len(destination)):
        destination[j] = source[j]


@intrinsic
def view_as_matrix(typing_context: Any, array: Any, rows: Any, columns: Any) -> Any:
    """Return `array[: rows * columns].reshape(rows, columns)`, with no library call."""
    matrix_type = array.copy(ndim=2, layout="C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = context.make_array(array)(context, builder, args[0])
        matrix = context.make_array(matrix_type)(context, builder)
        strides = [builder.mul(args[2], source.itemsize), source.itemsize]
        context.populate_array(
            matrix,
            data=source.data,
            shape=args[1:],
            strides=strides,
            itemsize=source.itemsize,
            meminfo=None,
        )
        return matrix._getvalue()

    return matrix_type(array, types.intp, types.intp), generate


@intrinsic
def multiply_to_128_bits(typing_context: Any, x: Any, y: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.mul(*(builder.zext(arg, ir.IntType(128)) for arg in args))
        halves = builder.lshr(product, product.type(64)), product
        words = [builder.trunc(half, ir.IntType(64)) for half in halves]
        return context.make_tuple(builder, signature.return_type, words)

    return types.UniTuple(types.uint64, 2)(types.uint64, types.uint64), generate


@overload(multiply_wide, strict=False, jit_options=INLINE_OPTIONS)
def select_multiply_wide(x: Any, y: Any) -> Any:
    return lambda x, y: multiply_to_128_bits(x, y)


@overload(rules.convert_to_list, strict=False, inline="always")
def select_convert_to_list(row: Any) -> Any:
    return lambda row: row


def inline_method(owner: type, name: str, function: FunctionType) -> None:
    """Let compiled code call a method of the named tuple `owner`.

    Numba registers it for all tuples, so no two classes may use one name.
    """

    def select(self: Any, *args: Any) -> FunctionType | None:
        return function if getattr(self, "instance_class", None) is owner else None

    vars(select)["__signature__"] = inspect.signature(function)
    overload_method(types.BaseTuple, name, strict=False, jit_options=INLINE_OPTIONS)(
        select
    )


def inline_property(owner: type, name: str, function: Any) -> None:
    """Let compiled code read a property of the named tuple `owner`."""

    @overload_attribute(types.BaseNamedTuple, name, strict=False)
    def select(self: Any) -> Any:
        if name in self.fields:  # A reader's tuple, with a field of the same name.
            index = self.fields.index(name)
            return lambda self: self[index]
        return function if self.instance_class is owner else None


for function in rules.maximum, rules.argmax, rules.expectation, sample_alias_table:
    inline(function)
for built_in in rules.BUILT_IN:
    inline(built_in.target)
register_jitable(forceinline=True)(rules.sample_epsilon_greedy)
for tuple_class in Environment, MDPSimulator, Recorder:
    for member_name, member in vars(tuple_class).items():
        if isinstance(member, property):
            inline_property(tuple_class, member_name, member.fget)
        elif isinstance(member, FunctionType) and not member_name.startswith("_"):
            inline_method(tuple_class, member_name, member)
