"""Temporal-difference control: the one loop that every tabular rule shares."""

import numpy as np

from qlib.core.environment import Environment
from qlib.core.rules import Next, Rule, sample_epsilon_greedy
from qlib.core.schedules import CLOCKS, Schedule


def run_td_control(
    env: Environment,
    Q: np.ndarray,
    rng: np.random.Generator,
    rule: Rule,
    alpha: Schedule,
    epsilon: Schedule,
    updates: np.ndarray,
) -> None:
    """Learn `Q` in place, and count its `updates`. Both have shape (tables, S, A)."""
    K, visits = rule.tables, updates.sum(axis=(0, 2)).tolist()
    alpha_clock, epsilon_clock = CLOCKS.index(alpha.clock), CLOCKS.index(epsilon.clock)

    def get_epsilon(s: int) -> float:
        next_step = step + 1 if step < env.step_budget else step
        return epsilon.function((0, visits[s] + 1, next_step, episode)[epsilon_clock])

    def select_action(s: int, eps: float) -> int:
        row = Q[:, s].sum(0) if K > 1 else Q[0, s]
        return sample_epsilon_greedy(row, eps, rng)

    while env.is_running():
        s, done = env.reset(), False
        step, episode = env.step_count, env.episode_count + 1
        eps = get_epsilon(s)
        a = select_action(s, eps)
        while not done:
            s_next, r, terminated, truncated = env.step(a)
            k = int(rng.random() * K) if K > 1 else 0  # The table to update.
            updates[k, s, a] = update_count = updates.item(k, s, a) + 1
            visits[s] += 1
            step += 1

            # Termination stops the bootstrap; a time limit does not.
            a_next = index = 0
            if terminated:
                gamma, rows = 0.0, np.zeros_like(Q[:, s])
            else:
                eps, legal = get_epsilon(s_next), env.legal[s_next]
                gamma, rows = env.gamma, Q[:, s_next].compress(legal, 1)
                if rule.commits:
                    a_next = select_action(s_next, eps)
                    index = sum(legal[:a_next].tolist())
            nxt = Next(rows[k], rows[(k + 1) % K], rows, index, eps, rng.random())

            n = (update_count, visits[s], step, episode)[alpha_clock]
            q, y = Q.item(k, s, a), float(rule.target(r, gamma, nxt))
            Q[k, s, a] = q + alpha.function(n) * (y - q)
            s, a, done = s_next, a_next, terminated or truncated
            if not (done or rule.commits):
                a = select_action(s, eps)
