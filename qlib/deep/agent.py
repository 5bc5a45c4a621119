"""The DQN agent (Mnih et al., 2015): how it acts, and how it learns from a step.

These functions are always compiled, and allocate nothing: an `Agent` holds the buffers.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qlib._engine.allocation import allocate_aligned
from qlib._engine.jit import copy_array, inline
from qlib._engine.rng import next_uint64, sample_uniform, select_epsilon_greedy
from qlib.core import rules
from qlib.core.rules import Next
from qlib.deep.network import (
    Arrays,
    apply_adam,
    run_backward_pass,
    run_forward_pass,
    split_layers,
)

q_learning, double_q = rules.q_learning.target, rules.double_q.target


class DQNConfig(NamedTuple):
    """What all runs share. `train` documents the fields that are its arguments."""

    gamma: float
    alpha: np.ndarray  # for each step
    epsilon: np.ndarray  # for each step
    double: bool
    huber: float
    period: int
    every: int
    warm_up: int
    max_episode_steps: int
    evaluation_episodes: int
    checkpoints: np.ndarray
    stop_flag: np.ndarray


class Agent(NamedTuple):
    """What one run changes."""

    w: np.ndarray  # The weights,
    w_target: np.ndarray  # those of the target network,
    g: np.ndarray  # the gradient,
    m: np.ndarray  # and Adam's running means of it and of its square.
    v: np.ndarray
    W: Arrays  # Views of w, w_target and g as layers.
    W_target: Arrays
    G: Arrays
    h_single: Arrays  # Buffers for the forward pass of one input,
    h: Arrays  # of a minibatch,
    h_selector: Arrays  # of double DQN's second look at it,
    d: Arrays  # and for the backward pass.
    x: np.ndarray  # The replay buffer, with a row for each transition.
    a: np.ndarray
    r: np.ndarray
    gamma: np.ndarray  # 0 where the episode terminated
    x_next: np.ndarray
    batch_indices: np.ndarray  # The minibatch's rows in the replay buffer,
    y: np.ndarray  # and their targets.
    max_abs_value: np.ndarray  # The largest |Q| acted on so far; inf after an overflow.


def create_agent(
    w0: np.ndarray, sizes: Sequence[int], buffer: int, batch: int
) -> Agent:
    """Return an agent with a copy of the weights `w0`, and an empty replay buffer."""
    w, w_target, g, m, v = (allocate_aligned(w0.shape, w0.dtype) for _ in range(5))
    w[:] = w_target[:] = w0

    def allocate_layers(row_count: int) -> Arrays:
        return tuple(allocate_aligned((row_count, size), w.dtype) for size in sizes)

    return Agent(
        w=w,
        w_target=w_target,
        g=g,
        m=m,
        v=v,
        W=split_layers(w, sizes),
        W_target=split_layers(w_target, sizes),
        G=split_layers(g, sizes),
        h_single=allocate_layers(1),
        h=allocate_layers(batch),
        h_selector=allocate_layers(batch),
        d=allocate_layers(batch),
        x=np.zeros((buffer, sizes[0]), w.dtype),
        a=np.zeros(buffer, np.int64),
        r=np.zeros(buffer),
        gamma=np.zeros(buffer),
        x_next=np.zeros((buffer, sizes[0]), w.dtype),
        batch_indices=np.zeros(batch, np.int64),
        y=np.zeros(batch),
        max_abs_value=np.zeros(1),
    )


@inline
def select_action(agent: Agent, x: np.ndarray, epsilon: float, rng: np.ndarray) -> int:
    """Return an ε-greedy action for the input `x`. Q(x, ·) is left in `h_single`."""
    copy_array(x, agent.h_single[0][0])
    run_forward_pass(agent.W, agent.h_single)
    q = agent.h_single[-1][0]
    for value in q:
        size = np.inf if np.isnan(value) else abs(value)
        agent.max_abs_value[0] = max(agent.max_abs_value[0], size)
    return select_epsilon_greedy(q, epsilon, next_uint64(rng))


@inline
def learn_from_step(
    config: DQNConfig,
    agent: Agent,
    t: int,
    x: np.ndarray,
    a: int,
    r: float,
    x_next: np.ndarray,
    terminated: bool,
    rng: np.ndarray,
) -> None:
    """Store the transition of step t. If due, update and copy the weights."""
    capacity = len(agent.a)
    i = (t - 1) % capacity
    copy_array(x, agent.x[i])
    copy_array(x_next, agent.x_next[i])
    agent.a[i], agent.r[i] = a, r
    agent.gamma[i] = 0.0 if terminated else config.gamma

    if t > config.warm_up and t % config.every == 0:
        for k in range(len(agent.batch_indices)):
            agent.batch_indices[k] = int(sample_uniform(rng) * min(t, capacity))
        compute_targets(agent, config.double, rng)
        compute_gradient(agent, config.huber)
        n = t // config.every - config.warm_up // config.every
        apply_adam(agent.w, agent.g, agent.m, agent.v, config.alpha[t - 1], n)
    if t % config.period == 0:
        copy_array(agent.w, agent.w_target)


@inline
def compute_targets(agent: Agent, double: bool, rng: np.ndarray) -> None:
    """Set y for each transition of the minibatch, by the tabular rules."""
    for k, i in enumerate(agent.batch_indices):
        copy_array(agent.x_next[i], agent.h[0][k])
        copy_array(agent.x_next[i], agent.h_selector[0][k])
    run_forward_pass(agent.W_target, agent.h)
    target_q = selector_q = agent.h[-1]
    if double:
        run_forward_pass(agent.W, agent.h_selector)
        selector_q = agent.h_selector[-1]
    for k, i in enumerate(agent.batch_indices):
        nxt = Next(
            selector_q[k], target_q[k], target_q[:0], 0, 0.0, sample_uniform(rng)
        )
        r, gamma = agent.r[i], agent.gamma[i]
        agent.y[k] = double_q(r, gamma, nxt) if double else q_learning(r, gamma, nxt)


@inline
def compute_gradient(agent: Agent, huber: float) -> None:
    """Set g to the gradient of the minibatch's mean Huber loss, for fixed targets."""
    for k, i in enumerate(agent.batch_indices):
        copy_array(agent.x[i], agent.h[0][k])
    run_forward_pass(agent.W, agent.h)
    q, d_q = agent.h[-1], agent.d[-1]
    d_q[:] = 0
    for k, i in enumerate(agent.batch_indices):
        delta = agent.y[k] - q[k, agent.a[i]]
        d_q[k, agent.a[i]] = -min(max(delta, -huber), huber) / len(q)
    run_backward_pass(agent.W, agent.h, agent.d, agent.G)
