"""The DQN against JAX and Stable-Baselines3, with chapter 6's network and settings.

Times are CPU time, without compilation or the set-up of a peer; qlib's includes its
set-up and one test episode for each run. On CartPole, qlib and JAX step compiled copies
of the environment; on Acrobot, qlib steps Gymnasium's, as Stable-Baselines3 always
does. All final policies are scored on the same episodes in Gymnasium.
"""

import os
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
lazy import gymnasium

from benchmarks import make_row
from benchmarks.dqn_settings import (
    ALPHAS,
    BATCH,
    BUFFER,
    EVERY,
    EXPLORATION_STEPS,
    GAMMA,
    HIDDEN,
    HUBER,
    MIN_EPSILON,
    PERIOD,
    WARM_UP,
)
from qlib import deep
lazy from benchmarks.jax_dqn import compile_training
lazy from benchmarks.sb3_dqn import check_updates_agree, create_model, train_model

CART_POLE, ACROBOT, SB3 = "CartPole-v1", "Acrobot-v1", "Stable-Baselines3"

type Training = tuple[list[Callable], float]  # Each run's policy, and the CPU seconds.


class Measurement(NamedTuple):
    steps_per_second: float
    scores: np.ndarray  # Each final policy's mean score.


def train_qlib(name: str, steps: int, run_count: int) -> Training:
    train = partial(
        deep.train,
        deep.CartPole(GAMMA) if name == CART_POLE else gymnasium.make(name),
        gamma=GAMMA,
        alpha=lambda t: ALPHAS[name] * (1 - t / steps),
        epsilon=lambda t: 1 - (1 - MIN_EPSILON) * min(1, t / EXPLORATION_STEPS),
        hidden=HIDDEN,
        buffer=BUFFER,
        batch=BATCH,
        period=PERIOD,
        every=EVERY,
        warm_up=WARM_UP,
        huber=HUBER,
        points=1,
        tests=1,
        threads=1,
    )
    train(steps=WARM_UP + EVERY)  # compiles
    start = time.process_time()
    result = train(steps=steps, runs=run_count)
    return list(map(result.policy, range(run_count))), time.process_time() - start


def train_jax(name: str, steps: int, run_count: int) -> Training:
    train = compile_training(steps, run_count)
    start = time.process_time()
    return train(), time.process_time() - start


def train_sb3(name: str, steps: int, run_count: int) -> Training:
    policies: list[Callable] = []
    seconds = 0.0
    for seed in range(run_count):
        model = create_model(gymnasium.make(name), ALPHAS[name], steps, seed)
        start = time.process_time()
        train_model(model, steps)
        seconds += time.process_time() - start
        policies.append(lambda x, m=model: int(m.predict(x, deterministic=True)[0]))
    return policies, seconds


def measure_trainer(
    train: Callable[[str, int, int], Training], name: str, run_count: int, tiny: bool
) -> Measurement:
    """Train `run_count` runs on the environment `name`, and score their policies."""
    steps, run_count, episode_count = (1200, 2, 1) if tiny else (50_000, run_count, 5)
    policies, seconds = train(name, steps, run_count)
    env, seeds = gymnasium.make(name), range(episode_count)
    scores = [[deep.play(env, policy, seed) for seed in seeds] for policy in policies]
    return Measurement(steps * run_count / seconds, np.mean(scores, axis=1))


def measure_in_turns(name: str, tiny: bool) -> tuple[Measurement, ...]:
    """Return the fastest of five short rounds of qlib, and that of JAX."""
    rounds = [
        [measure_trainer(train, name, 10, tiny) for train in (train_qlib, train_jax)]
        for _ in range(1 if tiny else 5)
    ]
    return tuple(
        max(each, key=lambda x: x.steps_per_second)
        for each in zip(*rounds, strict=True)
    )


def compare_speeds(
    name: str, actual: Measurement, peer: Measurement, peer_name: str, target: int
) -> dict:
    speeds = actual.steps_per_second, peer.steps_per_second
    what = f"DQN on {name}, speed"
    return make_row(what, *speeds, "steps/s", f"≥ {target}", peer_name)


def compare_scores(
    name: str, actual: Measurement, peer: Measurement, peer_name: str
) -> dict:
    errors = " and ".join(
        f"{x.std(ddof=1) / len(x) ** 0.5:.0f} ({len(x)} runs)"
        for x in (actual.scores, peer.scores)
    )
    return make_row(
        f"DQN on {name}, final policy",
        actual.scores.mean(),
        peer.scores.mean(),
        "score",
        "no lower",
        f"{peer_name}; standard errors {errors}",
    )


def measure(tiny: bool) -> list[dict]:
    if hasattr(os, "sched_setaffinity"):  # JAX's idle threads would count as its time.
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    check_updates_agree(1200 if tiny else 10_000)
    actual, jax_peer = measure_in_turns(CART_POLE, tiny)
    sb3_peer = measure_trainer(train_sb3, CART_POLE, 2, tiny)
    rows = [
        compare_speeds(CART_POLE, actual, jax_peer, "JAX", 2),
        compare_speeds(CART_POLE, actual, sb3_peer, SB3, 20),
    ]
    actual = measure_trainer(train_qlib, ACROBOT, 10, tiny)
    sb3_peer = measure_trainer(train_sb3, ACROBOT, 3, tiny)
    return [
        *rows,
        compare_speeds(ACROBOT, actual, sb3_peer, SB3, 5),
        compare_scores(ACROBOT, actual, sb3_peer, SB3),
    ]
