"""The compiled loop that builds a `SparseModel`."""

import numpy as np

from qlib._solvers.kernels import MIN_DENSE_EDGES

# A mean reward this small beside the rewards that it averages is a rounded zero.
ZERO_REWARD_RTOL = 1e-15


def pack_outcomes(
    outcomes: np.ndarray, action_count: int, gamma: float, can_rest: np.ndarray
) -> tuple:
    """Convert `MDP.model` to the fields of a `SparseModel`."""
    capacity = len(can_rest) + 1
    for i in range(1, len(outcomes)):
        capacity += outcomes[i].pair != outcomes[i - 1].pair
    flat_indices, states = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    rewards, exits, stays = np.empty(capacity), np.empty(capacity), np.empty(capacity)
    moves, flows = np.empty(capacity), np.empty(capacity)
    is_dense = np.empty(capacity, np.bool)
    pair_offsets = np.zeros(len(can_rest) + 1, np.uint32)
    edge_offsets = np.zeros(capacity + 1, np.uint32)
    successors, weights = np.empty(len(outcomes), np.uint32), np.empty(len(outcomes))

    i = pair = edge = bandwidth = 0
    for s in range(len(can_rest)):
        while i < len(outcomes) and outcomes[i].pair < (s + 1) * action_count:
            flat_index, begin = outcomes[i].pair, edge
            reward = magnitude = p_terminate = p_stay = p_move = flow = 0.0
            last = i + MIN_DENSE_EDGES - 1
            is_long = last < len(outcomes) and outcomes[last].pair == flat_index
            while i < len(outcomes) and outcomes[i].pair == flat_index:
                outcome = outcomes[i]
                reward += outcome.probability * outcome.reward
                magnitude += outcome.probability * abs(outcome.reward)
                if outcome.terminated:
                    p_terminate += outcome.probability
                elif outcome.s_next == s:
                    p_stay += outcome.probability
                    if is_long:
                        successors[edge], weights[edge] = s, 0.0
                        edge += 1
                else:
                    successors[edge] = outcome.s_next
                    weights[edge] = gamma * outcome.probability
                    p_move += weights[edge]
                    flow += weights[edge] if outcome.s_next > s else -weights[edge]
                    bandwidth = max(bandwidth, abs(outcome.s_next - s))
                    edge += 1
                i += 1
            flat_indices[pair], states[pair] = flat_index, s
            rewards[pair] = reward if abs(reward) > ZERO_REWARD_RTOL * magnitude else 0
            exits[pair], stays[pair] = 1 - gamma + gamma * p_terminate, gamma * p_stay
            moves[pair], flows[pair], is_dense[pair] = p_move, flow, True
            for index in range(begin + 1, edge):
                is_dense[pair] &= successors[index] == successors[index - 1] + 1
            pair += 1
            edge_offsets[pair] = edge
        if can_rest[s]:
            flat_indices[pair], states[pair] = -1, s
            rewards[pair], exits[pair], stays[pair], moves[pair] = 0, 1, 0, 0
            flows[pair], is_dense[pair] = 0, False
            pair += 1
            edge_offsets[pair] = edge
        pair_offsets[s + 1] = pair
    return (
        pair_offsets,
        edge_offsets[: pair + 1],
        successors[:edge],
        weights[:edge],
        rewards[:pair],
        exits[:pair],
        stays[:pair],
        moves[:pair],
        states[:pair],
        flat_indices[:pair],
        flows[:pair],
        is_dense[:pair],
        bandwidth,
    )
