"""`qlib.solve` against the fastest equally exact method of QuantEcon or pymdptoolbox,
and how `solve`, `evaluate` and `from_arrays` scale.

Building a problem is left out of every time, and so are pymdptoolbox's checks of it.
"""

import copy
import warnings
from collections.abc import Callable
from functools import partial
from operator import attrgetter

import mdptoolbox.mdp
import numpy as np
from quantecon.markov import DiscreteDP
from scipy import sparse

import qlib
from benchmarks import (
    load_toy_text,
    make_open_grid,
    make_row,
    measure_peak_memory,
    time_interleaved,
)
from benchmarks.solver_problems import (
    SCALING_PROBLEMS,
    make_chain,
    make_dense_arrays,
    make_inventory,
    make_labelled_chain,
    make_random_mdp,
)

ACCURACY, MAX_ITERATIONS = 1e-8, 100_000


class UncheckedValueIteration(mdptoolbox.mdp.ValueIteration):
    """pymdptoolbox's method without its set-up, which takes time and memory of S²."""

    def __init__(self, P: list, R: np.ndarray, gamma: float) -> None:
        self.P, self.R, self.discount = P, list(R.T), gamma
        self.S, self.A = R.shape
        self.V, self.iter, self.max_iter = np.zeros(self.S), 0, MAX_ITERATIONS
        self.thresh, self.verbose = ACCURACY * (1 - gamma) / gamma, False


def build_peer_solvers(mdp: qlib.MDP) -> dict[str, Callable[[], np.ndarray]]:
    """Each method, with one more state for the end of an episode if there is one."""
    (S, A), P, R, legal = mdp.legal.shape, mdp.P, mdp.R, mdp.legal
    if mdp.ends.any():
        p_terminate = mdp.mean(mdp.model["terminated"]).reshape(-1, 1)
        P = sparse.bmat([[P, p_terminate], [None, np.ones((A, 1))]], format="csr")
        R, legal = np.vstack([R, np.zeros(A)]), np.vstack([legal, np.ones(A)])
    P, pairs = sparse.csr_matrix(P), np.flatnonzero(legal)
    matrices = {"sparse": P[pairs]}
    if S < 1000:
        matrices["dense"] = P[pairs].toarray()

    def solve_quantecon(problem: DiscreteDP, method: str) -> np.ndarray:
        limit = 100 if method == "pi" else MAX_ITERATIONS  # pi can cycle among ties
        return problem.solve(method, epsilon=ACCURACY, max_iter=limit).v[:S]

    # Far the slowest are policy iteration if S is large, and value iteration if no
    # episode ends.
    methods = ["mpi"] + ["pi"] * (S < 1000) + ["vi"] * bool(mdp.ends.any())
    solvers: dict = {}
    for form, Q in matrices.items():
        problem = DiscreteDP(R.ravel()[pairs], Q, mdp.gamma, *np.divmod(pairs, A))
        for method in methods:
            name = f"QuantEcon {method}, {form}"
            solvers[name] = partial(solve_quantecon, problem, method)
    if not (mdp.legal.all() and "vi" in methods):  # pymdptoolbox has no illegal action.
        return solvers
    prepared = UncheckedValueIteration([P[a::A] for a in range(A)], R, mdp.gamma)

    def solve_toolbox() -> np.ndarray:
        solver = copy.copy(prepared)
        solver.run()
        return np.array(solver.V[:S])

    return solvers | {"pymdptoolbox vi": solve_toolbox}


def compare_with_peers(name: str, mdp: qlib.MDP) -> dict:
    """Time `solve` beside the fastest peer that is within 1e-6 of its values."""
    v, solvers = qlib.solve(mdp).v, build_peer_solvers(mdp)
    exact = {key: f for key, f in solvers.items() if abs(f() - v).max() < 1e-6}
    seconds, *peer_seconds = time_interleaved(
        partial(qlib.solve, mdp), *exact.values(), rounds=5
    )
    best, method = min(zip(peer_seconds, exact, strict=True))
    description = f"solve, {name}, γ = {mdp.gamma}"
    return make_row(description, 1 / seconds, 1 / best, "solves/s", "≥ 2", method)


def compare_with_allocation(mdp: qlib.MDP) -> dict:
    """Time `solve` and the first read of its tables (S, A), against filling two."""
    seconds, fill_seconds = time_interleaved(
        lambda: attrgetter("q", "policy")(qlib.solve(mdp)),
        lambda: [np.full(mdp.legal.shape, value) for value in (-np.inf, 0.0)],
    )
    description, note = "solve and read q and policy, own action labels", "two tables"
    return make_row(description, seconds, fill_seconds, "s", "≤ 1.5", note)


def measure_scaling(name: str, small: qlib.MDP, large: qlib.MDP) -> list[dict]:
    """Time `solve` and `evaluate` on `large`, against `small`."""
    rows, note = [], f"{len(large.states):,} states against {len(small.states):,}"
    calls = {
        "solve": [partial(qlib.solve, mdp) for mdp in (large, small)],
        "evaluate": [
            partial(qlib.evaluate, mdp, qlib.solve(mdp).policy)
            for mdp in (large, small)
        ],
    }
    for function_name, functions in calls.items():
        large_seconds, small_seconds = time_interleaved(*functions)
        description = f"{function_name} at ten times the states, {name}"
        rows.append(
            make_row(description, large_seconds, small_seconds, "s", "≤ 15", note)
        )
    return rows


def measure_from_arrays(state_count: int) -> list[dict]:
    """Measure `from_arrays` on a `P` with no zeros, against a copy of that array."""
    P, R = make_dense_arrays(state_count)
    build = partial(qlib.MDP.from_arrays, P, R, 0.9)
    seconds, copy_seconds = time_interleaved(build, P.copy)
    peak_bytes = measure_peak_memory(build)
    name, note = f"from_arrays, dense {P.nbytes / 1e6:.0f} MB", "a copy of the array"
    return [
        make_row(f"{name}, time", seconds, copy_seconds, "s", "≤ 0.33 s", note),
        make_row(
            f"{name}, memory", peak_bytes / 1e6, P.nbytes / 1e6, "MB", "≤ 10", note
        ),
    ]


def measure(tiny: bool) -> list[dict]:
    warnings.simplefilter("ignore", sparse.SparseEfficiencyWarning)
    side = 5 if tiny else 100
    problems = {
        "FrozenLake 8x8": load_toy_text("FrozenLake8x8-v1"),
        "Taxi": load_toy_text("Taxi-v4"),
        f"grid of {side**2:,}": make_open_grid(side, 0.99),
        f"slippery grid of {side**2:,}": make_open_grid(side, 0.99, slip=0.2),
        f"slippery chain of {side**2:,}": make_chain(side**2, [0.2, 0.8], 0.99),
        f"random sparse of {2 * side}": qlib.envs.random_mdp(2 * side, 5),
        f"random sparse of {side**2:,}": qlib.envs.random_mdp(side**2, 4),
        "the same size, with termination": make_random_mdp(side**2),
        f"dense of {2 * side}": qlib.MDP.from_arrays(*make_dense_arrays(2 * side), 0.9),
        f"inventory of {side}": make_inventory(side),
    }
    rows = [
        compare_with_peers(name, mdp.with_gamma(gamma))
        for name, mdp in problems.items()
        for gamma in (0.99, 0.999)
    ]
    labelled = make_labelled_chain(20 * side)
    rows.append(
        compare_with_peers(f"own action labels, {20 * side:,} states", labelled)
    )
    rows.append(compare_with_allocation(labelled))
    for name, (make_mdp, state_count) in SCALING_PROBLEMS.items():
        count = 9 if tiny else state_count
        rows += measure_scaling(name, make_mdp(count), make_mdp(10 * count))
    return rows + measure_from_arrays(5 * side)
