"""Compiling readers' rules, schedules and learners, and explaining what fails."""

import io
import linecache
import re
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import float64, int64, types
from numba.core import errors
from numba.extending import register_jitable

from qlib._engine.cache import compile_cached
from qlib._engine.call_graph import Snapshot, rebind_function
from qlib._engine.checked_compiler import jit_checked
from qlib._engine.jit import inline
from qlib._engine.recording import Recorder
from qlib._engine.user_functions import (
    UndeclaredFieldError,
    get_undeclared_fields,
    guard_rule,
    take_snapshot,
)
from qlib.core.rules import BUILT_IN, Next, Rule
from qlib.core.schedules import Decay, Rate

# A kernel calls a rule as (r, gamma, rows, k, action, epsilon, u).
TARGET_SIGNATURE = float64(
    float64, float64, float64[:, ::1], int64, int64, float64, float64
)
SCHEDULE_SIGNATURE = float64(float64)
CALLBACK_TYPES = tuple(
    map(types.FunctionType, (TARGET_SIGNATURE, SCHEDULE_SIGNATURE, SCHEDULE_SIGNATURE))
)
FUNCTION_ADVICE = (
    "It must return a number, and may use numbers, NumPy arrays, math and other such "
    "functions."
)

# Dispatchers by the digest of what they were compiled from. Numba never frees machine
# code, so there is nothing to gain by evicting one.
dispatchers: dict[tuple, Any] = {}


def get_dispatcher(function: object) -> Any:
    """Return the dispatcher for a reader's function, as its globals are now."""
    key = (take_snapshot(function).digest,)
    if key not in dispatchers:
        dispatchers[key] = Snapshot(function, jit_checked).function
    if not isinstance(dispatchers[key], numba.core.dispatcher.Dispatcher):
        raise TypeError("it must be written with def or lambda")
    return dispatchers[key]


@contextmanager
def explain_compiler_errors(description: str, advice: str) -> Iterator[None]:
    """Turn Numba's report into a `TypeError` with the line and a short reason."""
    try:
        yield
    except UndeclaredFieldError:
        raise
    except Exception as error:  # Numba's internal errors are of any type.
        text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
        lines = [line.strip() for line in text.splitlines() if line.strip()]
        preambles = "Failed in", "- Resolution failure"
        lines = [line for line in lines if not line.startswith(preambles)] or [""]
        reason = " ".join(lines[:2] if lines[0].endswith(":") else lines[:1])
        if not isinstance(error, errors.NumbaError | TypeError):
            reason = f"not supported by Numba ({type(error).__name__}: {reason})"
        reason = re.sub(r"(Environment|Next)\(.*\)", r"\1", reason)
        reason = re.sub(r"Function\(<(?:built-in )?function (\w+).*?>\)", r"\1", reason)
        advice = find_source_line(error, text) + advice
        raise TypeError(
            f"cannot compile {description}: {reason[:300]}\n{advice}"
        ) from None


def find_source_line(error: Exception, report: str) -> str:
    """Return the first line of the reader's own code that a Numba error points to."""
    matches = re.findall(r'File "(.+?)", line (\d+)|at (\S+) \((\d+)\)', report)
    locations = [tuple(filter(None, groups)) for groups in matches]
    # An internal error has no report, but its frames hold what was being compiled.
    for frame, _ in traceback.walk_tb(error.__traceback__):
        for name in "constraint", "inst":
            if location := getattr(frame.f_locals.get(name), "loc", None):
                locations.append((location.filename, location.line))
    for path, number in locations:
        if not re.search(r"(numba|qlib)[/\\]", path) and path != "<string>":
            source = linecache.getline(path, int(number)).strip()
            return f"Line {number}: {source}\n" if source else f"See line {number}.\n"
    return ""


def compile_callbacks(
    rule: Rule, alpha: Rate, epsilon: Rate, has_epsilon: bool
) -> tuple[Callable, Callable, Callable]:
    """Return the functions that a kernel calls, whose types are `CALLBACK_TYPES`."""
    return (
        compile_rule(rule, has_epsilon),
        compile_schedule("alpha", alpha),
        compile_schedule("epsilon", epsilon),
    )


def compile_rule(rule: Rule, has_epsilon: bool) -> Callable:
    """Compile a rule to `TARGET_SIGNATURE`, with its undeclared fields unusable."""
    python_entry = make_rule_entry(guard_rule(rule, has_epsilon), {})
    if rule in BUILT_IN:
        python_entry(*make_sample_inputs(rule)[0])  # Raises if it needs epsilon.
        return compile_built_in_rule(rule)
    undeclared = get_undeclared_fields(rule, has_epsilon)
    key = take_snapshot(rule).digest, *undeclared
    if key not in dispatchers:

        def compile_entry(replacements: dict) -> Any:
            entry = jit_checked(make_rule_entry(get_dispatcher(rule), replacements))
            entry.compile(TARGET_SIGNATURE)
            return entry

        description = f"the rule {rule.name}(r, gamma, nxt)"
        with explain_compiler_errors(description, FUNCTION_ADVICE):
            try:
                entry = compile_entry(undeclared)
            except Exception:
                compile_entry({})  # Raises, unless an undeclared field is the cause.
                for name, field in undeclared.items():
                    try:
                        compile_entry({name: field})
                    except Exception:
                        raise UndeclaredFieldError(field.message) from None
                raise
        compare_with_python(description, entry, python_entry, make_sample_inputs(rule))
        dispatchers[key] = entry
    return dispatchers[key]


@cache
def compile_built_in_rule(rule: Rule) -> Callable:
    entry = make_rule_entry(rule.target, {})
    return compile_cached(entry, TARGET_SIGNATURE, f"_{rule.target.__name__}")


def make_rule_entry(target: Callable, undeclared: dict) -> Callable:
    """Return a function of `TARGET_SIGNATURE` that calls `target` with a `Next`."""
    pass_other, pass_tables, pass_action, pass_epsilon = (
        make_constant(undeclared[name]) if name in undeclared else pass_through
        for name in ("other", "tables", "action", "epsilon")
    )

    def call_rule(
        r: float, gamma: float, rows: np.ndarray, k: int, a: int, eps: float, u: float
    ) -> float:
        other = pass_other(rows[k + 1 if k + 1 < len(rows) else 0])
        nxt = Next(
            rows[k], other, pass_tables(rows), pass_action(a), pass_epsilon(eps), u
        )
        return target(r, gamma, nxt)

    return rebind_function(call_rule, {})


# Not `inline`: the caller releases a returned array, so its reference must be counted.
@register_jitable(forceinline=True)
def pass_through(value: Any) -> Any:
    return value


def make_constant(constant: Any) -> Callable:
    return inline(lambda value: constant)


def make_sample_inputs(rule: Rule) -> list[tuple]:
    """Return a few calls on which to compare a compiled rule with Python."""
    rows = np.sin(np.arange(1.0, 1 + 4 * rule.tables)).reshape(-1, 4)
    return [
        (r, 0.9, rows[:, :n].copy(), 0, 1, 0.1, 0.3)
        for r in (-2.0, 1.0)
        for n in (2, 4)
    ]


def compile_schedule(name: str, schedule: Rate) -> Callable:
    """Compile a schedule for a float n, or for an int if it needs one."""
    if not callable(schedule) or isinstance(getattr(schedule, "function", 0), Decay):
        return compile_placeholder()
    key = take_snapshot(schedule).digest, "schedule"
    if key not in dispatchers:
        description = f"the schedule for {name}"
        with explain_compiler_errors(description, FUNCTION_ADVICE):
            function = get_dispatcher(schedule)
            try:
                entry = jit_checked(lambda n: function(n))
                entry.compile(SCHEDULE_SIGNATURE)
            except Exception:
                entry = jit_checked(lambda n: function(int(n)))
                entry.compile(SCHEDULE_SIGNATURE)
        counts = [(1,), (2,), (70,), (1000,)]
        compare_with_python(description, entry, schedule, counts)
        dispatchers[key] = entry
    return dispatchers[key]


@cache
def compile_placeholder() -> Callable:
    """Return the callback for a schedule that the kernel evaluates without one."""
    return compile_cached(pass_through, SCHEDULE_SIGNATURE)


def compare_with_python(
    description: str, dispatcher: Any, function: Callable, inputs: Iterable[tuple]
) -> None:
    """Raise if the compiled function differs from Python on any of the `inputs`."""
    dispatcher.disable_compile()
    for arguments in inputs:
        copies = [np.copy(x) if np.ndim(x) else x for x in arguments]
        expected = actual = 0.0
        # The sample may be outside the function's domain, so leave errors to the run.
        with (
            redirect_stdout(io.StringIO()),
            np.errstate(all="ignore"),
            suppress(ArithmeticError, LookupError, TypeError, ValueError),
        ):
            expected, actual = float(function(*copies)), dispatcher(*arguments)
        if abs(actual - expected) > 1e-6 * abs(expected):
            raise ValueError(
                f"{description} gives {actual:g} when compiled, but {expected:g} in "
                "Python: write it with floats, and without random or changing state"
            )


def compile_learner(learner: Callable, arguments: tuple, args: tuple) -> Callable:
    """Compile a learner for the types of `arguments`, and bind `args`."""
    advice = (
        "Of qlib it may call sample_epsilon_greedy, maximum, argmax and expectation. "
        "To run it in plain Python, pass compiled=False."
    )
    with explain_compiler_errors(f"the learner {get_name(learner)}", advice):
        dispatcher = get_dispatcher(learner)
        defaults = dispatcher.py_func.__defaults__ or ()
        missing = dispatcher.py_func.__code__.co_argcount - 3 - len(args)
        values = [
            get_dispatcher(x) if callable(x) else Snapshot(x).function for x in args
        ]
        values += defaults[len(defaults) - missing :]
        signature = tuple(map(numba.typeof, (*arguments, *values)))
        for compiled in dispatcher.signatures:  # An int can stand for a float.
            pairs = zip(signature, compiled, strict=True)
            if all(new == old or (new, old) == (int64, float64) for new, old in pairs):
                signature = compiled
        entry_point = dispatcher.compile(signature)
    return lambda env, Q, rng: entry_point(env, Q, rng, *values)


def get_name(function: Callable) -> str:
    return getattr(function, "__name__", type(function).__name__)


def record_final_checkpoints(recorder: Recorder, states: np.ndarray) -> None:
    """Record each run's last checkpoint, once its learner has returned."""
    compile_recorder(numba.typeof(recorder), numba.typeof(states))(recorder, states)


@cache
def compile_recorder(*signature: Any) -> Callable:
    def record_due_checkpoints(recorder: Recorder, states: np.ndarray) -> None:
        for run in states:
            recorder.record_due_checkpoint(run)

    return compile_cached(record_due_checkpoints, signature, is_long_running=True)
