"""Exact answers: the values of a policy, and the best policy."""

from functools import lru_cache

from numpy.typing import ArrayLike

from qlib._solvers.finite_horizon import run_backward_induction
from qlib.arguments import validate_unit_interval
from qlib.core.dynamic_programming import Solution
from qlib.core.mdp import MDP
from qlib.core.policies import validate_policy
lazy from qlib._solvers.infinite_horizon import (
    evaluate_policy,
    solve_discounted,
    solve_undiscounted,
)

MAX_REWARD = 1e280  # Larger rewards could overflow when they are summed.


def solve(mdp: MDP, epsilon: float = 0.0, *, horizon: int | None = None) -> Solution:
    """Compute q* and an optimal policy or, given ε, the best ε-soft policy.

    The Bellman equation holds in each state to the rounding error of that state's own
    terms, or an error is raised. Tied actions share the probability; with γ = 1 and no
    horizon, only those that lead towards the end of the episode. If γ exceeds 0.9995,
    or 0.99 with over 2,000 states, rounding can break a tie between actions that lead
    to different states.

    >>> from qlib.envs import cliff_walking
    >>> solve(cliff_walking()).start_value
    -13.0

    Args:
        mdp: The problem.
        epsilon: The probability of a uniformly random action, in [0, 1].
        horizon: If given, only this many steps count, up to a million. The best action
            then depends on the time: the result is that of the first step, and
            `horizon=k` gives the policy to follow when k steps are left.

    Returns:
        The policy, with its action values and state values. Without a horizon, `q` and
        `policy` are each filled when first read, in time and memory proportional to
        S * A. That exceeds the cost of solving only if most pairs are illegal.

    Raises:
        ValueError: An argument is invalid, or γ = 1 and some state has no finite value.
        ArithmeticError: A reward exceeds 1e280 in size, or rewards count for more than
            about 1e13 steps.
    """
    epsilon = validate_unit_interval("epsilon", epsilon)
    validate_problem(mdp)
    if horizon is not None:
        return run_backward_induction(mdp, horizon, epsilon)
    if mdp.gamma == 1:
        return solve_undiscounted(mdp, epsilon)
    return solve_discounted(mdp, epsilon)


def evaluate(mdp: MDP, policy: ArrayLike, *, horizon: int | None = None) -> Solution:
    """Compute the exact values of a policy.

    With γ = 1, a state is worth -inf if the policy can go on losing reward for ever.

    >>> from qlib.envs import one_state
    >>> evaluate(one_state([1, 0], gamma=0.5), [[0.5, 0.5]]).start_value
    1.0

    Args:
        mdp: The problem.
        policy: The probability of each action in each state, (S, A).
        horizon: If given, only this many steps count, up to a million.

    Returns:
        The policy, with its action values and state values.

    Raises:
        ValueError: An argument is invalid, or γ = 1 and a step pays a positive reward
            in a loop that never ends.
        ArithmeticError: A reward exceeds 1e280 in size, or rewards count for more than
            about 1e13 steps.
    """
    validate_problem(mdp)
    pi = validate_policy(mdp, policy)
    if horizon is not None:
        return run_backward_induction(mdp, horizon, policy=pi)
    return evaluate_policy(mdp, pi)


def validate_problem(mdp: MDP) -> None:
    """Raise unless `mdp` is an MDP whose rewards can be summed."""
    if not isinstance(mdp, MDP):
        raise ValueError(
            f"mdp must be an MDP, not {mdp!r:.60}; for a Gymnasium environment, "
            "use qlib.MDP.from_gymnasium"
        )
    validate_rewards(mdp)


@lru_cache(maxsize=4)
def validate_rewards(mdp: MDP) -> None:
    """Raise `OverflowError` if a reward exceeds `MAX_REWARD` in size."""
    outcome = mdp.model[abs(mdp.model["reward"]).argmax()]
    if abs(outcome["reward"]) > MAX_REWARD:
        raise OverflowError(
            f"{mdp.name(*divmod(outcome['pair'], len(mdp.actions)))}: the reward "
            f"{outcome['reward']:g} exceeds {MAX_REWARD:g} in size, so the values "
            "could overflow; scale the rewards down"
        )
