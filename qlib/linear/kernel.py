"""The compiled loop of semi-gradient learning. It draws as the tabular kernel does."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from qlib._engine.cache import compile_cached
from qlib._engine.compilation import CALLBACK_TYPES
from qlib._engine.data_structures import TrainingConfig
from qlib._engine.jit import copy_array, inline, view_as_matrix
from qlib._engine.rates import evaluate_schedule
from qlib._engine.rng import (
    next_uint64,
    sample_behaviour,
    sample_start,
    sample_transition,
    sample_uniform,
    select_epsilon_greedy,
)
from qlib._engine.transition_sampler import TransitionSampler

DIVERGENCE_THRESHOLD = 1e100  # A run has diverged once a weight is this large.
TRANSITION_DTYPE = np.dtype(
    [("s", "i8"), ("a", "i8"), ("r", "f8"), ("s_next", "i8"), ("a_next", "i8")]
)


class LinearKernelConfig(NamedTuple):
    """The nonzero features of each packed pair, and the learner's settings."""

    offsets: np.ndarray  # Where each pair's features begin.
    weight_indices: np.ndarray
    feature_values: np.ndarray
    action_count: int
    commits: bool
    period: int
    warm_up: int
    huber: float
    first_checkpoint: int  # Earlier ones belong to the result that is resumed.
    first_step: int


class Workspace(NamedTuple):
    """What one thread reuses from run to run."""

    weights: np.ndarray  # Two rows: w and the target weights.
    row: np.ndarray
    replay_buffer: np.ndarray


class LinearRuns(NamedTuple):
    """What the runs read and write. The first axis of each array is the run."""

    initial_weights: np.ndarray
    rng_states: np.ndarray
    recorded_weights: np.ndarray
    episode_totals: np.ndarray
    is_finished: np.ndarray


@inline
def predict_value(linear: LinearKernelConfig, w: np.ndarray, s: int, a: int) -> float:
    """Return Q_w(s, a) = x(s, a) · w."""
    pair, total = s * linear.action_count + a, 0.0
    for j in range(linear.offsets[pair], linear.offsets[pair + 1]):
        total += linear.feature_values[j] * w[linear.weight_indices[j]]
    return total


@inline
def update_weights(
    linear: LinearKernelConfig, w: np.ndarray, s: int, a: int, y: float, alpha: float
) -> bool:
    """w ← w + α δ x(s, a). Return whether the weights are still within bounds."""
    delta = y - predict_value(linear, w, s, a)
    if abs(delta) > linear.huber:
        delta = np.sign(delta) * linear.huber
    pair, is_bounded = s * linear.action_count + a, True
    for j in range(linear.offsets[pair], linear.offsets[pair + 1]):
        w[linear.weight_indices[j]] += alpha * delta * linear.feature_values[j]
        is_bounded &= abs(w[linear.weight_indices[j]]) < DIVERGENCE_THRESHOLD
    return is_bounded


@inline
def select_action(
    linear: LinearKernelConfig,
    config: TrainingConfig,
    workspace: Workspace,
    s: int,
    epsilon: float,
    rng: np.ndarray,
) -> int:
    """Sample the fixed behaviour, or else ε-greedy for Q_w."""
    if len(config.behaviour.sizes):
        return int(np.int64(sample_behaviour(config.behaviour, s, rng)))
    row = workspace.row[: config.legal_action_counts[s]]
    for a in range(len(row)):
        row[a] = predict_value(linear, workspace.weights[0], s, a)
    return select_epsilon_greedy(row, epsilon, next_uint64(rng))


def run_semi_gradient(
    target: Callable,
    alpha_schedule: Callable,
    epsilon_schedule: Callable,
    sampler: TransitionSampler,
    config: TrainingConfig,
    linear: LinearKernelConfig,
    workspace: Workspace,
    runs: LinearRuns,
) -> None:
    """Take each run to its last step, or until it diverges."""
    terminal_row, checkpoints = len(config.discounts) - 1, config.recording.checkpoints
    w, buffer = workspace.weights[0], workspace.replay_buffer
    w_target = workspace.weights[1 if linear.period > 1 else 0]
    for i in range(len(runs.rng_states)):
        rng, point, totals = (
            runs.rng_states[i],
            linear.first_checkpoint,
            runs.episode_totals[i],
        )
        s = a = episode_length = slot = 0
        episode_count, finished_steps = totals[point - 1, 0], totals[point - 1, 1]
        copy_array(runs.initial_weights[i], w)
        copy_array(runs.initial_weights[i], w_target)
        last_step = 0 if np.isnan(w[0]) else checkpoints[-1]
        for t in range(linear.first_step + 1, last_step + 1):
            # Act, observe and store the transition.
            counts, is_learning, epsilon = (0, 0, t, 0), t > linear.warm_up, 1.0
            if is_learning:
                epsilon = evaluate_schedule(
                    epsilon_schedule, config.epsilon, counts, False
                )
            if episode_length == 0:
                s = int(np.int64(sample_start(sampler, rng)))
            if episode_length == 0 or not linear.commits:
                a = select_action(linear, config, workspace, s, epsilon, rng)
            e = buffer[slot]
            e.s, e.a, e.a_next = s, a, 0
            e.r, e.s_next = sample_transition(sampler, s, a, rng)
            if linear.commits and e.s_next != terminal_row:
                e.a_next = select_action(
                    linear, config, workspace, e.s_next, epsilon, rng
                )
            s, a, episode_length = e.s_next, e.a_next, episode_length + 1
            if (
                s == terminal_row
                or episode_length == config.recording.max_episode_steps
            ):
                episode_count, finished_steps = (
                    episode_count + 1,
                    finished_steps + episode_length,
                )
                episode_length = 0
            slot = slot + 1 if slot + 1 < len(buffer) else 0

            # Replay one transition, with a target from the target weights.
            if is_learning:
                if len(buffer) > 1:
                    stored_count = min(t - linear.first_step, len(buffer))
                    e = buffer[int(sample_uniform(rng) * stored_count)]
                n = np.int64(config.legal_action_counts[e.s_next])
                rows = view_as_matrix(workspace.row, 1, n)
                for b in range(n):
                    rows[0, b] = 0.0
                    if e.s_next != terminal_row:
                        rows[0, b] = predict_value(linear, w_target, e.s_next, b)
                gamma, u = config.discounts[e.s_next], sample_uniform(rng)
                y = target(e.r, gamma, rows, 0, e.a_next, epsilon, u)
                alpha = evaluate_schedule(alpha_schedule, config.alpha, counts, True)
                if not update_weights(linear, w, e.s, e.a, y, alpha):
                    break
                if linear.period > 1 and t % linear.period == 0:
                    copy_array(w, w_target)

            if t == checkpoints[point]:
                copy_array(w, runs.recorded_weights[i, point])
                totals[point, 0], totals[point, 1] = episode_count, finished_steps
                point += 1
            if config.stop_flag[0]:
                return
        runs.is_finished[i] = True


@cache
def compile_kernel(*signature: Any) -> Callable:
    """Return the kernel for arguments of these types, after the callbacks."""
    return compile_cached(
        run_semi_gradient, (*CALLBACK_TYPES, *signature), is_long_running=True
    )
