"""Exercises whose answer is a learner, judged by a rank-sum test on its runs.

A correct learner has the solution's distribution of results, however it draws its
random numbers. So each statistic of the reader's runs is compared with a reference
sample of the solution's by the Wilcoxon-Mann-Whitney test, which assumes nothing
about that distribution. Under the null hypothesis the standardized rank sum has
E exp(tz) <= exp(t²/2), with or without ties. By the Chernoff and union bounds, the
largest |z| of k statistics exceeds sqrt(2 ln(2k / level)) with probability at most
`level`.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qlib.core.mdp import MDP
from qlib.notebook.exercises.base import Exercise, Status, Verdict, capture_verdict
from qlib.notebook.exercises.submissions import execute_source, get_function
from qlib.training.learners import run_learner
from qlib.training.results import TabularResult

SIGNIFICANCE_LEVEL = 1e-5  # bounds the probability of rejecting a correct learner
DETECTION_MARGIN = 1.5  # by which a mistake's z must exceed the threshold
REFERENCE_RUN_COUNT = 400
REFERENCE_SEED = 2**31 - 1  # the reader's runs have the seeds 0, 1, 2, ...
SEGMENT_COUNT = 5
MAX_COMPARED_ENTRIES = 64
MAX_TOTAL_STEPS = 200_000  # a few seconds in a browser
TIE_TOLERANCE = 1e-5  # far above rounding error, which differs between styles

type CurveFunction = Callable[[TabularResult], ArrayLike]


class Curves(NamedTuple):
    """The curves of the runs so far, and the exact line."""

    x: np.ndarray  #: (points,)
    y: np.ndarray  #: (runs, points)
    exact: np.ndarray  #: (points,)
    x_label: str
    y_label: str

    @property
    def caption(self) -> str:
        """What the line and the band show."""
        if len(self.y) == 1:
            return "One run."
        return f"The mean of {len(self.y)} runs, with two standard errors either way."

    def compute_band(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the mean, and two standard errors below and above it."""
        with np.errstate(all="ignore"):
            mean = self.y.mean(axis=0)
            width = 2 * self.y.std(axis=0) / math.sqrt(max(len(self.y) - 1, 1))
            return mean, mean - width, mean + width


#: Called after each run. The website and JupyterLab draw the curves.
type CurvesCallback = Callable[[Curves], object]


def compute_rank_scores(sample: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Return the standardized rank sum z of each column of `sample`, (k,).

    Args:
        sample: Finite statistics, (n, k).
        reference: An independent sample of the same statistics, (m, k).
    """
    n, m = len(sample), len(reference)
    difference = sample[:, None].astype(float) - reference
    tolerance = TIE_TOLERANCE * np.maximum(1, np.abs(reference))
    signs = np.sign(difference) * (np.abs(difference) > tolerance)
    return signs.sum(axis=(0, 1)) / math.sqrt(n * m * (n + m + 1) / 3)


def compute_threshold(statistic_count: int) -> float:
    """Return the |z| above which a sample differs from its reference."""
    return math.sqrt(2 * math.log(2 * statistic_count / SIGNIFICANCE_LEVEL))


def iterate_runs(
    mdp: MDP,
    learner: Callable[..., object],
    runs: int,
    settings: Mapping[str, Any],
    compiled: bool = False,
) -> Iterator[TabularResult]:
    """Yield one run's result at a time. `compiled` applies to all but the first run."""
    for seed in range(runs):
        yield run_learner(
            mdp, learner, runs=1, seed=seed, compiled=compiled and seed > 0, **settings
        )


def get_times(result: TabularResult, point_count: int) -> np.ndarray:
    """Return the x axis of a curve with a point per checkpoint or per episode."""
    return result.at if point_count == len(result.at) else np.arange(1, point_count + 1)


@dataclass(frozen=True, kw_only=True)
class LearnerExercise(Exercise):
    """An exercise whose answer is a function for `run_learner`."""

    kind: ClassVar[str] = "learner"

    function_name: str
    mdp: MDP
    settings: Mapping[str, Any]  #: Keyword arguments of `run_learner`.
    curve: CurveFunction
    exact: ArrayLike
    label: str
    runs: int
    compare_table: bool
    compiled: bool  #: Whether the reference samples are computed by Numba.

    @cached_property
    def references(self) -> dict[str, np.ndarray]:
        """Statistics of many runs: the solution's under "", then each mistake's."""
        samples = {}
        for message, source in {"": self.solution, **self.mistakes}.items():
            result = run_learner(
                self.mdp,
                get_function(execute_source(source, self.given), self.function_name),
                runs=REFERENCE_RUN_COUNT,
                seed=REFERENCE_SEED,
                compiled=self.compiled,
                **self.settings,
            )
            samples[message] = self.compute_statistics(result)
        return samples

    @cached_property
    def compared_pairs(self) -> np.ndarray:
        """The state-action pairs whose final values are compared, (pairs, 2)."""
        pairs = np.argwhere(self.mdp.legal & ~self.mdp.terminal[:, None])
        stride = math.ceil(len(pairs) / MAX_COMPARED_ENTRIES)
        if not self.compare_table:
            return pairs[:0]
        return np.random.default_rng(0).permutation(pairs)[: len(pairs) // stride]

    def compute_statistics(self, result: TabularResult) -> np.ndarray:
        """Return the curve's mean on each segment and the final values, (runs, k)."""
        y = np.asarray(self.curve(result), float)
        if y.ndim != 2 or len(y) != len(result.q) or y.shape[1] < SEGMENT_COUNT:
            raise ValueError(
                f"curve must return shape (runs, points) with {SEGMENT_COUNT} or more "
                f"points, not {y.shape}"
            )
        s, a = self.compared_pairs.T
        with np.errstate(all="ignore"):
            means = [part.mean(axis=1) for part in np.array_split(y, SEGMENT_COUNT, 1)]
            statistics = np.column_stack([*means, result.q[:, s, a]]).astype(np.float32)
        return np.nan_to_num(statistics, nan=float(np.finfo(np.float32).max))

    def check(self, source: str, on_run: CurvesCallback | None = None) -> Verdict:
        """Judge `source`, passing the curves so far to `on_run` after each run."""
        return capture_verdict(
            lambda: self.check_namespace(execute_source(source, self.given), on_run)
        )

    def check_namespace(
        self,
        namespace: dict[str, object],
        on_run: CurvesCallback | None = None,
        compiled: bool = False,
    ) -> Verdict:
        learner = get_function(namespace, self.function_name)
        results = iterate_runs(self.mdp, learner, self.runs, self.settings, compiled)
        statistics, rows = [], []
        for result in results:
            statistics.append(self.compute_statistics(result))
            rows.append(self.curve(result))
            if on_run:
                y = np.vstack(rows)
                x = get_times(result, y.shape[1])
                exact = np.broadcast_to(self.exact, x.shape)
                on_run(Curves(x, y, exact, result.unit, self.label))
        return self.judge_sample(np.vstack(statistics))

    def check_test_answer(self, source: str) -> Verdict:
        """Reuse the machine code of `references`, whose results equal Python's.

        The first run is still in plain Python, as the reader's are.
        """
        compiled = self.compiled and source in (self.solution, *self.mistakes.values())
        return capture_verdict(
            lambda: self.check_namespace(
                execute_source(source, self.given), compiled=compiled
            )
        )

    def judge_sample(self, sample: np.ndarray) -> Verdict:
        """Compare a sample with the solution's, then with each mistake's."""
        scores = {
            message: np.abs(compute_rank_scores(sample, reference))
            for message, reference in self.references.items()
        }
        threshold = compute_threshold(sample.shape[1])
        solution_scores = scores.pop("")
        if solution_scores.max() <= threshold:
            message = f"Your {len(sample)} runs agree with those of a correct learner."
            return Verdict(Status.CORRECT, message)
        index = int(solution_scores.argmax())
        actual = np.median(sample[:, index].astype(float))
        expected = np.median(self.references[""][:, index].astype(float))
        detail = (
            f"{self.describe_statistic(index)}, median over runs\n"
            f"  yours    {actual:.4g}\n  correct  {expected:.4g}"
        )
        matches = [message for message, z in scores.items() if z.max() <= threshold]
        message = min(
            matches,
            key=lambda message: np.square(scores[message]).sum(),
            default="These runs differ from those of a correct learner by more than "
            "chance, and they match no known mistake.",
        )
        return Verdict(Status.INCORRECT, message, detail)

    def describe_statistic(self, index: int) -> str:
        """Name a column of the statistics."""
        if index < SEGMENT_COUNT:
            return f"{self.label} in part {index + 1} of {SEGMENT_COUNT} of a run"
        s, a = self.compared_pairs[index - SEGMENT_COUNT]
        return f"Final Q[{s}, {a}] ({self.mdp.name(s, a)})"

    def find_defects(self) -> Iterator[str]:
        """Also require quick runs, and mistakes that any seed would reveal."""
        solution = execute_source(self.solution, self.given)
        learner = get_function(solution, self.function_name)
        result = next(iterate_runs(self.mdp, learner, 1, self.settings))
        by_steps = result.unit == "steps"
        step_count = result.at[-1] if by_steps else result.episode_lengths.sum()
        if step_count * self.runs > MAX_TOTAL_STEPS:
            yield (
                f"runs={self.runs} of about {step_count:,} steps exceed the limit of "
                f"{MAX_TOTAL_STEPS:,} steps in total"
            )
            return
        # The references share a seed, so take independent runs from each.
        reference = self.references[""]
        required = compute_threshold(reference.shape[1]) + DETECTION_MARGIN
        for message in self.mistakes:
            groups = np.array_split(np.arange(REFERENCE_RUN_COUNT), 4)
            scores = [
                compute_rank_scores(
                    self.references[message][group][: self.runs],
                    np.delete(reference, group[: self.runs], axis=0),
                )
                for group in groups
            ]
            score = np.abs(np.mean(scores, axis=0)).max()
            if score < required:
                yield (
                    f"mistake {message!r} is too close to the solution (z = "
                    f"{score:.1f}, required {required:.1f}): raise runs, or choose "
                    "an mdp, settings or curve that separates them"
                )
        yield from super().find_defects()
