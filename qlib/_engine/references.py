"""Passing a named tuple to compiled helpers by reference.

Numba passes a tuple as its separate numbers, about ten for each array. A kernel's
arguments have hundreds, and generating those calls is a large part of compiling it.
Once the helpers are inlined, LLVM removes the reference.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, models, register_model


class ReferenceType(types.Type):
    """A pointer to a named tuple. A field that is one too is read as a reference."""

    def __init__(self, tuple_type: Any) -> None:
        self.tuple_type = tuple_type
        super().__init__(f"reference({tuple_type})")


@register_model(ReferenceType)
class ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, reference_type: ReferenceType) -> None:
        pointee = manager.lookup(reference_type.tuple_type).get_value_type()
        super().__init__(manager, reference_type, pointee.as_pointer())


@intrinsic
def make_reference(typing_context: Any, value: Any) -> Any:
    """Return a reference to a copy of `value`, valid until the caller returns."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.alloca_once_value(builder, args[0])

    return ReferenceType(value)(value), generate


def get_field_type(reference_type: ReferenceType, name: str) -> Any:
    tuple_type = reference_type.tuple_type
    field_type = tuple_type[tuple_type.fields.index(name)]
    is_nested = isinstance(field_type, types.NamedTuple)
    return ReferenceType(field_type) if is_nested else field_type


@infer_getattr
class ReferenceAttributes(AttributeTemplate):
    key = ReferenceType

    def generic_resolve(self, reference_type: ReferenceType, name: str) -> Any:  # type: ignore[override]
        return get_field_type(reference_type, name)


@lower_getattr_generic(ReferenceType)
def read_field(
    context: Any, builder: Any, reference_type: Any, pointer: Any, name: str
) -> Any:
    index = reference_type.tuple_type.fields.index(name)
    address = cgutils.gep_inbounds(builder, pointer, 0, index)
    is_nested = isinstance(get_field_type(reference_type, name), ReferenceType)
    return address if is_nested else builder.load(address)
