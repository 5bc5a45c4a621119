"""The DQN's final policies on CartPole against those of its peers.

Most runs score 500 and some score far less, so a mean needs many runs.
"""

from benchmarks.dqn import (
    CART_POLE,
    SB3,
    compare_scores,
    measure_trainer,
    train_jax,
    train_qlib,
    train_sb3,
)


def measure(tiny: bool) -> list[dict]:
    actual = measure_trainer(train_qlib, CART_POLE, 600, tiny)
    return [
        compare_scores(
            CART_POLE, actual, measure_trainer(train, CART_POLE, 100, tiny), peer_name
        )
        for peer_name, train in {"JAX": train_jax, SB3: train_sb3}.items()
    ]
