"""Numba's containers of LLVM code, without the work that only slows compilation.

Numba optimizes every function and generates its machine code, and does both again
within each of its callers. This module uses its private interfaces.
"""

from types import SimpleNamespace
from typing import Any

from llvmlite.binding import create_new_module_pass_manager
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class ModulePassLibrary(JITCodeLibrary):
    """Code that skips the passes over single functions, which the module's repeat."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class EntryPointLibrary(JITCodeLibrary):
    """Code that runs for long after each call from Python."""

    def add_ir_module(self, module: Any) -> None:
        """Leave the large wrapper that unboxes Python's arguments unoptimized."""
        for function in module.functions:
            if function.name.startswith("_ZN7cpython"):
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)


class ReaderLibrary(EntryPointLibrary, ModulePassLibrary):
    """A reader's code, which is never cached, so that compiling soon matters most."""


class LinkOnlyLibrary(ModulePassLibrary):
    """Code that is only ever linked into its callers, so it needs no machine code."""

    @property
    def codegen(self) -> Any:
        """With no machine code, there is no Python environment to attach to it."""
        return SimpleNamespace(set_env=lambda name, environment: None)

    def _finalize_final_module(self) -> None:
        self._finalized = True


class InlineOnlyLibrary(LinkOnlyLibrary):
    """Code that is only simplified, since it is optimized as part of its callers."""

    def _optimize_final_module(self) -> None:
        passes = create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(self._final_module, self._codegen._pass_builder())


class EntryPointCompiler(Compiler):
    """Numba's usual pipeline, which ends in the library of `get_library_class`."""

    def get_library_class(self) -> type:
        return EntryPointLibrary

    def compile_extra(self, function: Any) -> Any:
        codegen = self.state.targetctx.codegen()
        self.state.library = self.get_library_class()(codegen, function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class HelperCompiler(EntryPointCompiler):
    """The pipeline for a function that only other compiled functions call."""

    def get_library_class(self) -> type:
        return InlineOnlyLibrary if self.state.flags.forceinline else LinkOnlyLibrary
