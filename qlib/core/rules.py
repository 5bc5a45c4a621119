"""Update rules. Each is a pure function that returns the target y for one step.

A rule is given the reward r, the discount γ and what is known of the next state. On a
step that terminates the episode, γ and all the next state's values are 0.
"""

import sys
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any, NamedTuple, overload

import numpy as np

from qlib.arguments import validate_integer


class Next(NamedTuple):
    """What a rule may know of s'. Rows are copies, and hold legal actions only."""

    q: np.ndarray  #: Q(s', ·) in the table being updated.
    other: np.ndarray = np.empty(0)  #: Q(s', ·) in the next table, given two or more.
    tables: np.ndarray = np.empty((0, 0))  #: Every table's row, given `tables=`.
    action: int = 0  #: The index of A' in a row, given `commits=True`.
    epsilon: float = 0.0  #: The exploration rate ε in s'.
    u: float = 0.0  #: A uniform random number in [0, 1), to break ties with.


type Target = Callable[[float, float, Next], float]


class Rule:
    """A target function, and what it needs from the learner. Make one with `rule`."""

    def __init__(
        self, target: Target, tables: int | None, commits: bool, name: str
    ) -> None:
        update_wrapper(self, target)
        self.target: Target = getattr(target, "target", target)
        self.declared_tables = tables
        self.tables = 1 if tables is None else validate_integer("tables", tables)
        self.commits, self.name = bool(commits), name

    def __call__(self, r: float, gamma: float, nxt: Next) -> float:
        return float(self.target(r, gamma, nxt))

    def __repr__(self) -> str:
        return f"<Rule: {self.name}>"

    def __reduce__(self) -> str | tuple:
        """Pickle a decorated function by its name, as any other function is."""
        name, wrapped = vars(self).get("__name__", ""), vars(self)["__wrapped__"]
        if getattr(sys.modules.get(self.__module__), name, None) is self:
            return name
        return Rule, (wrapped, self.declared_tables, self.commits, self.name)


@overload
def rule(target: Target, **options: int | str | None) -> Rule: ...
@overload
def rule(**options: int | str | None) -> Callable[[Target], Rule]: ...
def rule(  # type: ignore[misc]
    target: Target | None = None,
    *,
    tables: int | None = None,
    commits: bool | None = None,
    name: str | None = None,
) -> Rule | Callable[[Target], Rule]:
    """Decorate `target(r, gamma, nxt)` with what it needs, and return a `Rule`.

    Args:
        tables: How many; by default one. A fair draw picks the table to update, and
            their sum selects actions.
        commits: Whether A' is selected before the update, and then taken.
        name: The label in figures and tables; by default the function's name.

    Raises:
        ValueError: If `target` is not callable, or `tables` is below 1.

    >>> @rule(tables=2, name="Clipped double Q")
    ... def clipped(r, gamma, nxt):
    ...     b = argmax(nxt.q, nxt.u)
    ...     return r + gamma * min(nxt.q[b], nxt.other[b])
    >>> clipped(1.0, 0.5, Next(q=np.array([1.0, 2.0]), other=np.array([5.0, 3.0])))
    2.0
    """
    if target is None:
        return partial(rule, tables=tables, commits=commits, name=name)
    if not callable(target):
        raise ValueError(f"rule must be a function such as q_learning, not {target!r}")
    if not isinstance(target, Rule):
        name = name or getattr(target, "__name__", "rule")
        return Rule(target, tables, bool(commits), str(name))
    if tables is commits is name is None:
        return target
    tables = target.declared_tables if tables is None else tables
    commits = target.commits if commits is None else commits
    return Rule(target, tables, commits, name or target.name)


def maximum(q: np.ndarray) -> float:
    """Return the largest value in the row `q`."""
    best = q[0]
    for a in range(1, len(q)):
        best = q[a] if q[a] > best else best
    return best


def argmax(q: np.ndarray, u: float) -> int:
    """Return the index of the row's maximum. A uniform `u` in [0, 1) breaks ties.

    >>> argmax(np.array([1.0, 0.0, 1.0]), 0.75)
    2
    """
    best, tie_count = maximum(q), 0
    for a in range(len(q)):
        tie_count += 1 if q[a] == best else 0
    rank, seen_count, index = int(u * tie_count), 0, 0
    for a in range(len(q) - 1):  # Count the actions before the tie of that rank.
        seen_count += 1 if q[a] == best else 0
        index += seen_count <= rank
    return index


def expectation(q: np.ndarray, epsilon: float) -> float:
    """Return Σ_a π(a) q(a), where π is ε-greedy for the row `q`."""
    total, legal_count = 0.0, 0
    for a in range(len(q)):
        if q[a] > -np.inf:
            total, legal_count = total + q[a], legal_count + 1
    return (1 - epsilon) * maximum(q) + epsilon * total / legal_count


def convert_to_list(row: np.ndarray) -> Any:
    """Return `row` as a list, which Python indexes faster. Numba keeps the array."""
    return np.asarray(row).tolist()


def sample_epsilon_greedy(
    q: np.ndarray, epsilon: float, rng: np.random.Generator
) -> int:
    """Return an action that is ε-greedy for the row `q`, where -inf means illegal.

    Raises:
        ValueError: If `epsilon` is outside [0, 1], or no action is legal.
    """
    if rng.random() < epsilon:
        a = argmax(convert_to_list(np.asarray(q) > -np.inf), rng.random())
    else:
        a = argmax(convert_to_list(q), rng.random())
    if not (0 <= epsilon <= 1 and q[a] > -np.inf):
        raise ValueError("epsilon must be in [0, 1], and q must have a legal action")
    return a


@rule(name="Q-learning")
def q_learning(r: float, gamma: float, nxt: Next) -> float:
    """y = r + γ max_b Q(s', b)."""
    return r + gamma * maximum(nxt.q)


@rule(name="SARSA", commits=True)
def sarsa(r: float, gamma: float, nxt: Next) -> float:
    """y = r + γ Q(s', a'), where a' is the action that is taken next."""
    return r + gamma * nxt.q[nxt.action]


@rule(name="Expected SARSA")
def expected_sarsa(r: float, gamma: float, nxt: Next) -> float:
    """y = r + γ Σ_b π(b | s') Q(s', b), where π is ε-greedy."""
    return r + gamma * expectation(nxt.q, nxt.epsilon)


@rule(name="Double Q", tables=2)
def double_q(r: float, gamma: float, nxt: Next) -> float:
    """y = r + γ Q^B(s', argmax_b Q^A(s', b)), where Q^A is being updated."""
    return r + gamma * nxt.other[argmax(nxt.q, nxt.u)]


BUILT_IN = q_learning, sarsa, expected_sarsa, double_q
