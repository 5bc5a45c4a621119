"""The linear equations v = r + P v of one policy, solved to each state's own scale."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy from scipy import sparse
lazy from scipy.sparse import csgraph, linalg

from qlib._solvers.sparse_model import SparseModel

# Past this many expected changes of state, refinement cannot undo the rounding.
MAX_EFFECTIVE_HORIZON = 1e13
# Up to this horizon, a rounding error in a value is too small to accumulate.
SHORT_HORIZON = 1e3
# The residual at which refinement stops, and the largest that it may leave.
TARGET_RESIDUAL, MAX_RESIDUAL = 1e-15, 1e-13
MAX_REFINEMENTS = 12

type LinearSolver = Callable[[np.ndarray], np.ndarray]


class Values(NamedTuple):
    """State values `high + low`, with about twice the digits of a float, each (S,)."""

    high: np.ndarray
    low: np.ndarray
    #: The weight, at most 1, of a value's size in the tolerance of a comparison. It
    #: falls with the horizon, over which a tolerated error would be repeated.
    noise: np.ndarray


class PolicyEvaluator:
    """Evaluates policies of one model, by the method that suits its graph.

    Elimination is fast on chains and grids. Its factors fill in if the bandwidth is
    large, as in a random graph; there a Krylov method is tried first.
    """

    def __init__(self, model: SparseModel) -> None:
        self.model = model
        self.bandwidth = compute_bandwidth(model)
        self.is_iterative = self.bandwidth**2 > max(300**2, 20 * model.state_count)

    def evaluate_policy(self, policy: np.ndarray) -> Values:
        """Solve for `policy`, (L,). A state with no probabilities is worth 0.

        Raises:
            ArithmeticError: The values cannot be computed accurately.
        """
        equations = BellmanEquations(self.model, policy)
        if self.is_iterative:
            try:
                return equations.refine(make_krylov_solver(equations.matrix))
            except ArithmeticError:
                self.is_iterative = False
        return equations.refine(make_direct_solver(equations.matrix))


class BellmanEquations:
    """One policy's equations, each divided by the probability of leaving its state."""

    def __init__(self, model: SparseModel, policy: np.ndarray) -> None:
        P = model.build_transition_matrix(policy)
        exits = model.sum_by_state(policy * model.exits)
        exits[model.sum_by_state(policy) == 0] = 1
        outflows = exits + P.sum(axis=1)
        self.tails = np.repeat(np.arange(len(exits)), np.diff(P.indptr))
        P.data /= outflows[self.tails]
        self.heads, self.weights, self.exits = P.indices, P.data, exits / outflows
        with np.errstate(over="ignore"):  # `refine` raises the error.
            self.rewards = model.sum_by_state(policy * model.rewards) / outflows
        self.matrix = sparse.eye_array(len(exits), format="csr") - P

    def compute_residuals(self, values: Values) -> tuple[np.ndarray, np.ndarray]:
        """Return r + P v - v, and the size of the terms that it sums, each (S,).

        The terms are differences of values, so the result keeps its accuracy when
        the values are far larger than the rewards.
        """
        (high, low, noise), tails, heads = values, self.tails, self.heads
        terms = self.weights * (high[heads] - high[tails] + (low[heads] - low[tails]))
        residuals = self.rewards - self.exits * high - self.exits * low
        residuals += np.bincount(tails, terms, len(high))
        scales = abs(self.rewards) + (self.exits + noise) * abs(high)
        return residuals, scales + np.bincount(tails, abs(terms), len(high)) + 1e-290

    def refine(self, solve_linear: LinearSolver) -> Values:
        """Solve, then correct the solution until every state's residual is rounding."""
        horizons = solve_linear(np.ones(len(self.rewards)))
        if not ((horizons > 0.5) & (horizons < MAX_EFFECTIVE_HORIZON)).all():
            raise make_horizon_error()
        noise = np.minimum(1, SHORT_HORIZON / horizons)
        values = Values(solve_linear(self.rewards), np.zeros(len(noise)), noise)
        for refinement in range(MAX_REFINEMENTS):
            if not np.isfinite(values.high).all():
                raise OverflowError("the values overflow; scale the rewards down")
            residuals, scales = self.compute_residuals(values)
            if refinement > 0:  # Large states' rounding must not hide small residuals.
                residuals[abs(residuals) <= TARGET_RESIDUAL * scales] = 0
            if not residuals.any():
                return values
            correction = values.low + solve_linear(residuals)
            high = values.high + correction
            values = Values(high, correction - (high - values.high), noise)
        residuals, scales = self.compute_residuals(values)
        if not (abs(residuals) <= MAX_RESIDUAL * scales).all():
            raise make_horizon_error()
        return values


def make_horizon_error() -> ArithmeticError:
    """Return the error for equations that are singular to working precision."""
    return ArithmeticError(
        f"rewards count for about {MAX_EFFECTIVE_HORIZON:g} steps or more, too many to "
        "sum accurately; use a smaller gamma, or give horizon="
    )


def make_direct_solver(matrix: sparse.csr_array) -> LinearSolver:
    """Factorize `matrix`.

    Diagonal pivots are stable for this matrix. They also keep a state's value free of
    rounding errors from the states that it cannot reach.
    """
    try:
        factors = linalg.splu(
            matrix.tocsc(), diag_pivot_thresh=0, relax=1, panel_size=1
        )
    except RuntimeError:  # exactly singular
        raise make_horizon_error() from None
    return factors.solve


def make_krylov_solver(matrix: sparse.csr_array) -> LinearSolver:
    """Return a solver that raises `ArithmeticError` unless it converges quickly."""

    def solve_linear(b: np.ndarray) -> np.ndarray:
        scale = abs(b).max() or 1.0
        x, unconverged = linalg.gcrotmk(matrix, b / scale, rtol=1e-9, maxiter=30, m=10)
        if unconverged and not abs(matrix @ x - b / scale).max() < 1e-3:
            raise ArithmeticError("the Krylov method did not converge")
        return x * scale

    return solve_linear


def compute_bandwidth(model: SparseModel) -> int:
    """Return how far apart neighbouring states lie in a good ordering of them."""
    if model.bandwidth**2 <= 2 * model.state_count:  # As good as a grid's order.
        return model.bandwidth
    graph = model.build_transition_matrix(np.ones(len(model.states)))
    ranks = np.empty(model.state_count, int)
    ranks[csgraph.reverse_cuthill_mckee(graph)] = np.arange(model.state_count)
    tails, heads = graph.tocoo().coords
    return int(abs(ranks[tails] - ranks[heads]).max(initial=0))
