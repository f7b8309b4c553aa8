"""Several classes as problems of two, each with its own rows of X and Z."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy.special import logsumexp

from lupi_cvx.data import Data


def binary_problems(data: Data, classes: np.ndarray, scheme: str) -> Iterator[Data]:
    """Yield each class against the rest ("ovr"), or each later class against an earlier ("ovo")."""
    if scheme == "ovr":
        for label in classes:
            yield data.replace(y=data.y == label)
    else:
        for first, second in combinations(classes, 2):
            in_pair = (data.y == first) | (data.y == second)
            yield data.replace(y=data.y == second).take(in_pair)


def votes(pair_scores: np.ndarray, k: int) -> np.ndarray:
    """The pairs that each class wins, plus less than 1/3 of a vote from the margins, for ties."""
    duels = _duels(pair_scores, k)
    margins = duels.sum(axis=2)
    wins = (duels > 0) | ((duels == 0) & ~np.tri(k, dtype=bool))  # zero is for the earlier class
    return wins.sum(axis=2) + margins / (3 * (np.abs(margins) + 1))


def coupled_logits(pair_scores: np.ndarray, k: int) -> np.ndarray:
    """``log pᵢ = −log Σⱼ exp(−fᵢⱼ)``, which is exact where ``fᵢⱼ = log(pᵢ/pⱼ)``."""
    return -logsumexp(-_duels(pair_scores, k), axis=2)


def _duels(pair_scores: np.ndarray, k: int) -> np.ndarray:
    """Entry ``[row, i, j]`` is the score of class i against class j."""
    first, second = np.triu_indices(k, 1)
    duels = np.zeros((len(pair_scores), k, k))
    duels[:, second, first], duels[:, first, second] = pair_scores, -pair_scores
    return duels
