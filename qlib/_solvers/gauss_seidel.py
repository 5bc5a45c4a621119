"""Value iteration in place, alternately backwards and forwards through the states."""

from functools import partial

import numpy as np

from qlib._solvers.elimination import evaluate_banded_policy
from qlib._solvers.kernels import run_kernel
from qlib._solvers.sparse_model import SparseModel
from qlib._solvers.sweeps import sweep_policy, sweep_states

# Sweeps have converged if no value changes by more than this fraction.
CONVERGENCE_RTOL = 1e-15
# A smaller change may be the rounding of a correction, which plain sweeps remove.
CORRECTION_RTOL = 1e-13
# Of the sweeps with such a change, only these are followed by a correction. Removing
# its rounding takes more plain sweeps in a larger problem, so the intervals grow.
CORRECTED_SMALL_CHANGES = 2, 8
# After an exact evaluation, a change this small is the rounding of the sweep itself.
ELIMINATION_RTOL = 1e-14
# A policy is evaluated coarsely while it changes, and then to rounding error.
COARSE_RTOL, COARSE_SWEEPS, FINE_SWEEPS = 0.03, 16, 64
# A step that is a smaller fraction of the first is lost in the rounding of their sum.
MIN_FINE_RTOL = 1e-12


class GaussSeidel:
    """Sweeps of the ε-soft optimality operator of one model."""

    def __init__(self, model: SparseModel, epsilon: float) -> None:
        outflows = model.exits + model.moves
        if epsilon > 0:
            exploration = model.make_policy(np.zeros(len(outflows), bool), epsilon)
            shared = model.sum_by_state(exploration * outflows)[model.states]
            outflows = shared + (1 - epsilon) * outflows
        outflows[outflows == 0] = np.nan
        sojourns = np.reciprocal(outflows, out=outflows)
        self.edges = *model.edges, sojourns
        self.model, self.epsilon = model, epsilon
        scratch = np.empty(len(outflows))
        self.pairs = model.pair_offsets, model.rewards, epsilon, scratch

    def sweep_states(self, v: np.ndarray, choices: np.ndarray, index: int) -> float:
        """Run the sweep with this `index`. Return the largest relative change."""
        is_forward = index % 2 == 1
        return run_kernel(
            sweep_states, *self.edges, *self.pairs, v, choices, is_forward
        )

    def run_sweeps(self, v: np.ndarray, choices: np.ndarray, max_sweeps: int) -> bool:
        """Improve `v` and `choices` in place. Return whether `v` converged."""
        return any(
            self.sweep_states(v, choices, index) <= CONVERGENCE_RTOL
            for index in range(max_sweeps)
        )

    def run_eliminations(
        self, v: np.ndarray, choices: np.ndarray, max_sweeps: int
    ) -> bool:
        """Like `run_sweeps`, with an exact evaluation of `choices` after each sweep.

        This is policy iteration, for γ < 1 and a small bandwidth. If the
        changes are near rounding error after `max_sweeps`, as many more may follow.
        """
        evaluated = None
        for index in range(2 * max_sweeps):
            change = self.sweep_states(v, choices, index)
            if change <= CONVERGENCE_RTOL:
                return True
            if index >= max_sweeps and change > CORRECTION_RTOL:
                break
            if choices.tobytes() != evaluated:
                evaluated = choices.tobytes()
                v[:] = evaluate_banded_policy(self.model, choices, self.epsilon)
            elif change <= ELIMINATION_RTOL:
                return True
        return False

    def run_accelerated_sweeps(
        self, v: np.ndarray, choices: np.ndarray, max_sweeps: int, max_stalls: float
    ) -> bool:
        """Like `run_sweeps`, with cheaper sweeps of the policy alone in between.

        This is modified policy iteration, for γ < 1. Only a plain sweep
        decides convergence. A stall is an evaluation that does not converge, and counts
        as the fraction of the states that it swept.
        """
        model = self.model
        arrays = *self.edges, model.pair_offsets, model.flows, model.exits, self.epsilon
        correct = partial(run_kernel, sweep_policy, *arrays, allocates=True)
        stalls, small_change_count = 0.0, 0
        for index in range(max_sweeps):
            previous_v, previous_choices = v.copy(), choices.tobytes()
            change = self.sweep_states(v, choices, index)
            if change <= CONVERGENCE_RTOL:
                return True
            if change <= CORRECTION_RTOL:
                small_change_count += 1
                if small_change_count not in CORRECTED_SMALL_CHANGES:
                    continue
            arguments = v, choices, v - previous_v, index % 2 == 1
            if choices.tobytes() == previous_choices:
                rtol = max(0.1 * CONVERGENCE_RTOL / change, MIN_FINE_RTOL)
                stalls += correct(*arguments, rtol, FINE_SWEEPS)
            else:
                stalls += correct(*arguments, COARSE_RTOL, COARSE_SWEEPS)
            if stalls >= max_stalls:
                break
        return False
