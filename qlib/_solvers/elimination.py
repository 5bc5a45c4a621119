"""The exact evaluation of a policy whose transition matrix is banded."""

import numpy as np

from qlib._solvers.kernels import (
    compute_probability,
    get_taken_pairs,
    run_kernel,
    sum_products,
)
from qlib._solvers.sparse_model import SparseModel


def evaluate_banded_policy(
    model: SparseModel, choices: np.ndarray, epsilon: float
) -> np.ndarray:
    """Return the values, (S,), of the ε-greedy policy of `choices`, for γ < 1."""
    S, edges = len(choices), (model.edge_offsets, model.successors, model.weights)
    scratch, v = (np.zeros((S, 2 * model.bandwidth + 1)), np.empty(S)), np.empty(S)
    pairs = model.pair_offsets, model.rewards, model.exits
    run_kernel(eliminate_states, *edges, *pairs, choices, epsilon, *scratch, v)
    return v


def eliminate_states(
    edge_offsets: np.ndarray,
    successors: np.ndarray,
    weights: np.ndarray,
    pair_offsets: np.ndarray,
    rewards: np.ndarray,
    exits: np.ndarray,
    choices: np.ndarray,
    epsilon: float,
    band: np.ndarray,
    exit_shares: np.ndarray,
    v: np.ndarray,
) -> None:
    """Set `v` to the values of the ε-greedy policy, by Gaussian elimination.

    γ must be below 1. `band` is zeros, (S, 2 * bandwidth + 1), and `exit_shares` is
    scratch space, (S,). A pivot is a sum of the probabilities of leaving a state, so no
    subtraction loses a small one.
    """
    S, width = len(v), band.shape[1] // 2
    for s in range(S):
        first, last = get_taken_pairs(pair_offsets, choices, epsilon, s)
        row, reward, p_exit = band[s], 0.0, 0.0 if first < last else 1.0
        for pair in range(first, last):
            p = compute_probability(epsilon, last - first, pair == choices[s])
            reward += p * rewards[pair]
            p_exit += p * exits[pair]
            for edge in range(edge_offsets[pair], edge_offsets[pair + np.uint32(1)]):
                row[width + successors[edge] - s] += p * weights[edge]
        # Substitute the equations of earlier states, which now read later ones only.
        for t in range(max(s - width, 0), s):
            column = width + t - s
            weight = row[column]
            if weight != 0:
                reward += weight * v[t]
                p_exit += weight * exit_shares[t]
                for k in range(1, width + 1):
                    row[np.uint64(column + k)] += weight * band[t, np.uint64(width + k)]
        outflow = p_exit
        for k in range(width + 1, len(row)):
            outflow += row[k]
        for k in range(width + 1, len(row)):
            row[k] /= outflow
        v[s], exit_shares[s] = reward / outflow, p_exit / outflow
    for s in range(S - 2, -1, -1):
        v[s] += sum_products(v[s + 1 : s + 1 + width], band[s, width + 1 :])
