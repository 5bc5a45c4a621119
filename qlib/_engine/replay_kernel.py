"""The kernel of `qlib.learn`: one update for each logged transition."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np

from qlib._engine.cache import compile_cached
from qlib._engine.compilation import CALLBACK_TYPES, compile_callbacks
from qlib._engine.data_structures import ScheduleCache
from qlib._engine.jit import view_as_matrix
from qlib._engine.rates import evaluate_schedule
from qlib._engine.rng import create_rng_states, sample_uniform
from qlib._engine.tabular_kernel import copy_rows
from qlib.core.rules import Rule
from qlib.core.schedules import Rate


class Replay(NamedTuple):
    """A log and a learner's settings. Actions are packed, and row S is terminal."""

    transitions: np.ndarray  # Rows (s, a, s', a', whether the episode is over).
    rewards: np.ndarray
    legal_action_counts: np.ndarray
    alpha: ScheduleCache
    gamma: float
    epsilon: float


def replay_log(
    replay: Replay, Q: np.ndarray, rule: Rule, alpha: Rate, has_epsilon: bool, seed: int
) -> None:
    """Update the packed tables `Q`, (tables, S + 1, width), in place."""
    counters = np.zeros(Q.shape, np.int64), np.zeros(Q.shape[1], np.int64)
    data = replay, Q, *counters, np.empty(Q[:, 0].size), create_rng_states(seed, 1)[0]
    callbacks = compile_callbacks(rule, alpha, 0.0, has_epsilon)[:2]
    compile_kernel(*map(numba.typeof, data))(*callbacks, *data)


@cache
def compile_kernel(*signature: Any) -> Callable:
    return compile_cached(
        run_replay, (*CALLBACK_TYPES[:2], *signature), is_long_running=True
    )


def run_replay(
    target: Callable,
    alpha_schedule: Callable,
    replay: Replay,
    Q: np.ndarray,
    updates: np.ndarray,
    visits: np.ndarray,
    scratch: np.ndarray,
    rng: np.ndarray,
) -> None:
    log, episode, terminal_row = replay.transitions, 1, Q.shape[1] - 1
    for t in range(len(log)):
        s, a, s_next, a_next = log[t, 0], log[t, 1], log[t, 2], log[t, 3]
        k = int(sample_uniform(rng) * len(Q))
        visits[s] += 1
        updates[k, s, a] += 1
        counts = updates[k, s, a], visits[s], t + 1, episode
        alpha = evaluate_schedule(alpha_schedule, replay.alpha, counts, True)
        rows = view_as_matrix(scratch, len(Q), replay.legal_action_counts[s_next])
        copy_rows(Q, s_next, rows)
        r, gamma = replay.rewards[t], 0.0 if s_next == terminal_row else replay.gamma
        y = target(r, gamma, rows, k, a_next, replay.epsilon, sample_uniform(rng))
        Q[k, s, a] += alpha * (y - Q[k, s, a])
        episode += log[t, 4]
