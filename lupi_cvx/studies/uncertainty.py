"""The uncertainty of a mean over cross-validation folds."""

from typing import NamedTuple

import numpy as np
from scipy import stats

RESOLUTION = 1e-6  # fits are certified to this relative gap, so closer scores count as equal


class Gain(NamedTuple):
    """A mean paired difference, its standard error and its confidence interval."""

    mean: float
    error: float
    low: float
    high: float


def corrected_error(values: np.ndarray, overlap: float) -> np.ndarray:
    """``s·√(1/J + n_test/n_train)`` for J folds on the last axis (Nadeau and Bengio, 2003).

    Folds share training rows, so their scores are correlated and ``s/√J`` is too small.
    ``overlap`` is ``n_test/n_train``.
    """
    return values.std(axis=-1, ddof=1) * np.sqrt(1 / values.shape[-1] + overlap)


def paired_gain(scores: np.ndarray, others: np.ndarray, overlap: float, alpha: float) -> Gain:
    """``mean(scores − others) ± t·error``, with the two-sided t quantile at level ``alpha``."""
    same = np.isclose(scores, others, rtol=RESOLUTION, atol=0)
    differences = np.where(same, 0, scores - others)
    mean, error = float(differences.mean()), float(corrected_error(differences, overlap))
    reach = float(stats.t.isf(alpha / 2, len(differences) - 1)) * error
    return Gain(mean, error, mean - reach, mean + reach)
