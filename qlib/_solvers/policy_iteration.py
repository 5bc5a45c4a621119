"""Optimal values: sweeps where they converge quickly, otherwise policy iteration.

A deterministic policy is an array `choices`, (S,), of each state's chosen pair, or
-1 for a state with no actions. With exploration, it gives the greedy pairs.
"""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from qlib._solvers import reachability
from qlib._solvers.comparison import compare_pairs
from qlib._solvers.elimination import evaluate_banded_policy
from qlib._solvers.gauss_seidel import CONVERGENCE_RTOL, GaussSeidel
from qlib._solvers.kernels import run_kernel
from qlib._solvers.policy_evaluation import SHORT_HORIZON, PolicyEvaluator, Values
from qlib._solvers.sparse_model import SparseModel
from qlib.core.mdp import MDP
from qlib.core.policies import TIE_RTOL

IMPROVEMENT_RTOL = 2e-15  # A smaller relative gap to the best pair is rounding error.
INITIAL_SWEEPS = 32  # before the graph is analysed
MAX_STALLS = 4  # likewise
# Up to the first bandwidth, banded elimination costs less than a stall. Up to the
# second, it costs less than the sweeps that would follow `MAX_STALLS` stalls.
NARROW_BANDWIDTH, MAX_BANDWIDTH = 8, 32
MAX_ELIMINATIONS = 12  # A long chain needs more, and `adopt_shortest_paths` is faster.
MIN_SWEEPS, MAX_SWEEPS = 16, 400  # between two evaluations
# Above this discount, sweeps can stop changing the values while still far from v*.
MAX_SWEEP_GAMMA = 0.9995
# A larger grid has true gaps of every size, and refining them would triple its time.
MAX_REFINED_STATES = 2000
# At γ = 1, a probability of exiting that gives every policy computable values.
WARM_START_EXIT = 1e-9


class Comparison(NamedTuple):
    """The pairs of each state, compared under some state values."""

    q: np.ndarray  #: Action values, (L,).
    gaps: np.ndarray  #: How far each pair is below the best, relative to scale, (L,).
    best_pairs: np.ndarray  #: Each state's choice among its best pairs, (S,).


class Optimizer:
    """Finds the optimal ε-soft values of `model`, which was packed from `mdp`."""

    def __init__(self, mdp: MDP, model: SparseModel, epsilon: float) -> None:
        self.mdp, self.model, self.epsilon = mdp, model, epsilon
        self.sweeper = GaussSeidel(model, epsilon)
        self.max_noise = min(1, SHORT_HORIZON * (1 - mdp.gamma)) or 1.0
        self.is_banded = model.bandwidth <= MAX_BANDWIDTH

    @cached_property
    def evaluator(self) -> PolicyEvaluator:
        """Created on demand, because sweeps alone solve many problems."""
        return PolicyEvaluator(self.model)

    def improve_by_sweeps(self, v: np.ndarray, choices: np.ndarray) -> bool:
        """Sweep for about the time of an evaluation. Return whether `v` converged."""
        count = min(max(3 * self.evaluator.bandwidth, MIN_SWEEPS), MAX_SWEEPS)
        count = INITIAL_SWEEPS if self.evaluator.is_iterative else count
        return self.sweeper.run_sweeps(v, choices, count)

    def converge_by_sweeps(self, v: np.ndarray, choices: np.ndarray) -> bool:
        """Sweep until evaluations would be faster. Return whether `v` converged."""
        model, sweeper = self.model, self.sweeper
        # A few plain sweeps solve most deterministic problems.
        is_deterministic = self.epsilon == 0 and len(model.successors) <= len(
            model.states
        )
        if is_deterministic and sweeper.run_sweeps(v, choices, INITIAL_SWEEPS):
            return True
        run_sweeps = partial(sweeper.run_accelerated_sweeps, v, choices, INITIAL_SWEEPS)
        if model.bandwidth > NARROW_BANDWIDTH and run_sweeps(max_stalls=MAX_STALLS):
            return True
        if self.is_banded:
            return sweeper.run_eliminations(v, choices, MAX_ELIMINATIONS)
        # Sparse elimination is cheap only if the states can be ordered in a band.
        bandwidth = self.evaluator.bandwidth
        return bandwidth > MAX_STALLS and run_sweeps(max_stalls=bandwidth / 4)

    def solve_discounted(self) -> tuple[np.ndarray, Comparison]:
        """Return v* and the comparison of pairs under it, for γ < 1."""
        model, gamma = self.model, self.mdp.gamma
        # From a lower bound, a sweep propagates every improvement at once.
        v = np.full(model.state_count, model.rewards.min(initial=0) / (1 - gamma))
        choices = model.pair_offsets[:-1].astype(np.int64)
        has_no_pairs = choices == model.pair_offsets[1:]
        v[has_no_pairs], choices[has_no_pairs] = 0, -1

        has_converged = self.converge_by_sweeps(v, choices)
        if not has_converged:
            self.adopt_shortest_paths(v, choices)
            has_converged = self.is_banded and self.sweeper.run_eliminations(
                v, choices, MAX_ELIMINATIONS
            )
        if has_converged and gamma <= MAX_SWEEP_GAMMA:
            values = Values(v, np.zeros(len(v)), np.ones(len(v)))
            comparison = self.compare_pairs(values)
            if not self.needs_refinement(comparison.gaps):
                return v, comparison
        return self.iterate_policies(choices)

    def needs_refinement(self, gaps: np.ndarray) -> bool:
        """Return whether the rounding error of sweeps may hide a tie in `gaps`."""
        max_error = CONVERGENCE_RTOL / (1 - self.mdp.gamma) / self.max_noise
        if max_error <= TIE_RTOL or self.model.state_count > MAX_REFINED_STATES:
            return False
        return bool(((gaps > TIE_RTOL) & (gaps <= max_error)).any())

    def adopt_shortest_paths(self, v: np.ndarray, choices: np.ndarray) -> None:
        """Head for the most rewarding pair, wherever that is worth at least `v`.

        On a long chain, sweeps and policy iteration alike would need a number of
        rounds that grows with its length to find that policy.
        """
        model = self.model
        allowed = ~self.mdp.terminal[model.states]
        rates = np.where(allowed, model.rewards / model.exits, -np.inf)
        paths = reachability.select_approaching_pairs(
            model, allowed, rates == rates.max()
        )
        candidates = choices.copy()
        candidates[model.states[paths]] = np.flatnonzero(paths)
        if self.is_banded:
            values = evaluate_banded_policy(model, candidates, self.epsilon)
        else:
            values = self.evaluator.evaluate_policy(self.make_policy(candidates)).high
        np.copyto(choices, candidates, where=values >= v - TIE_RTOL * abs(v))
        np.maximum(v, values, out=v)
        self.sweeper.run_sweeps(v, choices, MIN_SWEEPS)

    def solve_undiscounted(self, exiting: np.ndarray) -> tuple[np.ndarray, Comparison]:
        """Return v* and the comparison under it, from pairs that lead to an exit."""
        model, choices = self.model, np.full(self.model.state_count, -1)
        choices[model.states[exiting]] = np.flatnonzero(exiting)
        try:
            return self.iterate_policies(choices)
        except ArithmeticError:
            # The shortest path can take exponentially long, as along a slippery cliff.
            discounted = model._replace(exits=model.exits + WARM_START_EXIT)
            optimizer = Optimizer(self.mdp, discounted, self.epsilon)
            _, comparison = optimizer.iterate_policies(choices)
            choices = self.open_loops(comparison.best_pairs, choices)
            return self.iterate_policies(choices)

    def iterate_policies(self, choices: np.ndarray) -> tuple[np.ndarray, Comparison]:
        """Evaluate, improve and sweep, until no pair is better than the chosen one."""
        # Rounding alone can lead back to a policy: first that of the sweeps, which
        # is coarser, and then that of the comparison.
        for uses_sweeps in True, False:
            visited: set[int] = set()
            while (key := hash(choices.tobytes())) not in visited:
                visited.add(key)
                values = self.evaluator.evaluate_policy(self.make_policy(choices))
                q, gaps, best_pairs = self.compare_pairs(values)
                result = values.high, Comparison(q, gaps, choices)
                improvable = (choices >= 0) & (gaps[choices] > IMPROVEMENT_RTOL)
                gaps[choices[choices >= 0]] = 0
                if not improvable.any():
                    return result
                improved = np.where(improvable, best_pairs, choices)
                if uses_sweeps:
                    self.improve_by_sweeps(values.high, improved)
                choices = self.open_loops(improved, choices)
        return result

    def open_loops(self, choices: np.ndarray, previous: np.ndarray) -> np.ndarray:
        """Restore the `previous` choices wherever the new ones never exit.

        An improvement closes a loop only if the loop pays, or by a rounding error.
        """
        while self.mdp.gamma == 1 and self.epsilon == 0:
            taken = self.make_policy(choices) > 0
            recurrent = reachability.find_recurrent_states(self.model, taken)
            if not recurrent.any():
                break
            check_no_positive_cycle(self.mdp, self.model, taken, recurrent)
            choices = np.where(recurrent, previous, choices)
        return choices

    def achieves_values(self, greedy: np.ndarray, v: np.ndarray) -> bool:
        """Return whether a uniform choice among the `greedy` pairs is worth `v`."""
        policy = self.model.make_policy(greedy, self.epsilon)
        try:
            values = self.evaluator.evaluate_policy(policy)
        except ArithmeticError:
            return False
        return np.allclose(values.high, v, rtol=SHORT_HORIZON * TIE_RTOL, atol=0)

    def make_policy(self, choices: np.ndarray) -> np.ndarray:
        """Return the probability of each pair, (L,)."""
        greedy = np.zeros(len(self.model.states), bool)
        greedy[choices[choices >= 0]] = True
        return self.model.make_policy(greedy, self.epsilon)

    def compare_pairs(self, values: Values) -> Comparison:
        """Compare each state's pairs under `values`."""
        model, noise = self.model, np.minimum(values.noise, self.max_noise)
        edges = model.pair_offsets, *model.edges
        pairs = model.rewards, model.exits, model.stays
        q, gaps = np.empty(len(model.states)), np.empty(len(model.states))
        result = Comparison(q, gaps, np.empty(model.state_count, np.int64))
        states = values.high, values.low, noise
        scratch = np.empty(len(self.mdp.actions) + 1)  # One more for a rest pair.
        run_kernel(compare_pairs, *edges, *pairs, *states, scratch, *result)
        return result


def check_no_positive_cycle(
    mdp: MDP, model: SparseModel, taken: np.ndarray, recurrent: np.ndarray
) -> None:
    """Raise `ValueError` if a pair `taken` in a `recurrent` state pays a reward."""
    is_paying = taken & recurrent[model.states] & (model.rewards > 0)
    if is_paying.any():
        s, a = divmod(model.flat_indices[is_paying.argmax()], len(mdp.actions))
        raise ValueError(
            f"with gamma = 1 the return has no finite value: {mdp.name(s, a)} pays "
            "a positive reward in a loop that never ends; use gamma < 1"
        )
