"""What the compiled loops share. `SparseModel` documents the arrays that they take."""

from collections.abc import Callable

import numba
import numpy as np
from numba.extending import register_jitable

from qlib._engine.cache import compile_cached
from qlib._engine.jit import CALL_OPTIONS, inline

# From this many edges on, vector instructions sum a dense row faster.
MIN_DENSE_EDGES = 16

_compiled_kernels: dict[Callable, Callable] = {}


def run_kernel[T](
    function: Callable[..., T], *arguments: object, allocates: bool = False
) -> T:
    """Call `function` compiled. Its argument types must be the same in every call."""
    if function not in _compiled_kernels:
        signature = tuple(map(numba.typeof, arguments))
        _compiled_kernels[function] = compile_cached(
            function, signature, allocates=allocates
        )
    return _compiled_kernels[function](*arguments)


@register_jitable(**CALL_OPTIONS, fastmath={"reassoc", "contract"})
def sum_products(x: np.ndarray, y: np.ndarray) -> float:
    """Return the dot product of `x` and the first `len(x)` entries of `y`.

    The terms are added in any order, so that the loop can be vectorized.
    """
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@inline
def get_taken_pairs(
    pair_offsets: np.ndarray, choices: np.ndarray, epsilon: float, s: int
) -> tuple[np.uint32, np.uint32]:
    """Return the begin and end of the pairs that an ε-greedy policy can take in `s`."""
    if epsilon > 0 or choices[s] < 0:
        return pair_offsets[s], pair_offsets[np.uint32(s + 1)]
    return np.uint32(choices[s]), np.uint32(choices[s] + 1)


@inline
def compute_probability(
    epsilon: float, pair_count: np.uint32, is_greedy: bool
) -> float:
    """Return the ε-greedy probability of one of the `pair_count` pairs taken."""
    return epsilon / pair_count + (1 - epsilon) * is_greedy if epsilon > 0 else 1.0


@inline
def sum_edges(
    offsets: np.ndarray,
    successors: np.ndarray,
    weights: np.ndarray,
    is_dense: np.ndarray,
    row: int,
    v: np.ndarray,
    total: float,
) -> float:
    """Return `total` plus the weighted values `v` of the successors of one `row`."""

    def get_term(index: np.int64) -> float:  # An unsigned index needs no wraparound.
        return weights[np.uint64(index)] * v[successors[np.uint64(index)]]

    edge, end = np.int64(offsets[row]), np.int64(offsets[np.uint64(row + 1)])
    if end - edge >= 4:
        if end - edge >= MIN_DENSE_EDGES and is_dense[row]:
            return total + sum_products(weights[edge:end], v[successors[edge] :])
        while end - edge >= 4:  # Independent additions are faster, and round less.
            first = get_term(edge) + get_term(edge + 1)
            total += first + (get_term(edge + 2) + get_term(edge + 3))
            edge += 4
    if end - edge >= 2:
        total = total + get_term(edge) + get_term(edge + 1)
        edge += 2
    return total + get_term(edge) if edge < end else total
