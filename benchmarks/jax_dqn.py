"""A DQN on CartPole in JAX: `scan` over steps and `map` over runs, in one program.

Its random numbers are drawn ahead, and it records nothing.
"""

from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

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

TIME_LIMIT = 500


def compute_values(layers: Any, x: Any) -> Any:
    """Return Q(x, ·), for arrays of JAX or of NumPy."""
    for W, bias in layers[:-1]:
        x = x @ W + bias
        x = x * (x > 0)
    return x @ layers[-1][0] + layers[-1][1]


def step_cart_pole(s: Any, a: Any) -> tuple[Any, Any]:
    """Return the next state of CartPole-v1, and whether it is terminal."""
    _, velocity, angle, angular_velocity = s
    sin, cos = jnp.sin(angle), jnp.cos(angle)
    force_per_mass = (20 * a - 10 + 0.05 * angular_velocity**2 * sin) / 1.1
    length = 0.5 * (4 / 3 - 0.1 * cos**2 / 1.1)
    angular_acceleration = (9.8 * sin - cos * force_per_mass) / length
    acceleration = force_per_mass - 0.05 * angular_acceleration * cos / 1.1
    rates = jnp.stack([velocity, acceleration, angular_velocity, angular_acceleration])
    s_next = s + 0.02 * rates
    return s_next, (abs(s_next[0]) > 2.4) | (abs(s_next[2]) > np.pi / 15)


def compute_loss(layers: Any, target_layers: Any, batch: Any) -> Any:
    """Return the mean Huber loss. A row of `batch` is (s, s', a, discount)."""
    y = 1 + batch[:, 9] * compute_values(target_layers, batch[:, 4:8]).max(axis=1)
    q = compute_values(layers, batch[:, :4])
    error = abs(y - jnp.where(batch[:, 8] > 0, q[:, 1], q[:, 0]))
    return jnp.where(error < HUBER, error**2 / 2, HUBER * (error - HUBER / 2)).mean()


def train_run(steps: int, key: Any) -> Any:
    """Return the layers after one run."""
    keys = iter(jax.random.split(key, 16))

    def draw(limit: float, *shape: int) -> Any:
        return jax.random.uniform(next(keys), shape, minval=-limit, maxval=limit)

    def collect(layers: Any, state: Any, t: Any, u: Any, start: Any) -> Any:
        s, episode_length, buffer = state
        epsilon = 1 - (1 - MIN_EPSILON) * jnp.minimum(1, t / EXPLORATION_STEPS)
        a = jnp.where(u < epsilon, u < epsilon / 2, compute_values(layers, s).argmax())
        s_next, terminated = step_cart_pole(s, a)
        row = jnp.concatenate([s, s_next, jnp.stack([a, GAMMA * ~terminated])])
        done = terminated | (episode_length + 1 == TIME_LIMIT)
        buffer = buffer.at[(t - 1) % BUFFER].set(row)
        return jnp.where(done, start, s_next), (episode_length + 1) * ~done, buffer

    def run_round(learns: bool, carry: Any, inputs: Any) -> Any:
        """Take `EVERY` steps, and then update."""
        (layers, target, m, v, state), (t, u, starts, u_batch) = carry, inputs
        for k in range(EVERY):
            state = collect(layers, state, t - EVERY + k + 1, u[k], starts[k])
        if learns:
            indices = (u_batch * jnp.minimum(t, BUFFER)).astype(int)
            g = jax.grad(compute_loss)(layers, target, state[2][indices])
            m = jax.tree.map(lambda m, g: m + 0.1 * (g - m), m, g)
            v = jax.tree.map(lambda v, g: v + 0.001 * (g * g - v), v, g)
            n = (t - WARM_UP) / EVERY
            alpha = ALPHAS["CartPole-v1"] * (1 - t / steps) / (1 - 0.9**n)
            correction = 1 / (1 - 0.999**n)
            layers = jax.tree.map(
                lambda w, m, v: w - alpha * m / (jnp.sqrt(correction * v) + 1e-8),
                *(layers, m, v),
            )
        return (layers, target, m, v, state), None

    def run_period(learns: bool, carry: Any, inputs: Any) -> Any:
        (layers, _, *rest), _ = jax.lax.scan(partial(run_round, learns), carry, inputs)
        return (layers, layers, *rest), None

    sizes = pairwise((4, *HIDDEN, 2))
    layers = [(draw(m**-0.5, m, n), draw(m**-0.5, n)) for m, n in sizes]
    zeros = jax.tree.map(jnp.zeros_like, layers)
    state = draw(0.05, 4), jnp.int32(0), jnp.zeros((BUFFER, 10))
    carry, shape = (
        (layers, layers, zeros, zeros, state),
        (steps // PERIOD, PERIOD // EVERY),
    )
    inputs = (
        jnp.arange(EVERY, steps + 1, EVERY).reshape(shape),
        draw(0.5, *shape, EVERY) + 0.5,
        draw(0.05, *shape, EVERY, 4),
        draw(0.5, *shape, BATCH) + 0.5,
    )
    boundary = WARM_UP // PERIOD
    for learns, periods in (False, slice(boundary)), (True, slice(boundary, None)):
        part = tuple(array[periods] for array in inputs)
        carry, _ = jax.lax.scan(partial(run_period, learns), carry, part)
    return carry[0]


@cache
def compile_training(steps: int, run_count: int) -> Callable[[], list[Callable]]:
    """Return a function that trains the runs, and returns their greedy policies."""
    keys = jax.random.split(jax.random.key(0), run_count)
    program = jax.jit(partial(jax.lax.map, partial(train_run, steps))).lower(keys)
    compiled = program.compile()

    def select_action(layers: Any, x: np.ndarray) -> int:
        return int(compute_values(layers, x).argmax())

    def train() -> list[Callable]:
        stacked = jax.device_get(compiled(keys))
        runs = ([(W[i], bias[i]) for W, bias in stacked] for i in range(run_count))
        return [partial(select_action, layers) for layers in runs]

    return train
