"""Time and peak memory of each public function, at its usual size and ten times that.

`costs` and `solver` have `train`, with its rules and schedules, smoothing and the
infinite horizon. A function with no input that can grow, such as `plot.colour`, has no
row.
"""

import contextlib
import io
import os
import time
from collections.abc import Callable
from functools import cache, partial
from operator import attrgetter, methodcaller
from typing import Any, NamedTuple

import gymnasium
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from scipy import sparse

import qlib
from benchmarks import make_open_grid, make_row, measure_peak_memory
from benchmarks.plain_python import q_learning
from qlib import MDP, check, deep, envs, estimators, linear, plot
from qlib.notebook.exercises.jupyter import get_exercise

MAX_TRIALS, MAX_TRIAL_SECONDS = 3, 0.5
RATES: dict[str, Any] = {"alpha": 0.1, "epsilon": 0.1}
CLIFF = envs.cliff_walking(0.99)
ADD_SOURCE = "def add(x, y):\n    return x + y"


class Case(NamedTuple):
    """`function(prepare(size))` is timed, without `prepare`."""

    name: str
    size: int
    unit: str
    prepare: Callable[[int], Any]
    function: Callable[[Any], object]


@cache
def get_grid(cell_count: int) -> MDP:
    return make_open_grid(max(round(cell_count**0.5), 2), 0.99, slip=0.2)


def solve_grid(cell_count: int) -> qlib.Solution:
    """Solve a copy of the grid, which has no cached arrays."""
    return qlib.solve(get_grid(cell_count).with_gamma(0.99))


def make_sparse_arrays(state_count: int) -> tuple:
    """`P`, `R` and γ of a ring, in which each state leads to the next."""
    P = sparse.eye_array(state_count, format="csr")[np.arange(-1, state_count - 1)]
    return P, np.ones(state_count), 0.9


def make_lake(cell_count: int) -> gymnasium.Env:
    rows = generate_random_map(max(round(cell_count**0.5), 2), seed=0)
    return gymnasium.make("FrozenLake-v1", desc=rows)


def make_samples(run_count: int, point_count: int = 500) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(max(run_count, 20), point_count))


def make_log(row_count: int) -> pd.DataFrame:
    """Transitions of the cliff, in a random order."""
    rows = np.random.default_rng(0).choice(CLIFF.model, row_count)
    state, action = np.divmod(rows["pair"], len(CLIFF.actions))
    columns = {key: rows[key] for key in ("reward", "terminated")}
    return pd.DataFrame(
        {"state": state, "action": action, "next_state": rows["s_next"], **columns}
    )


def make_labelled_log(row_count: int) -> list[tuple]:
    columns = ["state", "action", "reward", "next_state", "terminated"]
    return [
        (CLIFF.states[s], CLIFF.actions[a], r, CLIFF.states[s_next], terminated)
        for s, a, r, s_next, terminated in make_log(row_count)[columns].to_numpy(object)
    ]


def train_cliff(runs: int = 20, episodes: int = 200) -> qlib.Result:
    options: dict = RATES | {"runs": runs, "episodes": episodes, "watch": [(3, 0)]}
    return qlib.train(CLIFF, qlib.q_learning, error=True, **options)


def watch_grid(cell_count: int) -> qlib.Result:
    mdp = get_grid(cell_count)
    return qlib.train(mdp, qlib.sarsa, steps=10, watch=mdp.states, **RATES)


def train_linear(steps: int = 1000, runs: int = 10, weight_count: int = 20) -> Any:
    x = np.random.default_rng(0).random((*CLIFF.legal.shape, weight_count))
    options: dict = RATES | {"steps": steps, "runs": runs}
    return linear.train(CLIFF, x / weight_count, qlib.sarsa, **options)


def train_deep(problem: Any = None, steps: int = 1200, runs: int = 1) -> deep.Result:
    options: dict = {"runs": runs, "hidden": (16,), "alpha": 1e-3, "epsilon": 0.1}
    return deep.train(
        problem or deep.CartPole(), steps=steps + 20, warm_up=10, **options
    )


def check_function_exercise(input_count: int) -> None:
    qlib.ask_function(
        "add",
        "Add",
        "Add two numbers.",
        starter={"x + y": "..."},
        solution=ADD_SOURCE,
        inputs=[(x, 1) for x in range(input_count)],
        mistakes={"It subtracts.": {"+": "-"}},
        alternatives=[{"x + y": "y + x"}],
    )
    get_exercise("add").verify()


def check_learner_exercise(steps: int) -> None:
    source = "def act(env, Q, rng):\n    while env.is_running():\n        env.reset()\n"
    source += "        while not any(env.step(rng.integers(4))[2:]):\n            pass"
    qlib.ask_learner(
        "act",
        "Act",
        "Act at random.",
        starter={"4": "1"},
        solution=source,
        mdp=CLIFF,
        settings={"steps": steps + 10, "at": np.linspace(1, steps + 10, 10, dtype=int)},
        curve=attrgetter("reward"),
        label="reward",
        exact=0,
        mistakes={"It never goes left.": {"4": "3"}},
        alternatives=[{"(4)": "(0, 4)"}],
        runs=20,
        compiled=False,
    )
    if (verdict := get_exercise("act").check(source)).status != "correct":
        raise AssertionError(verdict)


def show_curve(point_count: int) -> None:
    plot.curve(np.arange(point_count), make_samples(20, point_count))
    qlib.show("A curve.", alt="A curve.")


def publish_explorer(mode: str, value_count: int) -> None:
    """Show an explorer as Jupyter ("live") or the website ("site") does."""
    slider = qlib.Slider("level", range(value_count + 1))
    os.environ["QLIB_FIGURES"] = mode
    try:
        qlib.explorer("A level.", alt="A level.", value=slider)(plot.exact)
    finally:
        del os.environ["QLIB_FIGURES"]


def make_parallel_arrows(arrow_count: int) -> MDP:
    """Two states, with a distinct reward for each action from one to the other."""
    actions = {a: [(1, "B", a, True)] for a in range(arrow_count)}
    return MDP.from_transitions({"A": actions, "B": {}}, 0.9, "A")


def play_cliff(steps: int) -> float:
    """Walk up into the wall until the time limit."""
    env = gymnasium.make("CliffWalking-v1", max_episode_steps=steps)
    return deep.play(env, lambda observation: 0, seed=0)


def draw_legend(line_count: int) -> Any:
    ax = plot.axes()
    for index in range(line_count):
        plot.exact(index, f"{index}", ax=ax)
    return plot.legend(ax, "below", columns=5)


def check_prediction_exercise(choice_count: int) -> None:
    choices = {f"{x}": f"Reason {x}." for x in range(choice_count + 1)}
    qlib.ask_prediction("pick", "Pick", "Pick one.", choices=choices, answer="0")
    get_exercise("pick").verify()


def check_calculation_exercise(mistake_count: int) -> None:
    mistakes = {f"It is {x} too many.": x for x in range(1, mistake_count + 1)}
    options: dict = {"answer": 0, "mistakes": mistakes, "explanation": "It is 0."}
    qlib.ask_calculation("count", "Count", "How many?", **options)
    get_exercise("count").verify()


def render(draw: Callable[[Any], Any]) -> Callable[[Any], object]:
    """Extend `draw` to make the picture, which is where matplotlib takes its time."""
    return lambda data: plot.png(draw(data).figure)


def read(*names: str) -> Callable[[Any], object]:
    """Return a function that reads each attribute of `names`, and calls the methods."""
    return lambda x: [y() if callable(y) else y for y in attrgetter(*names)(x)]


def list_cases() -> list[Case]:
    """Group the functions by their input: its usual size, its unit and its builder."""
    learn = partial(qlib.learn, rule=qlib.q_learning, alpha=0.1, gamma=0.9, q0=0)
    lake, x = make_lake(16), np.arange(500)
    groups: dict[tuple, dict[str, Callable[[Any], object]]] = {
        (1000, "states", int): {
            "gridworld": get_grid.__wrapped__,
            "envs.random_mdp, from_transitions": partial(envs.random_mdp, actions=4),
        },
        (1000, "actions", int): {
            "envs.two_state_bias": partial(envs.two_state_bias, 0),
            "envs.one_state": lambda n: envs.one_state(range(n), 0.9),
            "estimators.expected_max": lambda n: estimators.expected_max(range(n)),
            "estimators.expected_double": lambda n: estimators.expected_double([0] * n),
        },
        (1000, "actions", lambda n: envs.one_state(range(n), 0.9)): {
            "MDP.outcomes": lambda mdp: [mdp.outcomes(0, a) for a in mdp.actions],
            "solve": qlib.solve,
        },
        (1000, "actions", lambda n: np.arange(float(n))): {
            "maximum, argmax": lambda q: (qlib.maximum(q), qlib.argmax(q, 0.5)),
            "expectation": lambda q: qlib.expectation(q, 0.1),
            "sample_epsilon_greedy": lambda q: qlib.sample_epsilon_greedy(
                q, 0, np.random.default_rng(0)
            ),
        },
        (400, "states", make_lake): {
            "from_gymnasium": partial(MDP.from_gymnasium, gamma=0.9),
        },
        (1000, "states", make_sparse_arrays): {
            "from_arrays, sparse": lambda arguments: MDP.from_arrays(*arguments),
        },
        (1000, "states", solve_grid): {
            "MDP's arrays": lambda s: read("P", "R", "ends", "reachable")(s.mdp),
            "MDP's display": lambda s: s.mdp._repr_html_(),
            "MDP.outcomes": lambda s: [s.mdp.outcomes(x, "up") for x in s.mdp.states],
            "Solution's methods": read("greedy_actions", "_repr_html_"),
            "table, to_frame": lambda s: qlib.table(s.mdp, s.q).to_frame(),
            "bellman": lambda s: qlib.bellman(s.mdp, s.q, epsilon=0.1),
            "epsilon_greedy": lambda s: qlib.epsilon_greedy(s.q, 0.1),
            "solve, ε = 0.1": lambda s: qlib.solve(s.mdp, 0.1),
            "solve, horizon": lambda s: qlib.solve(s.mdp, horizon=50),
            "evaluate, horizon": lambda s: qlib.evaluate(s.mdp, s.policy, horizon=50),
        },
        (100, "steps", int): {
            "solve, horizon": lambda n: qlib.solve(envs.one_state([1], 1), horizon=n),
        },
        (1000, "runs", make_samples): {
            "check.mean": lambda y: check.mean("", y, 0),
            "check.above, below": lambda y: check.above("", y + 9, y),
            "check.at_least, at_most": lambda y: check.at_most("", y, 0),
            "check.close": lambda y: check.close("", y, y),
            "check.that": lambda y: check.that("", y < 9),
            "plot.curve": render(partial(plot.curve, x)),
        },
        (500, "entries", partial(make_samples, 100)): {
            "check.mean": lambda y: check.mean("", y > 0, 0.5),
            "plot.runs": render(lambda y: plot.runs(np.arange(y.shape[1]), y[:10])),
        },
        (100_000, "rows", make_log): {"learn, DataFrame": learn},
        (10_000, "rows", make_labelled_log): {
            "learn, labelled tuples": partial(learn, mdp=CLIFF),
        },
        (2000, "steps", int): {
            "run_learner": lambda n: qlib.run_learner(
                CLIFF, q_learning, args=(0.5,), steps=n, runs=100
            ),
            "train_gymnasium": lambda n: qlib.train_gymnasium(
                lake, qlib.sarsa, gamma=0.9, steps=n, **RATES
            ),
            "linear.train": train_linear,
            "deep.train": lambda n: train_deep(steps=n),
        },
        (500, "steps", int): {"deep.play": play_cliff},
        (100, "runs", train_cliff): {
            "Result.values, counts": lambda r: (
                r.values((3, 0), "up"),
                r.counts((3, 0), "up"),
            ),
            "Result's arrays": read("q", "visits", "_repr_html_"),
            "Result.frequency": methodcaller("frequency", (3, 0), "up"),
            "Result.to_frame": lambda r: [r.to_frame(x) for x in ("curves", "q")],
            "plot.errors": render(plot.errors),
        },
        (500, "episodes", partial(train_cliff, 20)): {
            "Result.to_frame": methodcaller("to_frame", "returns"),
            "plot.returns": render(plot.returns),
            "plot.episode_lengths": render(plot.episode_lengths),
        },
        (400, "watched states", watch_grid): {
            "Result.to_frame": methodcaller("to_frame", "watched"),
        },
        (50, "weights", int): {"linear.train": lambda n: train_linear(weight_count=n)},
        (20, "runs", partial(train_linear, 1000)): {
            "linear.Result's methods": lambda r: (r.q, r.distance(0), r.to_frame()),
        },
        (25, "states", get_grid): {"linear.one_hot, of size (S A)²": linear.one_hot},
        (50, "states", get_grid): {"deep.train, q": lambda mdp: train_deep(mdp).q},
        (2, "runs", partial(train_deep, None, 200)): {
            "deep.Result's methods": lambda r: (
                r.values(np.eye(4)),
                r.to_frame(),
                r.diverged,
                r.policy(0)(np.zeros(4)),
            ),
        },
        (49, "cells", solve_grid): {
            "plot.grid": render(lambda s: plot.grid(s.mdp, s.q)),
            "plot.path": render(lambda s: plot.path(s.mdp, s.q)),
        },
        (9, "cells", solve_grid): {
            "plot.action_values": render(lambda s: plot.action_values(s.mdp, s.q)),
        },
        (2, "series", int): {
            "plot.curves": render(
                lambda n: plot.curves(x, {f"{i}": make_samples(20) for i in range(n)})
            ),
        },
        (2, "lines", int): {"plot.exact, legend": render(draw_legend)},
        (2, "panels", int): {
            "plot.panels": render(lambda n: plot.panels(*"a" * n, size=(2 * n, 3))[0]),
        },
        (2, "arrows", make_parallel_arrows): {"plot.diagram": render(plot.diagram)},
        (500, "points", int): {"show": show_curve},
        (2, "slider steps", int): {
            "explorer, in Jupyter": partial(publish_explorer, "live"),
            "explorer, on the site": partial(publish_explorer, "site"),
        },
        (3, "functions", int): {"source": lambda n: qlib.source(*[q_learning] * n)},
        (2, "choices", int): {"ask_prediction, its check": check_prediction_exercise},
        (3, "mistakes", int): {
            "ask_calculation, its check": check_calculation_exercise,
        },
        (20, "inputs", int): {"ask_function, its check": check_function_exercise},
        (50, "steps a run", int): {"ask_learner, its check": check_learner_exercise},
    }
    return [
        Case(name, size, unit, prepare, function)
        for (size, unit, prepare), functions in groups.items()
        for name, function in functions.items()
    ]


def measure_size(case: Case, size: int) -> tuple[float, float]:
    """Return the best time in seconds, and the peak MB of a separate, traced call."""
    times: list[float] = []
    while len(times) < MAX_TRIALS and sum(times) < MAX_TRIAL_SECONDS:
        data = case.prepare(size)
        start = time.perf_counter()
        case.function(data)
        times.append(time.perf_counter() - start)
    peak_bytes = measure_peak_memory(partial(case.function, case.prepare(size)))
    plt.close("all")
    return min(times), peak_bytes / 1e6


def measure_case(case: Case, tiny: bool) -> dict:
    """Compare two sizes, after a call that imports and compiles."""
    size = max(case.size // 100, 1) if tiny else case.size
    large_size = size * (2 if tiny else 10)
    with contextlib.redirect_stdout(io.StringIO()):
        case.function(case.prepare(size))
        seconds, memory = measure_size(case, size)
        large_seconds, large_memory = measure_size(case, large_size)
    what = f"{case.name}: {large_size:,} {case.unit} against {size:,}"
    note = f"memory {large_memory:.3g} MB, {large_memory / memory:.2g} times"
    return make_row(what, large_seconds, seconds, "s", "≤ 15", note)


def measure(tiny: bool) -> list[dict]:
    return [measure_case(case, tiny) for case in list_cases()]
