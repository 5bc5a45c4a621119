"""`solve` and `evaluate` without a horizon, from the MDP to the solvers and back."""

import numpy as np

from qlib._solvers import lazy_solution, reachability
from qlib._solvers.comparison import share_probabilities
from qlib._solvers.kernels import run_kernel
from qlib._solvers.policy_evaluation import PolicyEvaluator
from qlib._solvers.policy_iteration import (
    Comparison,
    Optimizer,
    check_no_positive_cycle,
)
from qlib._solvers.sparse_model import SparseModel, build_sparse_model, get_sparse_model
from qlib.core.dynamic_programming import Solution
from qlib.core.mdp import MDP
from qlib.core.policies import TIE_RTOL


def evaluate_policy(mdp: MDP, pi: np.ndarray) -> Solution:
    """Return the values of the valid policy `pi`, (S, A)."""
    model = get_sparse_model(mdp)
    policy = pi.ravel()[model.flat_indices]
    diverges = np.zeros(model.state_count, bool)
    if mdp.gamma == 1:
        taken = policy > 0
        recurrent = reachability.find_recurrent_states(model, taken)
        check_no_positive_cycle(mdp, model, taken, recurrent)
        loses = recurrent & (model.sum_by_state(taken & (model.rewards < 0)) > 0)
        diverges = np.isfinite(reachability.compute_distances(model, taken, loses))
        policy[(recurrent | diverges)[model.states]] = 0
    v = PolicyEvaluator(model).evaluate_policy(policy).high + 0.0  # no negative zeros
    v[diverges] = -np.inf
    q = np.full(mdp.legal.shape, -np.inf)
    q.ravel()[model.flat_indices] = model.compute_pair_values(v)
    return Solution(mdp, q, v, pi)


def solve_discounted(mdp: MDP, epsilon: float) -> Solution:
    """Return the best ε-soft policy and its values, for γ < 1."""
    model = get_sparse_model(mdp)
    v, comparison = Optimizer(mdp, model, epsilon).solve_discounted()
    greedy = comparison.gaps <= TIE_RTOL
    return build_solution(mdp, model, v, comparison, greedy, epsilon)


def solve_undiscounted(mdp: MDP, epsilon: float) -> Solution:
    """Return the best ε-soft policy and its values, for γ = 1."""
    model = get_sparse_model(mdp)
    if epsilon == 0:
        resting_pairs = reachability.find_zero_reward_pairs(model)
        model = build_sparse_model(mdp, model.sum_by_state(resting_pairs) > 0)
    else:  # An agent that explores can rest only where no action ever pays or exits.
        is_active = model.sum_by_state((model.rewards != 0) | (model.exits > 0)) > 0
        every_pair = np.ones(len(model.states), bool)
        distances = reachability.compute_distances(model, every_pair, is_active)
        is_idle = np.isinf(distances)[model.states]
        model = model._replace(exits=np.where(is_idle, 1.0, model.exits))

    exiting = reachability.select_exiting_pairs(model, np.ones(len(model.states), bool))
    is_trapped = (model.sum_by_state(exiting) == 0)[model.states]
    if is_trapped.any():
        state = mdp.states[model.states[is_trapped.argmax()]]
        raise ValueError(
            f"with gamma = 1 the return has no finite value: from state {state!r} "
            "the episode loops without end; use gamma < 1"
        )

    optimizer = Optimizer(mdp, model, epsilon)
    v, comparison = optimizer.solve_undiscounted(exiting)
    greedy = comparison.gaps <= TIE_RTOL
    if epsilon == 0:
        greedy = reachability.select_exiting_pairs(model, greedy)
        # Gaps that pass for ties add up if sharing them makes episodes very long.
        if not optimizer.achieves_values(greedy, v):
            greedy = optimizer.make_policy(comparison.best_pairs) > 0
        is_rest = model.flat_indices < 0
        rests = model.sum_by_state(greedy & is_rest) > 0
        greedy[~is_rest] |= resting_pairs & rests[model.states[~is_rest]]
        greedy[is_rest] = False
    return build_solution(mdp, model, v, comparison, greedy, epsilon)


def build_solution(
    mdp: MDP,
    model: SparseModel,
    v: np.ndarray,
    comparison: Comparison,
    greedy: np.ndarray,
    epsilon: float,
) -> Solution:
    """Return a solution in which tied actions have exactly equal values."""
    q, is_tied = comparison.q, comparison.gaps <= TIE_RTOL
    if not np.isfinite(q).all():
        raise OverflowError("the values overflow; scale the rewards down")
    policy = np.empty(len(q))
    run_kernel(
        share_probabilities, model.pair_offsets, is_tied, greedy, epsilon, q, policy
    )
    return lazy_solution.Solution.from_pairs(
        mdp, model.flat_indices, q, v + 0.0, policy
    )
