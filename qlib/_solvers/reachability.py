"""Which states can follow which, whatever the probabilities. All in linear time."""

import numpy as np
lazy from scipy.sparse import csgraph

from qlib._solvers.kernels import run_kernel
from qlib._solvers.sparse_model import SparseModel

DRIFT_TOLERANCE = 1e-9  # Expected changes of distance this close are equal.


def compute_distances(
    model: SparseModel, allowed: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Count the fewest `allowed` pairs, (L,), from each state to `targets`, (S,)."""
    graph = model.build_transition_matrix(allowed).T.tocsr()
    indices = np.flatnonzero(targets)
    return csgraph.dijkstra(graph, indices=indices, unweighted=True, min_only=True)


def select_approaching_pairs(
    model: SparseModel, allowed: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Select the `allowed` pairs, (L,), that lead to the pairs `targets`, (L,).

    A selected pair is a target or can reduce the distance to one, and it reduces that
    distance on average; failing that, it increases it least. A policy that drifted
    away could take exponentially long. A state with no path has no selected pair.
    """
    targets, pair_count = allowed & targets, len(model.states)
    distances = compute_distances(model, allowed, model.sum_by_state(targets) > 0)
    distances = np.minimum(distances, model.state_count)
    edge_pairs = np.repeat(np.arange(pair_count), np.diff(model.edge_offsets))
    changes = distances[model.successors] - distances[model.states][edge_pairs]
    can_approach = np.bincount(edge_pairs, changes < 0, pair_count) > 0
    candidates = targets | allowed & can_approach

    drifts = np.bincount(edge_pairs, model.weights * changes, pair_count)
    drifts = np.where(candidates, drifts - targets * model.exits, np.inf)
    least = np.full(model.state_count, np.inf)
    np.minimum.at(least, model.states, drifts)
    is_least = drifts <= least[model.states] + DRIFT_TOLERANCE
    return candidates & ((drifts < -DRIFT_TOLERANCE) | is_least)


def select_exiting_pairs(model: SparseModel, allowed: np.ndarray) -> np.ndarray:
    """Select `allowed` pairs that lead to termination or, failing that, to rest."""
    is_rest = model.flat_indices < 0
    selected = select_approaching_pairs(model, allowed, (model.exits > 0) & ~is_rest)
    remaining = allowed & (model.sum_by_state(selected) == 0)[model.states]
    if remaining.any():
        selected |= select_approaching_pairs(model, remaining, is_rest)
    return selected


def find_recurrent_states(model: SparseModel, taken: np.ndarray) -> np.ndarray:
    """Mark the states, (S,), that a policy with the pairs `taken` visits for ever."""
    graph = model.build_transition_matrix(taken)
    count, components = csgraph.connected_components(graph, connection="strong")
    tails, heads = (components[states] for states in graph.tocoo().coords)
    is_closed = np.ones(count, bool)
    is_closed[tails[tails != heads]] = False
    is_closed[components[model.states[taken & (model.exits > 0)]]] = False
    return is_closed[components] & (model.sum_by_state(taken) > 0)


def find_zero_reward_pairs(model: SparseModel) -> np.ndarray:
    """Mark the pairs, (L,), by which an agent can earn 0 at every step for ever."""
    is_safe = (model.rewards == 0) & (model.exits == 0)
    if is_safe.any():
        incoming = model.build_edge_matrix().tocsc()
        offsets, pairs = incoming.indptr.astype(int), incoming.indices.astype(int)
        run_kernel(
            remove_unsafe_pairs, is_safe, model.states, offsets, pairs, allocates=True
        )
    return is_safe


def remove_unsafe_pairs(
    is_safe: np.ndarray,
    states: np.ndarray,
    incoming_offsets: np.ndarray,
    incoming_pairs: np.ndarray,
) -> None:
    """Clear `is_safe` for each pair that can enter a state with no safe pair left."""
    safe_counts = np.zeros(len(incoming_offsets) - 1, np.int64)
    for pair in range(len(states)):
        safe_counts[states[pair]] += is_safe[pair]
    stack = [s for s in range(len(safe_counts)) if safe_counts[s] == 0]
    while stack:
        s = stack.pop()
        for pair in incoming_pairs[incoming_offsets[s] : incoming_offsets[s + 1]]:
            if is_safe[pair]:
                is_safe[pair] = False
                safe_counts[states[pair]] -= 1
                if safe_counts[states[pair]] == 0:
                    stack.append(states[pair])
