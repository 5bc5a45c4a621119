"""An MDP as arrays over its legal pairs, so that no work is spent on illegal ones."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
lazy from scipy import sparse

from qlib._solvers.kernels import run_kernel
from qlib._solvers.packing import pack_outcomes
from qlib.core.mdp import MDP


class SparseModel(NamedTuple):
    """S states, L pairs in order of state, and E edges in order of pair.

    The discount is folded into the probabilities: 1 - γ is a probability of exiting.
    An edge is a transition to another state. For each pair, `exits`, `stays` and
    `moves` sum to 1. Each is stored, because subtraction would lose a small one.
    In a pair with many outcomes a self-loop has an edge too, of weight 0, so that the
    successors can be consecutive.

    At γ = 1, a state that can earn 0 for ever has one more pair, its rest pair, which
    exits for no reward. Then some optimal policy exits with probability 1.
    """

    pair_offsets: np.ndarray  #: Where each state's pairs begin, (S + 1,).
    edge_offsets: np.ndarray  #: Where each pair's edges begin, (L + 1,).
    successors: np.ndarray  #: The state that each edge enters, (E,).
    weights: np.ndarray  #: γ times each edge's probability, (E,).
    rewards: np.ndarray  #: The mean reward, (L,).
    exits: np.ndarray  #: 1 - γ, plus γ times the probability of terminating, (L,).
    stays: np.ndarray  #: γ times the probability of a self-loop, (L,).
    moves: np.ndarray  #: The sum of the weights of each pair's edges, (L,).
    states: np.ndarray  #: Each pair's state, (L,).
    flat_indices: np.ndarray  #: s * A + a, or -1 for a rest pair, (L,).
    flows: np.ndarray  #: The weight to later states, minus that to earlier ones, (L,).
    is_dense: np.ndarray  #: Whether each pair's successors are consecutive, (L,).
    bandwidth: int  #: The largest difference between the two states of an edge.

    @property
    def edges(self) -> tuple[np.ndarray, ...]:
        """The arrays that `sum_edges` reads."""
        return self.edge_offsets, self.successors, self.weights, self.is_dense

    @property
    def state_count(self) -> int:
        """S."""
        return len(self.pair_offsets) - 1

    def sum_by_state(self, x: np.ndarray) -> np.ndarray:
        """Sum `x`, (L,), over the pairs of each state."""
        return np.bincount(self.states, x, self.state_count)

    def make_policy(self, greedy: np.ndarray, epsilon: float) -> np.ndarray:
        """Share ε among each state's pairs, and 1 - ε among its `greedy` ones, (L,)."""
        policy = greedy / np.maximum(self.sum_by_state(greedy), 1)[self.states]
        if epsilon == 0:
            return policy
        uniform = 1 / np.diff(self.pair_offsets)[self.states]
        return epsilon * uniform + (1 - epsilon) * policy

    def compute_pair_values(self, v: np.ndarray) -> np.ndarray:
        """Return q, (L,), from the values `v`, (S,), which may be -inf."""
        staying = self.stays * np.where(self.stays > 0, v[self.states], 0)
        matrix, diverges = self.build_edge_matrix(), np.isinf(v)
        q = self.rewards + staying + matrix @ np.where(diverges, 0, v)
        return np.where(matrix @ diverges > 0, -np.inf, q)

    def build_edge_matrix(self) -> sparse.csr_array:
        """Return the weights of the edges as a matrix (L, S)."""
        edges = self.weights, self.successors, self.edge_offsets
        return sparse.csr_array(edges, (len(self.states), self.state_count))

    def build_transition_matrix(self, policy: np.ndarray) -> sparse.csr_array:
        """Sum the edges, weighted by `policy`, (L,), into a matrix (S, S)."""
        S, data = self.state_count, np.repeat(policy, np.diff(self.edge_offsets))
        indptr = self.edge_offsets[self.pair_offsets].astype(np.int32)
        indices = self.successors.astype(np.int32)
        matrix = sparse.csr_array((data * self.weights, indices, indptr), (S, S))
        matrix.eliminate_zeros()
        matrix.sum_duplicates()
        return matrix


@lru_cache(maxsize=4)
def get_sparse_model(mdp: MDP) -> SparseModel:
    """Return the packed `mdp`, with no rest pairs. Callers share its arrays."""
    return build_sparse_model(mdp)


def build_sparse_model(mdp: MDP, can_rest: np.ndarray | None = None) -> SparseModel:
    """Pack `mdp`, with a rest pair for each state that `can_rest`, (S,), marks."""
    if can_rest is None:
        can_rest = np.zeros(len(mdp.states), bool)
    arguments = mdp.model, len(mdp.actions), mdp.gamma, can_rest
    return SparseModel(*run_kernel(pack_outcomes, *arguments, allocates=True))
