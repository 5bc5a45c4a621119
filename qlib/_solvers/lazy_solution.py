"""A solution that takes time and memory for its legal pairs alone, until it is read."""

from dataclasses import FrozenInstanceError
from functools import cached_property
from typing import Self

import numpy as np

from qlib.core import dynamic_programming
from qlib.core.mdp import MDP


class Solution(dynamic_programming.Solution):
    """Fills `q` and `policy`, (S, A), when each is first read.

    If each state has its own action labels, those tables grow as S². The class has the
    name of its base, which is the public one, because `repr` prints it.
    """

    _flat_indices: np.ndarray
    _pair_q: np.ndarray
    _pair_policy: np.ndarray

    @classmethod
    def from_pairs(
        cls,
        mdp: MDP,
        flat_indices: np.ndarray,
        q: np.ndarray,
        v: np.ndarray,
        policy: np.ndarray,
    ) -> Self:
        """Keep `q` and `policy`, (L,), of the pairs of a `SparseModel`."""
        solution = cls.__new__(cls)
        vars(solution).update(
            mdp=mdp, v=v, _flat_indices=flat_indices, _pair_q=q, _pair_policy=policy
        )
        return solution

    def __setattr__(self, name: str, value: object) -> None:
        # A frozen dataclass lets its subclasses assign any name that is not a field.
        raise FrozenInstanceError(f"cannot assign to field {name!r}")

    @cached_property
    def q(self) -> np.ndarray:
        """Action values, (S, A); -inf for an illegal action."""
        return self._fill_table(self._pair_q, -np.inf)

    @cached_property
    def policy(self) -> np.ndarray:
        """Probabilities, (S, A)."""
        return self._fill_table(self._pair_policy, 0.0)

    def _fill_table(self, pair_values: np.ndarray, illegal_value: float) -> np.ndarray:
        legal = self.mdp.legal
        if len(pair_values) == legal.size and legal.all():
            return pair_values.reshape(legal.shape)
        entries = np.full(legal.size + 1, illegal_value)
        entries[self._flat_indices] = pair_values  # Rest pairs go to the extra entry.
        return entries[:-1].reshape(legal.shape)
