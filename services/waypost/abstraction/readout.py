"""With `keep="values"`, the encoder's last stage: from Q-values to the point z."""

import numpy as np

from waypost.arrays import Float32s
from waypost.snapshot import Arrays

_SCALES = ("middle", "spread", "gap")


def scales_of(q_values: Float32s) -> Arrays:
    """For each task, the middle and spread of the values, and the typical gap between actions."""
    values = q_values.max(2)
    gaps = values - q_values.mean(2)
    least = 1e-4 * np.abs(values).max(0) + 1e-20  # Rounding, where nothing varies.
    return {
        "middle": values.mean(0, dtype=np.float64).astype(np.float32),
        "spread": np.maximum(values.std(0, dtype=np.float64).astype(np.float32), least),
        "gap": np.maximum(np.median(gaps, axis=0), least),
    }


def describe(q_values: Float32s, scales: Arrays) -> Float32s:
    """Q-values (batch × tasks × actions) in a form where near points call for the same action.

    Raw Q-values differ mostly in their common part. Here each action has exp(advantage), and the
    best has 1 more, so a state seldom mixes best actions. If it did, its counts would credit each
    action with the situations that the teacher chose it in.
    """
    values = q_values.max(2, keepdims=True)
    shares = np.exp((q_values - values) / scales["gap"][:, None])
    shares += q_values.argmax(2)[..., None] == np.arange(q_values.shape[2])
    standard = (values - scales["middle"][:, None]) / scales["spread"][:, None]
    return np.concatenate([standard, shares], axis=2).reshape(len(q_values), -1)


def read_out(q_values: Float32s, weights: Arrays) -> Float32s:
    """z. `weights` holds the scales, and in a model from format 1 a residual layer too."""
    described = describe(q_values.reshape(len(q_values), len(weights["gap"]), -1), weights)
    if len(weights) == len(_SCALES):
        return described
    hidden = np.maximum(described @ weights["hidden/weight"] + weights["hidden/bias"], 0)
    return described + hidden @ weights["shift/weight"] + weights["shift/bias"]
