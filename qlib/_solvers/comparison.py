"""The compiled loops that rank each state's pairs, and turn the ranks into a policy."""

import numpy as np

from qlib._solvers.kernels import sum_edges

# A pair this far below the best, relative to all terms, needs no careful comparison.
CLEAR_GAP = 1e-9


def compare_pairs(
    pair_offsets: np.ndarray,
    edge_offsets: np.ndarray,
    successors: np.ndarray,
    weights: np.ndarray,
    is_dense: np.ndarray,
    rewards: np.ndarray,
    exits: np.ndarray,
    stays: np.ndarray,
    high: np.ndarray,
    low: np.ndarray,
    noise: np.ndarray,
    scales: np.ndarray,
    q: np.ndarray,
    gaps: np.ndarray,
    best_pairs: np.ndarray,
) -> None:
    """Fill `q`, each pair's relative gap to its state's best, and the `best_pairs`.

    The values are `high + low`. Subtracting a baseline from each term before summing
    keeps a difference that is far below the last digit of q. A gap is relative to the
    sum of the sizes of those terms, plus the fraction `noise[s]` of the values read.
    It is infinite if q alone shows that the pair is worse than the best.
    `scales` is scratch space for the pairs of one state.
    """
    max_size = 0.0
    for value in high:
        max_size = max(max_size, abs(value))
    for s in range(len(high)):
        begin, end = pair_offsets[s], pair_offsets[s + 1]
        baseline = runner_up = -np.inf
        leader = np.int64(-1)
        for pair in range(begin, end):
            total = rewards[pair] + stays[pair] * high[s]
            total = sum_edges(
                edge_offsets, successors, weights, is_dense, pair, high, total
            )
            q[pair], gaps[pair] = total, np.inf
            leader = np.int64(pair) if total > baseline else leader
            runner_up, baseline = (
                max(runner_up, min(total, baseline)),
                max(baseline, total),
            )
        best_pairs[s] = leader
        threshold = baseline - CLEAR_GAP * (abs(baseline) + max_size)
        if runner_up < threshold:
            gaps[leader] = 0
            continue

        best, best_scale = -np.inf, 0.0
        for pair in range(begin, end):
            if q[pair] < threshold:
                gaps[pair], scales[pair - begin] = -np.inf, 0.0
                continue
            stay = stays[pair] * (high[s] - baseline + low[s])
            advantage = rewards[pair] - exits[pair] * baseline + stay
            scale = abs(rewards[pair]) + exits[pair] * abs(baseline) + abs(stay)
            for edge in range(edge_offsets[pair], edge_offsets[pair + np.uint32(1)]):
                s_next = successors[edge]
                difference = high[s_next] - baseline + low[s_next]
                advantage += weights[edge] * difference
                size = abs(difference) + noise[s] * abs(high[s_next])
                scale += weights[edge] * size
            gaps[pair], scales[pair - begin] = advantage, scale
            if advantage > best:
                best, best_scale, best_pairs[s] = advantage, scale, pair
        for pair in range(begin, end):
            gaps[pair] = (best - gaps[pair]) / (
                scales[pair - begin] + best_scale + 1e-300
            )


def share_probabilities(
    pair_offsets: np.ndarray,
    is_tied: np.ndarray,
    is_greedy: np.ndarray,
    epsilon: float,
    q: np.ndarray,
    policy: np.ndarray,
) -> None:
    """Fill `policy`, (L,), and make the values `q` of tied pairs exactly equal."""
    for s in range(len(pair_offsets) - 1):
        begin, end = pair_offsets[s], pair_offsets[s + 1]
        best, greedy_count = -np.inf, 0
        for pair in range(begin, end):
            best = max(best, q[pair])
            greedy_count += is_greedy[pair]
        share = (1 - epsilon) / max(greedy_count, 1)
        for pair in range(begin, end):
            q[pair] = max(q[pair], best if is_tied[pair] else -np.inf)
            policy[pair] = epsilon / (end - begin) + share * is_greedy[pair]
