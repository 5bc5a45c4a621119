"""Stable-Baselines3's DQN with the shared settings, and a check that qlib's matches."""

from functools import partial
from typing import Any
from unittest import mock

import gymnasium
import numba
import numpy as np
import torch
from stable_baselines3 import DQN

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
from qlib._engine.rng import create_rng_states
from qlib.deep.agent import DQNConfig, create_agent, learn_from_step

UPDATE_RTOL = 1e-3  # Both programs round to single precision, in different orders.


def create_model(env: gymnasium.Env, alpha: float, steps: int, seed: int) -> DQN:
    """Return a DQN whose step size falls from `alpha` to 0 in `steps` steps."""
    torch.set_num_threads(1)
    return DQN(
        "MlpPolicy",
        env,
        gamma=GAMMA,
        learning_rate=lambda remaining: alpha * max(0, remaining),
        exploration_fraction=EXPLORATION_STEPS / steps,
        exploration_final_eps=MIN_EPSILON,
        policy_kwargs={"net_arch": list(HIDDEN)},
        buffer_size=BUFFER,
        batch_size=BATCH,
        target_update_interval=PERIOD,
        train_freq=EVERY,
        learning_starts=WARM_UP,
        max_grad_norm=np.inf,  # qlib does not clip the gradient.
        seed=seed,
        device="cpu",
    )


def train_model(model: DQN, steps: int) -> None:
    """Train `model` with the threshold `HUBER`, for which it has no option."""
    loss = partial(torch.nn.functional.huber_loss, delta=HUBER)
    with mock.patch("torch.nn.functional.smooth_l1_loss", loss):
        model.learn(steps)


def flatten_weights(network: Any) -> np.ndarray:
    """Return a network's weights in the order of qlib's vector w."""
    return np.concatenate([x.detach().numpy().T.ravel() for x in network.parameters()])


class TransitionLog(gymnasium.Wrapper):
    """Lists each step as (x, a, r, x_next, terminated)."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self.transitions: list[tuple] = []

    def reset(self, **options: Any) -> Any:
        self.x, info = self.env.reset(**options)
        return self.x, info

    def step(self, action: Any) -> Any:
        x_next, r, terminated, _, _ = outcome = self.env.step(action)
        self.transitions.append((self.x, int(action), r, x_next, terminated))
        self.x = x_next
        return outcome


def check_updates_agree(steps: int) -> None:
    """Raise unless qlib makes each of the peer's updates, in a run on CartPole.

    Before an update qlib is given the peer's weights and latest steps, and the peer is
    given qlib's minibatch. Each keeps its own replay buffer and Adam's means. The time
    limit is short, so that episodes end in both ways.
    """
    env = TransitionLog(gymnasium.make("CartPole-v1", max_episode_steps=25))
    alpha = ALPHAS["CartPole-v1"]
    model: Any = create_model(env, alpha, steps, seed=0)
    agent = create_agent(flatten_weights(model.q_net), (4, *HIDDEN, 2), BUFFER, BATCH)
    unused: Any = dict.fromkeys(DQNConfig._fields, 0)
    config = DQNConfig(**unused)._replace(
        gamma=GAMMA,
        alpha=alpha * (1 - np.arange(1, steps + 1) / steps),
        double=False,
        huber=HUBER,
        period=PERIOD,
        every=EVERY,
        warm_up=WARM_UP,
    )
    learn, rng = numba.njit(learn_from_step), create_rng_states(0, 1)[0]
    update_peer, buffer = model.train, model.replay_buffer

    def compare_update(**options: Any) -> None:
        agent.w[:] = w = flatten_weights(model.q_net)
        agent.w_target[:] = flatten_weights(model.q_net_target)
        first_step = model.num_timesteps - len(env.transitions) + 1
        for t, transition in enumerate(env.transitions, first_step):
            learn(config, agent, t, *transition, rng)
        env.transitions.clear()
        update_peer(**options)
        expected = flatten_weights(model.q_net) - w
        error = np.linalg.norm(agent.w - w - expected)
        if not error <= UPDATE_RTOL * np.linalg.norm(expected):
            raise AssertionError(f"the updates of step {t} differ by {error:g}")

    model.train = compare_update
    buffer.sample = lambda *_, **__: buffer._get_samples(agent.batch_indices)
    train_model(model, steps)
