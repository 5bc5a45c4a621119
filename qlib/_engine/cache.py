"""Compiling qlib's own kernels, and storing their machine code on disk.

Numba's cache notices edits to one file only, never removes stale entries, and fails on
a read-only or damaged directory. This one is a best effort: whatever it cannot load or
store is compiled in memory. It uses Numba's private interfaces.
"""

import hashlib
import inspect
import os
import pickle
import shutil
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from qlib._engine.call_graph import rebind_function
from qlib._engine.code_libraries import EntryPointCompiler
from qlib._hashing import hash_source_tree

ENGINE = Path(__file__).parent
CHECKSUM_LENGTH = 32


def compile_cached(
    function: Callable,
    signature: Any,
    variant: str = "",
    allocates: bool = False,
    is_long_running: bool = False,
) -> Callable:
    """Compile a function of qlib's for one `signature`, or load it from disk.

    `variant` must tell apart the closures of one function. The result releases the
    GIL. Unless it `allocates`, it keeps no reference counts, and is much faster for it.
    If it `is_long_running` it compiles sooner, but a call from Python costs a few
    microseconds more, and a kernel cannot call it through a pointer.
    """
    copy = rebind_function(function, {})
    copy.__qualname__ = f"{function.__name__}{variant}"
    options: dict[str, Any] = {"nogil": True, "_nrt": allocates}
    if is_long_running:
        options |= {"pipeline_class": EntryPointCompiler, "no_cfunc_wrapper": True}
    dispatcher = numba.njit(**options)(copy)
    dispatcher._cache = KernelCache(copy.__qualname__, Path(inspect.getfile(function)))
    dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


def get_cache_roots() -> list[Path]:
    """Return the directories to try, in order. `NUMBA_CACHE_DIR` overrides them."""
    installation = "qlib-" + hashlib.sha256(os.fsencode(ENGINE)).hexdigest()[:12]
    if configured := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(configured, installation)]
    user_directory = Path(user_cache_dir("numba", False), installation)
    return [ENGINE / "__pycache__" / "compiled", user_directory]


@cache
def hash_kernel_sources(package: Path) -> str:
    """Return a digest of all that the kernels in `package` can be compiled from."""
    sources = hash_source_tree(package, ENGINE, ENGINE.parent / "core")
    versions = numba.__version__, sys.implementation.cache_tag
    return hashlib.sha256(repr((sources, versions)).encode()).hexdigest()[:12]


class KernelCache(NullCache):
    """One checksummed file for each kernel, in a directory for each source version."""

    def __init__(self, name: str, source_file: Path) -> None:
        package = source_file.parent
        self.name, self.package_name = name, package.name
        self.directory_name = f"{package.name}-{hash_kernel_sources(package)}"

    def get_paths(self, signature: Any, codegen: Any) -> list[Path]:
        key = repr((self.name, signature, codegen.magic_tuple())).encode()
        file_name = hashlib.sha256(key).hexdigest()[:24]
        return [root / self.directory_name / file_name for root in get_cache_roots()]

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        for path in self.get_paths(signature, context.codegen()):
            with suppress(OSError):
                content = path.read_bytes()
                checksum, payload = content[:CHECKSUM_LENGTH], content[CHECKSUM_LENGTH:]
                if checksum == hashlib.sha256(payload).digest():
                    rtsys.initialize(context)
                    return CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # Addresses are valid in one process.
            return
        payload = dumps(result._reduce())
        for path in self.get_paths(signature, result.codegen):
            for directory in path.parents[1].glob(f"{self.package_name}-*"):
                if directory != path.parent:
                    shutil.rmtree(directory, ignore_errors=True)
            temporary = path.with_suffix(f".{uuid.uuid4().hex[:8]}")
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                temporary.write_bytes(hashlib.sha256(payload).digest() + payload)
                temporary.replace(path)
                return
            except OSError:
                with suppress(OSError):
                    temporary.unlink()
