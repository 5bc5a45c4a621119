"""Compiled Gauss-Seidel sweeps: over every pair, and over those of one policy."""

import numpy as np

from qlib._solvers.kernels import (
    compute_probability,
    get_taken_pairs,
    sum_edges,
    sum_products,
)

# A sweep changes an action for a relative gain that its rounding cannot explain.
SWITCH_RTOL = 2e-15
# The sum of a series of steps is added if that shrinks the next step by this factor.
EXTRAPOLATION_GAIN = 0.3
# Adding the first to every residual avoids subnormal numbers, which are slow. What that
# adds up to stays below the second, and is discarded.
NEGLIGIBLE_STEP, MIN_CORRECTION = 1e-150, 1e-130
# Values are shifted together only if none is below this fraction of the largest, so
# that the rounding error of a shift does not swamp a small value.
MIN_SHIFTED_FRACTION = 1e-6


def sweep_states(
    edge_offsets: np.ndarray,
    successors: np.ndarray,
    weights: np.ndarray,
    is_dense: np.ndarray,
    sojourns: np.ndarray,
    pair_offsets: np.ndarray,
    rewards: np.ndarray,
    epsilon: float,
    q: np.ndarray,
    v: np.ndarray,
    choices: np.ndarray,
    is_forward: bool,
) -> float:
    """Update `v` and `choices` in place. Return the largest relative change of a value.

    Multiplying by `sojourns`, the expected steps until the state is left, solves a
    pair's self-loop exactly. A pair that never leaves has NaN there and is skipped.
    `q` is scratch space for the pairs of one state.
    """

    def sum_pair(pair: int) -> float:
        return sum_edges(
            edge_offsets, successors, weights, is_dense, pair, v, rewards[pair]
        )

    max_change = 0.0
    for index in range(len(v)):
        s = np.uint32(index if is_forward else len(v) - 1 - index)
        begin, end = pair_offsets[s], pair_offsets[s + np.uint32(1)]
        best, exploration = -np.inf, 0.0
        if epsilon > 0:
            for pair in range(begin, end):
                q[pair - begin] = sum_pair(pair)
                exploration += epsilon / (end - begin) * q[pair - begin]
        for pair in range(begin, end):
            if epsilon > 0:
                value = exploration + (1 - epsilon) * q[pair - begin]
            else:
                value = sum_pair(pair)
            q[pair - begin] = value = value * sojourns[pair]
            best = value if value > best else best
        if best > -np.inf:
            change, v[s] = abs(best - v[s]), best
            if q[np.uint32(choices[s] - begin)] < best - SWITCH_RTOL * abs(best):
                for pair in range(begin, end):
                    choices[s] = pair if q[pair - begin] == best else choices[s]
            # If the reward cancels the successors' values, it sets the rounding error.
            scale = max(abs(best), abs(rewards[np.uint32(choices[s])]))
            if change > max_change * scale:
                max_change = change / scale if scale > 0 else 1.0
    return max_change


def sweep_policy(
    edge_offsets: np.ndarray,
    successors: np.ndarray,
    weights: np.ndarray,
    is_dense: np.ndarray,
    sojourns: np.ndarray,
    pair_offsets: np.ndarray,
    flows: np.ndarray,
    exits: np.ndarray,
    epsilon: float,
    v: np.ndarray,
    choices: np.ndarray,
    changes: np.ndarray,
    was_forward: bool,
    rtol: float,
    max_sweeps: int,
) -> float:
    """Propagate the `changes` that `sweep_states` made to `v`, under a fixed policy.

    The policy is ε-greedy, with the greedy pairs `choices`.

    Only a range of states around those that changed is swept, and `changes` is
    overwritten. Two things remove the slowest part of the error. If no episode ends,
    that part is nearly the same in every state, so each sweep also shifts all values
    by the constant that minimizes its step. And once the steps are parallel they form
    a geometric series, whose sum is added at once.

    Returns:
        0 if the step shrank by the factor `rtol`, or else the fraction of states swept.
    """
    S, begin, end = len(v), 0, len(v)
    while begin < end and changes[begin] == 0:
        begin += 1
    while begin < end and changes[end - 1] == 0:
        end -= 1
    margin = 8 + S // 64  # A state that depends on a change may not have read it yet.
    begin, end = max(begin - margin, 0), min(end + margin, S)
    offsets = np.zeros(S + 1, np.uint32)
    for s in range(begin, end):
        first, last = get_taken_pairs(pair_offsets, choices, epsilon, s)
        offsets[s + 1] = offsets[s] + edge_offsets[last] - edge_offsets[first]
    heads, coefficients = np.empty(offsets[end], np.uint32), np.empty(offsets[end])
    is_dense_row, row_exits = np.zeros(S, np.bool), np.zeros(S)
    rows = offsets, heads, coefficients, is_dense_row
    residuals, flow, min_size, max_size = np.empty(S), 0.0, np.inf, 0.0
    for position in range(begin, end):
        i = np.uint32(position if was_forward else begin + end - 1 - position)
        first, last = get_taken_pairs(pair_offsets, choices, epsilon, i)
        index, changes[i] = np.uint64(offsets[i]), 0.0
        for pair in range(first, last):
            visits = sojourns[np.uint32(choices[i])]
            visits *= compute_probability(epsilon, last - first, pair == choices[i])
            for edge in range(edge_offsets[pair], edge_offsets[pair + np.uint32(1)]):
                heads[index] = successors[edge]
                coefficients[index] = visits * weights[edge]
                index += np.uint64(1)
            is_dense_row[i] = is_dense[pair] and last - first == 1
            row_exits[i] += visits * exits[pair]
            flow += visits * flows[pair]
        # The sweep read the old values of the states that it updated later.
        residuals[i] = sum_edges(*rows, i, changes, NEGLIGIBLE_STEP)
        min_size, max_size = min(min_size, abs(v[i])), max(max_size, abs(v[i]))

    # Adding 1 to every value reduces a sweep's step by `response`.
    response, response_norm = np.zeros(S), 0.0
    if end - begin == S and min_size > MIN_SHIFTED_FRACTION * max_size:
        for position in range(S):
            i = np.uint32(position if flow < 0 else S - 1 - position)
            response[i] = sum_edges(*rows, i, response, row_exits[i])
        response_norm = sum_products(response, response)

    step, last_step, correction = np.zeros(S), np.zeros(S), np.zeros(S)
    norm = target = shift = 0.0  # The first two are squared.
    for sweep in range(max_sweeps):
        step, last_step = last_step, step
        for position in range(begin, end):  # Most states follow their successors.
            i = np.uint32(position if flow < 0 else begin + end - 1 - position)
            total = sum_edges(*rows, i, correction, residuals[i])
            step[i], correction[i] = total - correction[i], total
        if response_norm > 0:
            shift = sum_products(step, response) / response_norm
            for s in range(S):
                step[s] -= shift * response[s]
                correction[s] += shift - shift * response[s]
        last_norm, norm = norm, sum_products(step[begin:end], step[begin:])
        target = max(rtol**2 * norm, MIN_CORRECTION**2) if sweep == 0 else target
        if norm <= target:
            break
        overlap = sum_products(step[begin:end], last_step[begin:])
        ratio = overlap / last_norm if last_norm > 0 else 0.0
        deviation = norm - ratio * overlap  # of `step` from `ratio * last_step`
        if 0 < ratio < 1 and deviation < (EXTRAPOLATION_GAIN * (1 - ratio)) ** 2 * norm:
            gain = 1 / (1 - ratio)
            for s in range(S):
                correction[s] += gain * ratio * (step[s] + shift)
                step[s] = gain * (step[s] - ratio * last_step[s])
            norm = sum_products(step, step)
    for s in range(S):
        v[s] += correction[s] if abs(correction[s]) > MIN_CORRECTION else 0.0
    return 0.0 if norm <= target else (end - begin) / S
