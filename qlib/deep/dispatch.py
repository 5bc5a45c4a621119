"""Allocating the runs of a DQN, compiling what can be, and running them."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module
from itertools import pairwise
from typing import NamedTuple

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from qlib._engine.cache import compile_cached
from qlib._engine.rng import create_rng_states
from qlib._engine.threads import resolve_thread_count, run_in_parallel, show_progress
from qlib.arguments import check_memory_limit
from qlib.deep.agent import DQNConfig, create_agent, learn_from_step, select_action
from qlib.deep.environments import DYNAMICS
from qlib.deep.gymnasium_adapter import GYMNASIUM_DYNAMICS, GymnasiumEnvironment
from qlib.deep.loop import Records, make_run_function
from qlib.deep.network import initialize_weights
from qlib.deep.results import DQNResult

EVALUATION_SHARE = 0.1  # of the progress bar


class Dimensions(NamedTuple):
    """The sizes of the arrays of a request."""

    layer_sizes: Sequence[int]
    buffer: int
    batch: int
    steps: int
    points: int
    runs: int

    @property
    def weight_count(self) -> int:
        """The length of w."""
        return sum((m + 1) * n for m, n in pairwise(self.layer_sizes))

    def check_memory(self, threads: int | None) -> None:
        """Raise `MemoryError` if the records and the live agents would not fit."""
        agent_size = 5 * self.weight_count + 3 * self.batch * sum(self.layer_sizes)
        agent_size += self.buffer * (2 * self.layer_sizes[0] + 6)
        agent_count = min(self.runs, resolve_thread_count(threads))
        record_size = self.runs * self.points * (self.weight_count + 12)
        check_memory_limit(
            4 * (4 * self.steps + record_size + agent_count * agent_size),
            "ask for fewer runs, steps or points, or a smaller network or buffer",
        )


def run_all(
    env: object,
    config: DQNConfig,
    size: Dimensions,
    seed: int,
    threads: int | None,
    resume: DQNResult | None,
) -> Records:
    """Do every run. Return their records, with the run as each array's first axis."""
    first_step = 0 if resume is None else int(resume.at[-1])
    rngs = create_rng_states(seed + (first_step << 64), 2 * size.runs)
    shape = size.runs, size.points
    records = Records(
        rng=rngs[0::2],
        evaluation_rng=rngs[1::2],
        progress=np.zeros((size.runs, 2), np.int64),
        episode_totals=np.zeros((*shape, 2), np.int64),
        weights=np.full((*shape, size.weight_count), np.nan, np.float32),
        largest=np.full(shape, np.nan),
        score=np.full(shape, np.nan),
        achieved=np.full(shape, np.nan),
        estimate=np.full(shape, np.nan),
    )

    def prepare_run(run: int) -> tuple:
        w = initialize_weights(size.layer_sizes, np.random.default_rng([seed, run]))
        if resume is not None:
            w[:] = resume.weights[run, -1]
        agent = create_agent(w, size.layer_sizes, size.buffer, size.batch)
        return env, config, agent, Records(*(array[run] for array in records))

    def run_slice(runs: slice) -> None:
        for run in range(size.runs)[runs]:
            if not config.stop_flag[0]:
                run_dqn(*prepare_run(run))

    def get_progress_fraction() -> float:
        trained, evaluated = records.progress.mean(axis=0) / (size.steps, size.points)
        return (1 - EVALUATION_SHARE) * trained + EVALUATION_SHARE * evaluated

    if isinstance(env, GymnasiumEnvironment):  # It serves one run at a time.
        run_dqn = compile_agent_only(*map(numba.typeof, prepare_run(0)[1:3]))
        with show_progress(get_progress_fraction):
            run_slice(slice(None))
    else:
        env_class: type = type(env)
        run_dqn = compile_whole_run(env_class, *map(numba.typeof, prepare_run(0)))
        with limit_blas_threads(max(1, resolve_thread_count(threads) // size.runs)):
            run_in_parallel(
                run_slice, size.runs, threads, config.stop_flag, get_progress_fraction
            )
    return records


def limit_blas_threads(thread_count: int) -> AbstractContextManager:
    """Keep BLAS's own threads, which wait by spinning, off the other runs' cores."""
    import_module("scipy.linalg.cython_blas")  # Numba's BLAS must be loaded first.
    return threadpool_limits(thread_count, "blas")


@cache
def compile_whole_run(env_class: type, *signature: numba.types.Type) -> Callable:
    """Compile a run for one type of environment and one depth of network."""
    run_dqn = make_run_function(DYNAMICS[env_class], select_action, learn_from_step)
    return compile_cached(
        run_dqn, signature, f"_{env_class.__name__}", is_long_running=True
    )


@cache
def compile_agent_only(config: numba.types.Type, agent: numba.types.Type) -> Callable:
    """Return a run that steps in Python, and acts and learns in compiled code."""
    x, rng, index, real = (
        numba.float32[::1],
        numba.uint64[::1],
        numba.int64,
        numba.float64,
    )
    signatures: dict[Callable, tuple] = {
        select_action: (agent, x, real, rng),
        learn_from_step: (config, agent, index, x, index, real, x, numba.boolean, rng),
    }
    # An entry point skips Numba's costly inspection of the arguments' types.
    entry_points = (
        compile_cached(function, signature).get_overload(signature)  # type: ignore[attr-defined]
        for function, signature in signatures.items()
    )
    return make_run_function(GYMNASIUM_DYNAMICS, *entry_points)
