"""A fully connected network of rectified units, its gradient, and Adam.

The weights are one vector w. `split_layers` views it as a matrix W[k] for each layer,
whose last row holds the biases. h[k] is a buffer for the input of layer k, with a row
for each sample.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numba.extending import register_jitable

from qlib._engine.jit import CALL_OPTIONS
from qlib._engine.matrix_products import multiply_matrices

type Arrays = tuple[np.ndarray, ...]

MEAN_DECAY, SQUARE_DECAY, ADAM_EPSILON = 0.9, 0.999, 1e-8
GRADIENT_OFFSET = 1e-15  # Keeps Adam's means out of the slow subnormal range.


def initialize_weights(sizes: Sequence[int], rng: np.random.Generator) -> np.ndarray:
    """Draw the weights uniformly within ±1/√m, for a layer with m inputs."""
    layers = [rng.uniform(-1, 1, (m + 1) * n) / m**0.5 for m, n in pairwise(sizes)]
    return np.concatenate(layers).astype(np.float32)


def split_layers(w: np.ndarray, sizes: Sequence[int]) -> Arrays:
    """View the last axis of `w` as the layers' matrices.

    >>> [W.shape for W in split_layers(np.zeros(23), [4, 3, 2])]
    [(5, 3), (4, 2)]
    """
    ends = np.cumsum([(m + 1) * n for m, n in pairwise(sizes)])
    parts = zip(np.split(w, ends[:-1], axis=-1), sizes[1:], strict=True)
    return tuple(part.reshape(*w.shape[:-1], -1, n) for part, n in parts)


def compute_values(W: Arrays, x: np.ndarray) -> np.ndarray:
    """Return Q_w(x, ·) for each row of `x`, in plain NumPy, for one network or many."""
    for k, matrix in enumerate(W):
        x = x @ matrix[..., :-1, :] + matrix[..., -1:, :]
        if k < len(W) - 1:
            x = np.maximum(x, 0)
    return x


@register_jitable(**CALL_OPTIONS)
def run_forward_pass(W: Arrays, h: Arrays) -> None:
    """Pass the rows of h[0] through the layers. h[-1] then holds their values."""
    for k in range(len(W)):
        bias, output = W[k][-1], h[k + 1]
        floor = np.float32(0 if k < len(W) - 1 else -np.inf)
        multiply_matrices(h[k], W[k][:-1], output)
        for i in range(len(output)):
            for j in range(len(bias)):
                z = output[i, j] + bias[j]
                output[i, j] = floor if z < floor else z


@register_jitable(**CALL_OPTIONS)
def run_backward_pass(W: Arrays, h: Arrays, d: Arrays, G: Arrays) -> None:
    """Given d[-1] = ∂loss/∂h[-1], fill each G[k] with ∂loss/∂W[k]."""
    for k in range(len(W) - 1, -1, -1):
        inputs, d_inputs, d_outputs, d_bias = h[k], d[k], d[k + 1], G[k][-1]
        multiply_matrices(inputs.T, d_outputs, G[k][:-1])
        d_bias[:] = 0
        for i in range(len(d_outputs)):
            for j in range(len(d_bias)):
                d_bias[j] += d_outputs[i, j]
        if k > 0:
            multiply_matrices(d_outputs, W[k][:-1].T, d_inputs)
            for i in range(len(d_inputs)):
                for j in range(d_inputs.shape[1]):
                    d_inputs[i, j] *= np.float32(inputs[i, j] > 0)


@register_jitable(error_model="numpy", fastmath={"contract"}, **CALL_OPTIONS)
def apply_adam(
    w: np.ndarray, g: np.ndarray, m: np.ndarray, v: np.ndarray, alpha: float, n: int
) -> None:
    """Make Adam's nth step: the gradient's running mean over its root mean square."""
    step_size = np.float32(alpha / (1 - MEAN_DECAY**n))
    correction = np.float32(1 / (1 - SQUARE_DECAY**n))
    for j in range(len(w)):
        gradient = g[j] + np.float32(GRADIENT_OFFSET)
        m[j] += np.float32(1 - MEAN_DECAY) * (gradient - m[j])
        v[j] += np.float32(1 - SQUARE_DECAY) * (gradient * gradient - v[j])
        w[j] -= (
            step_size * m[j] / (np.sqrt(correction * v[j]) + np.float32(ADAM_EPSILON))
        )
