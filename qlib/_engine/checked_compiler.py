"""A Numba compiler for readers' functions, which raises where Python would differ.

It checks indices and integer arithmetic, and lets an interrupt end a loop. It
uses Numba's private interfaces.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils, errors
from numba.core.compiler import DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.ir_utils import get_definition, guard
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering
from numba.core.untyped_passes import IRProcessing
from numba.extending import models, register_model, typeof_impl

from qlib._engine.code_libraries import EntryPointCompiler, ReaderLibrary
from qlib._engine.generator_methods import INTEGERS_BELOW
from qlib._engine.threads import INTERRUPT_FLAG
from qlib._engine.user_functions import UndeclaredField
from qlib.core.environment import Environment

CHECKED_INSTRUCTIONS = {
    operator.add: "sadd_with_overflow",
    operator.sub: "ssub_with_overflow",
    operator.mul: "smul_with_overflow",
}
INTEGER_ADVICE = (
    "compiled whole numbers have 64 bits and no negative powers: use a float, "
    "as in 2.0**k"
)


def jit_checked(function: Callable) -> Any:
    """Return a Numba dispatcher that compiles `function` with the checks."""
    if "pow" in function.__code__.co_names:
        function.__globals__.setdefault("pow", jit_checked(lambda x, y: x**y))
    options: dict[str, Any] = {"boundscheck": True, "nogil": True, "forceinline": True}
    return numba.njit(pipeline_class=CheckedCompiler, **options)(function)


class CheckedLower(Lower):
    """Translates typed code to LLVM, with the checks added."""

    def pre_lower(self) -> None:
        super().pre_lower()
        # Numba would copy the counters of `env`, and leave the original unchanged.
        stored_types = [self.fndesc.restype]
        if self.func_ir.is_generator:
            stored_types += self.fndesc.typemap.values()
        if any(map(is_environment, stored_types)):
            raise errors.TypingError("env cannot be returned, or used in a generator")
        loops = numba.core.analysis.compute_cfg_from_blocks(self.blocks).loops()
        # A check would slow an innermost `for` loop, and such a loop ends anyway.
        self.interruptible_blocks = [
            self.blocks[header]
            for header, loop in loops.items()
            if len(loop.body & loops.keys()) > 1
            or not any(self.blocks[header].find_exprs(op="iternext"))
        ]

    def pre_block(self, block: Any) -> None:
        super().pre_block(block)
        if any(block is other for other in self.interruptible_blocks):
            address = ir.IntType(64)(INTERRUPT_FLAG.ctypes.data)
            pointer = self.builder.inttoptr(address, cgutils.voidptr_t)
            flag = self.builder.load_atomic(pointer, "monotonic", align=1)
            is_set = cgutils.is_not_null(self.builder, flag)
            self.raise_if(is_set, InterruptedError, "training was interrupted")

    def lower_expr(self, result_type: Any, expression: Any) -> Any:
        is_inversion = expression.op == "unary" and expression.fn is operator.invert
        if is_inversion and isinstance(result_type, types.Boolean):
            raise errors.TypingError("~True is -2 in Python: write `not`", self.loc)
        return super().lower_expr(result_type, expression)

    def lower_binop(self, result_type: Any, expression: Any, op: Callable) -> Any:
        signature = self.fndesc.calltypes[expression]
        if all(
            type == types.int64 for type in (signature.return_type, *signature.args)
        ):
            self.check_integer_operation(expression, op)
        return super().lower_binop(result_type, expression, op)

    def check_integer_operation(self, expression: Any, op: Callable) -> None:
        builder = self.builder
        left, right = (
            self.context.cast(
                builder, self.loadvar(x.name), self.typeof(x.name), types.int64
            )
            for x in (expression.lhs, expression.rhs)
        )
        if op in CHECKED_INSTRUCTIONS:
            result = getattr(builder, CHECKED_INSTRUCTIONS[op])(left, right)
            is_wrong = builder.extract_value(result, 1)
        elif op in (operator.pow, operator.lshift):
            test = is_power_inexact if op is operator.pow else is_shift_inexact
            signature = types.boolean(types.int64, types.int64)
            arguments = left, right
            is_wrong = self.context.compile_internal(
                builder, test, signature, arguments
            )
        else:
            return
        message = f"line {self.loc.line} of {self.fndesc.qualname}: {INTEGER_ADVICE}"
        self.raise_if(is_wrong, OverflowError, message)

    def raise_if(self, condition: Any, error_class: type, message: str) -> None:
        with cgutils.if_unlikely(self.builder, condition):
            self.return_exception(error_class, (message,), loc=self.loc)

    # The caller keeps `env` alive. Counting references to its 40 arrays at every call
    # of a method would take most of a learner's time.

    def incref(self, value_type: Any, value: Any) -> None:
        if not is_environment(value_type):
            super().incref(value_type, value)

    def decref(self, value_type: Any, value: Any) -> None:
        if not is_environment(value_type):
            super().decref(value_type, value)


def is_environment(value_type: Any) -> bool:
    """Return whether a Numba type is `Environment`, or one of its bound methods."""
    owner_type = getattr(value_type, "this", value_type)
    return getattr(owner_type, "instance_class", None) is Environment


def is_power_inexact(base: int, exponent: int) -> bool:
    if exponent < 0:
        return abs(base) != 1
    return abs(float(base)) ** float(exponent) >= 2.0**63


def is_shift_inexact(value: int, shift: int) -> bool:
    return shift < 0 or abs(float(value)) * 2.0 ** float(shift) >= 2.0**63


@register_pass(mutates_CFG=True, analysis_only=False)
class CheckedLowering(NativeLowering):
    _name = "qlib_checked_lowering"
    lowering_class = CheckedLower


@register_pass(mutates_CFG=False, analysis_only=False)
class OneArgumentIntegers(FunctionPass):
    """Redirects `rng.integers(n)`, for which Numba's own method wants two bounds."""

    _name = "qlib_one_argument_integers"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for call in block.find_exprs(op="call"):
                method = guard(get_definition, state.func_ir, call.func)
                is_integers = getattr(method, "attr", None) == "integers"
                if is_integers and len(call.args) == 1 and not call.kws:
                    method.attr = INTEGERS_BELOW
        return True


class CheckedCompiler(EntryPointCompiler):
    """Numba's usual pipeline, with `CheckedLowering` as its lowering pass."""

    def get_library_class(self) -> type:
        return ReaderLibrary

    def define_pipelines(self) -> list:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (CheckedLowering if step is NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.add_pass_after(OneArgumentIntegers, IRProcessing)
        pipeline.finalize()
        return [pipeline]


class UndeclaredType(types.Dummy):
    """The type of an `UndeclaredField`. It has no operations, so any use fails."""


register_model(UndeclaredType)(models.OpaqueModel)
typeof_impl.register(UndeclaredField)(
    lambda value, context: UndeclaredType("undeclared")
)
