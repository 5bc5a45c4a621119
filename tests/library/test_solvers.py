"""Exact answers, against closed forms, published values and independent methods."""

import dataclasses
import itertools
import pickle
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog

import qlib
from benchmarks import solver_problems
from qlib import MDP
from qlib._solvers.policy_evaluation import PolicyEvaluator
from qlib.core.dynamic_programming import run_value_iteration
from tests.library.random_problems import mdps, quick


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("FrozenLake-v1", [0.5420259320, 0.0688909049, 14 / 17]),
        ("FrozenLake8x8-v1", [0.4146403618, 0.0064111143, 1]),
        ("Taxi-v4", [6.3274643149, -1.2633230990, 7.93]),
        ("CliffWalking-v1", [-12.2478977001, -7.4581341717, -13]),
    ],
)
def test_solve_and_evaluate_match_gymnasium_reference_values(name, values):
    for gamma, value in zip([0.99, 0.9, 1], values, strict=True):
        mdp = MDP.from_gymnasium(gym.make(name), gamma)
        exact = qlib.solve(mdp)
        assert exact.start_value == pytest.approx(value, abs=1e-9)
        assert qlib.evaluate(mdp, exact.policy).start_value == pytest.approx(value)


def test_cliff_optimal_and_epsilon_soft_values():
    mdp = qlib.envs.cliff_walking()
    exact, soft = qlib.solve(mdp), qlib.solve(mdp, epsilon=0.1)
    around = qlib.evaluate(mdp, qlib.epsilon_greedy(exact.q, 0.1))
    assert exact.start_value == -13
    assert around.start_value == pytest.approx(-50.800048, abs=1e-6)
    assert soft.start_value == pytest.approx(-20.707677, abs=1e-6)
    assert soft.policy.min() == pytest.approx(0.025)


def test_noisy_grid_matches_closed_form():
    g = 0.95
    value = 5 * g**4 - (1 + g + g**2 + g**3)
    assert qlib.solve(qlib.envs.noisy_grid()).start_value == pytest.approx(value)


@pytest.mark.parametrize("gamma", [0, 0.5, 0.99, 0.999999, 1 - 1e-14])
@pytest.mark.parametrize("reward", [1, -1, 1e-20, 1e20])
def test_solve_matches_geometric_series(gamma, reward):
    value = qlib.solve(qlib.envs.one_state([reward], gamma)).start_value
    assert value == pytest.approx(reward / (1 - gamma), rel=1e-14, abs=0)


def make_stay_or_quit(stay, quit):
    table = {0: {"stay": [(1, 0, stay, False)], "quit": [(1, 0, quit, True)]}}
    return MDP.from_transitions(table, gamma=1, start=0)


@pytest.mark.parametrize(
    ("stay", "quit", "value", "policy"),
    [(0, 0, 0, [0, 1]), (0, 1, 1, [0, 1]), (0, -1, 0, [1, 0]), (-1, -5, -5, [0, 1])],
)
def test_undiscounted_nonpositive_loops(stay, quit, value, policy):
    exact = qlib.solve(make_stay_or_quit(stay, quit))
    assert (exact.start_value, exact.policy[0].tolist()) == (value, policy)


def test_undiscounted_divergent_loops_are_rejected():
    with pytest.raises(ValueError, match="state 0, action 'stay' pays a positive"):
        qlib.solve(make_stay_or_quit(1e-3, 5))
    with pytest.raises(ValueError, match="positive reward in a loop"):
        qlib.evaluate(make_stay_or_quit(1, 5), [[1, 0]])
    for reward in 1, -1:
        with pytest.raises(ValueError, match="loops without end"):
            qlib.solve(qlib.envs.one_state([reward], gamma=1))


def test_exploration_terminates_positive_loop():
    # v = 0.9 (1 + v) + 0.1 * 0
    assert qlib.solve(
        make_stay_or_quit(1, 0), epsilon=0.2
    ).start_value == pytest.approx(9)


def test_evaluate_nonterminating_policy():
    assert qlib.evaluate(make_stay_or_quit(0, 5), [[1, 0]]).q.tolist() == [[0, 5]]
    mdp = qlib.envs.cliff_walking()
    policy = qlib.solve(mdp).policy
    policy[0] = [1, 0, 0, 0]  # into the wall, in a corner that the route avoids
    values = qlib.evaluate(mdp, policy)
    assert (values.v[0], values.start_value) == (-np.inf, -13)


@pytest.mark.parametrize(
    ("policy", "cause"),
    [([0], "shape"), ([[0.5, 0.4]], "sums to 0.9"), ([[2, -1]], "action 'quit'")],
)
def test_evaluate_rejects_invalid_policy(policy, cause):
    with pytest.raises(ValueError, match=cause):
        qlib.evaluate(make_stay_or_quit(0, 0), policy)


@pytest.mark.slow
@pytest.mark.parametrize("gamma", [0.99, 1])
def test_solve_memory_is_linear_in_transitions(gamma):
    mdp = qlib.gridworld(
        "\n".join(["S" + "." * 99, *["." * 100] * 99])[:-1] + "G", gamma
    )
    qlib.solve(qlib.envs.cliff_walking(gamma))  # loads the kernels
    tracemalloc.start()
    value = qlib.solve(mdp).start_value
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert value == pytest.approx(-sum(gamma**t for t in range(198)))
    assert peak < 100e6  # one dense S × S matrix would take 800e6


@quick
@given(mdps())
def test_solve_agrees_with_a_linear_program(mdp):
    S = len(mdp.states)
    rows, bounds = [], []
    for s, a in np.argwhere(mdp.legal):  # v(s) >= r + γ P v
        outcomes = mdp.outcomes(s, mdp.actions[a])
        on = sum(p * np.eye(S)[to] * (not end) for p, to, _, end in outcomes)
        rows.append(mdp.gamma * on - np.eye(S)[s])
        bounds.append(-sum(p * r for p, _, r, _ in outcomes))
    v = linprog(np.ones(S), rows, bounds, bounds=(None, None)).x
    exact = qlib.solve(mdp)
    assert exact.v == pytest.approx(v, abs=1e-6)
    assert qlib.bellman(mdp, exact.q) == pytest.approx(exact.q)
    assert qlib.bellman(mdp, exact.q, policy=exact.policy) == pytest.approx(exact.q)


@quick
@given(mdps(gammas=(0.9, 1), rewards=(-2, -1, 0, 0, 0)), st.sampled_from([0, 0.2]))
def test_solve_matches_policy_enumeration(mdp, epsilon):
    rows = np.where(mdp.legal, 0.0, -np.inf)
    best = np.full(len(rows), -np.inf)
    for choice in itertools.product(*map(np.flatnonzero, mdp.legal)):
        pi = qlib.epsilon_greedy(rows + np.eye(rows.shape[1])[list(choice)], epsilon)
        best = np.maximum(best, qlib.evaluate(mdp, pi).v)
    if np.isinf(best).any():
        with pytest.raises(ValueError, match="no finite value"):
            qlib.solve(mdp, epsilon)
    else:
        exact = qlib.solve(mdp, epsilon)
        assert exact.v == pytest.approx(best, abs=1e-9)
        assert qlib.evaluate(mdp, exact.policy).v == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize(("rows", "columns"), [(4, 60), (2, 40), (3, 700)])
def test_undiscounted_slippery_cliff_matches_value_iteration(rows, columns):
    lines = ["." * columns] * (rows - 1) + ["S" + "C" * (columns - 2) + "G"]
    rewards = {"step_reward": -1, "goal_reward": -1, "cliff_reward": -100}
    mdp = qlib.gridworld("\n".join(lines), gamma=1, slip=0.1, **rewards)
    assert qlib.solve(mdp).v == pytest.approx(run_value_iteration(mdp).v)


def test_frozen_lake_success_rate_within_time_limit():
    mdp = MDP.from_gymnasium(gym.make("FrozenLake-v1"), gamma=1)
    assert qlib.solve(mdp, horizon=100).start_value == pytest.approx(0.7442, abs=5e-5)
    assert qlib.solve(mdp, horizon=10**6).start_value == pytest.approx(14 / 17)


@pytest.mark.parametrize(
    ("horizon", "q", "policy"), [(1, [1, 2.5], [0, 1]), (3, [4.5, 2.5], [1, 0])]
)
def test_best_action_depends_on_horizon(horizon, q, policy):
    solution = qlib.solve(make_stay_or_quit(1, 2.5), horizon=horizon)
    assert (solution.q[0].tolist(), solution.policy[0].tolist()) == (q, policy)


def test_horizon_with_exploration_and_fixed_policy():
    mdp = qlib.envs.one_state([1, 0], gamma=0.5)
    assert qlib.solve(mdp, 0.5, horizon=3).start_value == 0.75 * 1.75
    assert qlib.evaluate(mdp, [[0.25, 0.75]], horizon=3).start_value == 0.25 * 1.75


@pytest.mark.parametrize("horizon", [0, -1, 2.5, np.inf, "3", 10**7])
def test_invalid_horizon_is_rejected(horizon):
    with pytest.raises(ValueError, match="horizon"):
        qlib.solve(make_stay_or_quit(0, 0), horizon=horizon)


def test_undiscounted_policy_avoids_tied_action_that_drifts_from_goal():
    # Both actions reach the goal, but an even mixture takes 1.5 ** 200 steps.
    table = {
        s: {
            p: [(p, s + 1, float(s == 199), s == 199), (1 - p, max(s - 1, 0), 0, False)]
            for p in (0.1, 0.7)
        }
        for s in range(200)
    }
    mdp = MDP.from_transitions(table | {200: {}}, gamma=1, start=0)
    solution = qlib.solve(mdp)
    assert solution.policy[1:200].tolist() == [[0, 1]] * 199
    assert qlib.evaluate(mdp, solution.policy).start_value == pytest.approx(1)


@pytest.mark.slow
def test_undiscounted_policy_achieves_values_on_large_lake():
    cells = np.where(np.random.default_rng(1).random((32, 32)) < 0.1, "H", ".")
    cells[0, 0], cells[-1, -1] = "S", "G"
    text = "\n".join(map("".join, cells))
    mdp = qlib.gridworld(text, 1, step_reward=0, goal_reward=1, slip=0.2)
    solution = qlib.solve(mdp)
    assert qlib.evaluate(mdp, solution.policy).v == pytest.approx(solution.v, rel=1e-9)
    assert qlib.bellman(mdp, solution.q) == pytest.approx(solution.q, rel=1e-12)


def test_long_random_walk_matches_closed_form():
    S = 30_000
    s, mdp = np.arange(S), solver_problems.make_chain(S, [0.5], gamma=1)
    assert qlib.solve(mdp).v == pytest.approx(s * (s + 1) - S * (S - 1), rel=1e-14)


@pytest.mark.slow
@pytest.mark.parametrize("name", solver_problems.SCALING_PROBLEMS)
def test_large_problems_need_few_evaluations(name, monkeypatch):
    make_mdp, state_count = solver_problems.SCALING_PROBLEMS[name]
    mdp, evaluate_policy, calls = (
        make_mdp(5 * state_count),
        PolicyEvaluator.evaluate_policy,
        [],
    )

    def count_calls(*arguments):
        calls.append(None)
        return evaluate_policy(*arguments)

    monkeypatch.setattr(PolicyEvaluator, "evaluate_policy", count_calls)
    q = qlib.solve(mdp).q
    assert len(calls) <= 8
    np.testing.assert_allclose(qlib.bellman(mdp, q), q, rtol=1e-12)


def evaluate_densely(mdp, policy):
    """Solve the policy's linear equations with LAPACK."""
    S, A = mdp.legal.shape
    P = np.einsum("sa,sat->st", policy, mdp.P.toarray().reshape(S, A, S))
    return np.linalg.solve(np.eye(S) - mdp.gamma * P, (policy * mdp.R).sum(axis=1))


def make_signed_rewards_mdp():
    """Some values are near 0, where a reward cancels the values that follow it."""
    R = np.random.default_rng(0).normal(-1, 1, (300, 4))
    return MDP.from_arrays(qlib.envs.random_mdp(300, 4).P, R, 0.9)


def make_banded_mdp(bandwidth):
    """Slowly mixing: each pair leads to the states within `bandwidth` of its own."""
    rng, s = np.random.default_rng(0), np.arange(200)
    P = rng.random((200, 3, 200)) * (abs(s[:, None, None] - s) <= bandwidth)
    R = rng.random((200, 3)) + s[:, None] / 200
    return MDP.from_arrays(P / P.sum(axis=2, keepdims=True), R, 0.9)


@pytest.mark.parametrize("epsilon", [0, 0.1])
@pytest.mark.parametrize("gamma", [0.9, 0.99, 0.999])
@pytest.mark.parametrize(
    "make_mdp",
    [
        lambda: qlib.envs.random_mdp(300, 4),
        lambda: solver_problems.make_random_mdp(300),
        lambda: MDP.from_arrays(*solver_problems.make_dense_arrays(50), 0.9),
        lambda: solver_problems.make_inventory(40),
        make_signed_rewards_mdp,
        lambda: MDP.from_gymnasium(gym.make("FrozenLake8x8-v1"), 0.9),
        lambda: make_banded_mdp(2),
        lambda: make_banded_mdp(10),
    ],
    ids=[
        "random",
        "terminating",
        "dense",
        "inventory",
        "signed rewards",
        "lake",
        "narrow band",
        "wide band",
    ],
)
def test_compiled_loops_alone_solve_mixing_and_banded_problems(
    make_mdp, gamma, epsilon, monkeypatch
):
    monkeypatch.delattr(PolicyEvaluator, "evaluate_policy")
    mdp = make_mdp().with_gamma(gamma)
    solution = qlib.solve(mdp, epsilon)
    v = evaluate_densely(mdp, solution.policy)
    q = np.where(mdp.legal, mdp.R + gamma * (mdp.P @ v).reshape(len(v), -1), -np.inf)
    tolerance = {"rel": 0, "abs": max(1e-13, 1e-15 / (1 - gamma)) * abs(v).max()}
    assert solution.v == pytest.approx(v, **tolerance)
    backup = epsilon * q.mean(axis=1, where=mdp.legal) + (1 - epsilon) * q.max(axis=1)
    assert backup == pytest.approx(v, **tolerance)


@pytest.mark.parametrize("epsilon", [0, 0.1])
@pytest.mark.parametrize("gamma", [0.99, 0.999, 0.9995])
def test_actions_that_enter_permuted_copies_of_one_component_tie(gamma, epsilon):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        P, R = rng.dirichlet(np.full(5, 0.3), (5, 2)), rng.random((5, 2))
        P_all = np.zeros((11, 2, 11))
        P_all[1:6, :, 1:6], P_all[6:, :, 6:] = P, P[::-1, :, ::-1]
        P_all[0, 0, 1] = P_all[0, 1, 10] = 1
        mdp = MDP.from_arrays(P_all, np.vstack([[0, 0], R, R[::-1]]), gamma)
        assert qlib.solve(mdp, epsilon).policy[0] == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize("gamma", [0.9, 0.99, 0.999])
def test_compiled_loops_alone_solve_long_chain(gamma, monkeypatch):
    monkeypatch.delattr(PolicyEvaluator, "evaluate_policy")
    mdp = solver_problems.make_chain(1000, [0.2, 0.8], gamma)
    expected = evaluate_densely(mdp, np.tile([0.0, 1.0], (1000, 1)))  # always forward
    np.testing.assert_allclose(qlib.solve(mdp).v, expected, rtol=2e-13)


@pytest.mark.parametrize("scale", [0, 1e-200, 1e-30, 1e30, 1e200])
def test_component_values_are_independent_of_another_components_scale(scale):
    part = qlib.envs.random_mdp(100, 3, gamma=0.99)
    P = sparse.block_diag([part.P, part.P])
    solution = qlib.solve(MDP.from_arrays(P, np.vstack([part.R, scale * part.R]), 0.99))
    v = evaluate_densely(part, solution.policy[:100])
    np.testing.assert_allclose(solution.v, np.concatenate([v, scale * v]), rtol=2e-13)


@pytest.mark.parametrize(
    "successors",
    [range(20), [0, *range(18, 0, -1), 19], [0, 0, *range(2, 20)]],
    ids=["consecutive", "permuted", "repeated"],
)
def test_long_rows_match_dense_solution_in_any_order(successors):
    rng = np.random.default_rng(0)

    def draw_outcomes():
        transitions = zip(rng.dirichlet(np.ones(20)), successors, strict=True)
        return [(p, s_next, rng.random(), False) for p, s_next in transitions]

    table = {s: {0: draw_outcomes()} for s in range(20)}
    mdp = MDP.from_transitions(table, 0.9, start=0)
    solution, expected = qlib.solve(mdp), evaluate_densely(mdp, np.ones((20, 1)))
    np.testing.assert_allclose(solution.v, expected, rtol=1e-13)
    np.testing.assert_allclose(solution.q[:, 0], expected, rtol=1e-13)


def test_divergent_state_with_long_row_and_self_loop_is_worth_minus_infinity():
    mdp = MDP.from_arrays(np.full((20, 1, 20), 0.05), -np.ones(20), gamma=1)
    assert (qlib.evaluate(mdp, np.ones((20, 1))).q == -np.inf).all()


def test_solve_allocates_no_table_until_it_is_read():
    mdp = solver_problems.make_labelled_chain(1000)
    qlib.solve(solver_problems.make_labelled_chain(10))  # loads the kernels
    tracemalloc.start()
    solution = qlib.solve(mdp)
    assert solution.start_value == pytest.approx(-(1 - 0.99**999) / 0.01)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6  # one table would take 8e6
    assert np.array_equal(np.isfinite(solution.q), mdp.legal)
    assert solution.policy[500, mdp.action(501)] == 1


@pytest.mark.parametrize(
    "copy", [dataclasses.replace, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_unread_solution_can_be_copied_and_printed(copy):
    solution = copy(qlib.solve(qlib.envs.one_state([1, 0], gamma=0.5)))
    assert isinstance(solution, qlib.Solution)
    assert repr(solution) == (
        "Solution(q=array([[2., 1.]]), v=array([2.]), policy=array([[1., 0.]]))"
    )


@pytest.mark.parametrize("name", ["q", "v", "Q"])
def test_solution_rejects_assignment(name):
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(qlib.solve(qlib.envs.one_state([1, 0], gamma=0.5)), name, 0)
