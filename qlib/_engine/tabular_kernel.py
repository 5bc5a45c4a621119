"""The compiled form of `core.td_control`.

A few runs take turns at `step`. They share nothing, so the processor overlaps one
run's work with the next one's, where a single run would wait on its own results.

Q[i, k, s, a] is the value, in run i and table k, of the a-th legal action of state s.
The row past the last state is the terminal row, and its values stay 0.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import none, typeof

from qlib._engine.alias_table import multiply_wide
from qlib._engine.cache import compile_cached
from qlib._engine.call_graph import rebind_function
from qlib._engine.compilation import CALLBACK_TYPES
from qlib._engine.data_structures import CONSTANT_CLOCK, RunBuffers, TrainingConfig
from qlib._engine.jit import inline, view_as_matrix
from qlib._engine.rates import evaluate_schedule
from qlib._engine.recording import Recorder, RunState
from qlib._engine.references import make_reference
from qlib._engine.rng import (
    bits_to_uniform,
    next_uint64,
    sample_behaviour,
    sample_start,
    sample_transition,
    select_epsilon_greedy,
)
from qlib._engine.transition_sampler import TransitionSampler
from qlib._engine.vector_rows import MAX_VECTOR_LENGTH, make_row_functions
from qlib.core.rules import BUILT_IN, Next, Rule

BATCH_SIZE = 4  # The number of runs that take turns.
MAX_PRELOAD_SIZE = 8192  # Values in a run's tables. A batch of these fits in a cache.


class KernelSpecialization(NamedTuple):
    """What a kernel is compiled for. The compiler drops what this rules out."""

    table_count: int
    commits: bool
    row_length: int  # The number of actions in every state, or 0 for general rows.
    has_constant_rates: bool  # α and ε are constants, and the behaviour is ε-greedy.
    is_deterministic: bool
    has_reward_noise: bool


class Callbacks(NamedTuple):
    """Separately compiled functions, which a kernel calls through pointers."""

    target: Callable  # Of (r, gamma, rows, k, action, epsilon, u).
    alpha: Callable
    epsilon: Callable


class Context(NamedTuple):
    """The arguments of a kernel."""

    callbacks: Callbacks
    sampler: TransitionSampler
    config: TrainingConfig
    buffers: RunBuffers


kernels: dict[tuple, Callable] = {}


def compile_kernel(
    rule: Rule,
    sampler: TransitionSampler,
    config: TrainingConfig,
    buffers: RunBuffers,
    states: np.ndarray,
) -> Callable:
    """Return the kernel for these arguments. It is called with the callbacks first."""
    width, action_counts = sampler.action_count, config.legal_action_counts
    is_short = width <= MAX_VECTOR_LENGTH and np.isin(action_counts, (0, width)).all()
    clocks = config.alpha.clock, config.epsilon.clock
    specialization = KernelSpecialization(
        table_count=rule.tables,
        commits=rule.commits,
        row_length=width if is_short else 0,
        has_constant_rates=clocks == (CONSTANT_CLOCK, CONSTANT_CLOCK)
        and not len(config.behaviour.sizes),
        is_deterministic=sampler.outcome_tables.is_deterministic,
        has_reward_noise=sampler.has_reward_noise,
    )
    key = rule if rule in BUILT_IN else None, specialization
    if key not in kernels:
        name = rule.target.__name__ if rule in BUILT_IN else "callback"
        variant = "_".join(map(str, ("", name, *specialization)))
        # Numba takes 0.1 ms to pass a callback, so an unused one has the type of None.
        has_schedules = not specialization.has_constant_rates
        is_used = rule not in BUILT_IN, has_schedules, has_schedules
        pairs = zip(CALLBACK_TYPES, is_used, strict=True)
        signature = (
            *(callback_type if used else none for callback_type, used in pairs),
            *map(typeof, (sampler, config, buffers, states)),
        )
        dispatcher: Any = compile_cached(
            build_kernel(*key), signature, variant, is_long_running=True
        )
        # An entry point skips Numba's costly inspection of the arguments' types.
        kernels[key] = dispatcher.get_overload(signature)
    return kernels[key]


def build_kernel(rule: Rule | None, specialization: KernelSpecialization) -> Callable:
    """Return the kernel for a built-in `rule` or, given None, for any other."""
    K, commits, row_length, has_constant_rates, is_deterministic, has_reward_noise = (
        specialization
    )
    row_functions = make_row_functions(row_length or 1, K)
    select_from_rows = row_functions.select_epsilon_greedy
    target: Any = None
    uses_callback = rule is None
    if rule is not None:
        replacements = row_functions._asdict() if row_length else {}
        target = inline(rebind_function(rule.target, replacements))

    @inline
    def step(context: Context, run: RunState) -> None:
        """Take one step of one run, and select the action of its next step."""
        callbacks, config, buffers = context.callbacks, context.config, context.buffers
        i, s, a = run.index, run.state, run.action
        Q, updates, terminal_row = (
            buffers.Q[i],
            buffers.updates[i],
            len(config.discounts) - 1,
        )

        # Take A, and observe R and S'.
        r, s_next = sample_transition(context.sampler, s, a, run.rng)
        run.state, run.step_count = s_next, run.step_count + 1
        run.episode_return += r
        if not has_constant_rates:
            buffers.visits[i, s] += 1
            if s_next != terminal_row:
                update_epsilon(context, run, s_next)

        # A rule that commits selects A' before the update.
        a_next = np.uint32(0)
        if commits and s_next != terminal_row:
            run.action = a_next = select_action(context, run, Q, s_next)

        # Q(S, A) ← Q(S, A) + α (y − Q(S, A)), in one table.
        table_index, fraction = multiply_wide(next_uint64(run.rng), K)
        k, u = np.uint32(table_index), bits_to_uniform(fraction)
        updates[k, s, a] += 1
        alpha = config.alpha.constant
        if not has_constant_rates:
            episode = run.episode_count + 1
            counts = updates[k, s, a], buffers.visits[i, s], run.step_count, episode
            alpha = evaluate_schedule(callbacks.alpha, config.alpha, counts, True)
        y = compute_target(context, run, Q, k, r, s_next, a_next, u)
        Q[k, s, a] += alpha * (y - Q[k, s, a])

        # Any other rule selects A' after it.
        if s_next == terminal_row or run.step_count >= run.next_event_step:
            process_run_events(context, run)
        elif not commits:
            run.action = select_action(context, run, Q, s_next)

    @inline
    def select_action(context: Context, run: RunState, Q: np.ndarray, s: int) -> Any:
        """Sample the fixed behaviour, or else ε-greedy for the sum of the tables."""
        config = context.config
        if not has_constant_rates and len(config.behaviour.sizes):
            return sample_behaviour(config.behaviour, s, run.rng)
        epsilon = config.epsilon.constant if has_constant_rates else run.epsilon
        if row_length:
            return np.uint32(select_from_rows(Q[:, s], epsilon, next_uint64(run.rng)))
        row = context.buffers.scratch[run.index, : config.legal_action_counts[s]]
        for a in range(len(row)):
            row[a] = Q[0, s, a]
            for k in range(1, K):
                row[a] += Q[k, s, a]
        return np.uint32(select_epsilon_greedy(row, epsilon, next_uint64(run.rng)))

    @inline
    def compute_target(
        context: Context,
        run: RunState,
        Q: Any,
        k: int,
        r: float,
        s: int,
        a: int,
        u: float,
    ) -> float:
        """Apply the rule to the next pair (s, a). The terminal row's discount is 0."""
        config = context.config
        n = row_length or config.legal_action_counts[s]
        gamma = config.discounts[s]
        epsilon = config.epsilon.constant if has_constant_rates else run.epsilon
        if uses_callback:
            rows = view_as_matrix(context.buffers.scratch[run.index], K, n)
            copy_rows(Q, s, rows)
            return context.callbacks.target(r, gamma, rows, k, a, epsilon, u)
        q, other = Q[k, s, :n], Q[np.uint32(K - 1 - k), s, :n]
        return target(r, gamma, Next(q, other, Q[:, s], a, epsilon, u))

    @inline
    def process_run_events(context: Context, run: RunState) -> None:
        """Finish the episode if it is over, record a due checkpoint, and go on."""
        config = context.config
        recorder = Recorder(config.recording, context.buffers)
        episode_length = run.step_count - run.episode_start_step
        terminated = run.state == len(config.discounts) - 1
        if terminated or episode_length >= config.recording.max_episode_steps:
            recorder.finish_episode(run)
        recorder.check_episode_length(run)
        recorder.record_due_checkpoint(run)
        if run.is_active:
            prepare_run(context, run)

    @inline
    def prepare_run(context: Context, run: RunState) -> None:
        """Start an episode if needed, select an action, and schedule the next event."""
        recording = context.config.recording
        has_action = commits and run.in_episode
        if not run.in_episode:
            run.state, run.in_episode = sample_start(context.sampler, run.rng), True
        if not has_constant_rates:
            update_epsilon(context, run, run.state)
        if not has_action:
            Q = context.buffers.Q[run.index]
            run.action = select_action(context, run, Q, run.state)
        limit = min(recording.max_episode_steps, recording.episode_step_limit + 1)
        run.next_event_step = run.episode_start_step + limit
        if not recording.by_episodes:
            run.next_event_step = min(run.next_event_step, run.next_checkpoint)

    def run_kernel(
        target: Callable,
        alpha: Callable,
        epsilon: Callable,
        sampler: TransitionSampler,
        config: TrainingConfig,
        buffers: RunBuffers,
        runs: np.ndarray,
    ) -> None:
        # Past this check, the compiler treats what it compares as constants.
        _, table_count, row_count, width = buffers.Q.shape
        if (
            table_count != K
            or buffers.updates.shape[1:] != (K, row_count, width)
            or (row_length and (width != row_length or sampler.action_count != width))
            or sampler.outcome_tables.is_deterministic != is_deterministic
            or sampler.has_reward_noise != has_reward_noise
        ):
            raise ValueError("the kernel's specialization does not match its arguments")
        callbacks = Callbacks(target, alpha, epsilon)
        context = make_reference(Context(callbacks, sampler, config, buffers))
        for first in range(0, len(runs), BATCH_SIZE):
            batch = runs[first : first + BATCH_SIZE]
            for run in batch:
                preload_tables(buffers.Q[run.index], buffers.updates[run.index])
                prepare_run(context, run)
            is_active = True
            while is_active and not config.stop_flag[0]:
                is_active = False
                for index in range(first, first + len(batch)):
                    if runs[np.uint64(index)].is_active:
                        step(context, runs[np.uint64(index)])
                        is_active = True

    return run_kernel


@inline
def update_epsilon(context: Context, run: RunState, s: int) -> None:
    """Set ε for the run's next step, which starts in state s."""
    config, step = context.config, run.step_count + 1
    if not (config.recording.by_episodes or config.epsilon.is_built_in):
        step = min(step, config.recording.checkpoints[-1])  # It may end with the run.
    counts = 0, context.buffers.visits[run.index, s] + 1, step, run.episode_count + 1
    function = context.callbacks.epsilon
    run.epsilon = evaluate_schedule(function, config.epsilon, counts, False)


@inline
def preload_tables(Q: np.ndarray, updates: np.ndarray) -> None:
    """Bring small tables into the cache in order, which is quicker than at random."""
    if Q.size <= MAX_PRELOAD_SIZE:
        for k in range(Q.shape[0]):
            # No value changes. Writing before reading spares a new page a second fault.
            Q[k, -1, 0] = updates[k, -1, 0] = 0
            for s in range(Q.shape[1]):
                Q[k, s, 0] += 0.0
                updates[k, s, 0] = abs(updates[k, s, 0])


@inline
def copy_rows(Q: np.ndarray, s: int, rows: np.ndarray) -> None:
    """Copy each table's row for state s, so that a rule cannot alter the tables."""
    for k in range(rows.shape[0]):
        for a in range(rows.shape[1]):
            rows[k, a] = Q[k, s, a]
