"""Knowledge transfer: Z as far as X predicts it."""

from typing import Any

import numpy as np
from sklearn.linear_model import RidgeCV

from lupi_cvx.data import Data
from lupi_cvx.features.kernels import Kernel
from lupi_cvx.features.repeats import originals
from lupi_cvx.features.scaling import standardizer
from lupi_cvx.features.stage import AffineMap, JoinedMap, Stage, paired_rows
from lupi_cvx.validation import Matrix, check_count, dense

WIDTHS = (0.1, 0.3, 1.0, 3.0)  # multiples of SVC's γ
RIDGES = np.logspace(-4, 4, 17)
MOST_ENTRIES = 2**26  # of the kernel features


class KnowledgeTransfer(Stage):
    """``x ↦ (x, ẑ(x))``, where ẑ is a kernel ridge regression of Z on X.

    This is the knowledge transfer of Vapnik and Izmailov (2015). The regression is fitted to all
    rows that have both views, with its RBF width and ridge chosen by leave-one-out. Both views are
    standardized first, so a column of Z that X cannot predict stays near zero.
    Without Z, the stage only standardizes X.

    The student holds ẑ, and so reveals as much of Z as X predicts.

    Parameters
    ----------
    landmarks : int
        The most rows that ẑ is an expansion on. It never takes more than half of them, since
        coefficients for every row would give Z back exactly.
    random_state : int
        The seed for drawing them.
    """

    def __init__(self, landmarks: int = 500, random_state: int = 0) -> None:
        self.landmarks = landmarks
        self.random_state = random_state
        check_count("landmarks", landmarks)

    def _fit_to(self, data: Data, same_units: str) -> None:
        self.fit(*paired_rows(data, "KnowledgeTransfer"))

    def _fit(self, X: Matrix, Z: Matrix | None) -> None:
        check_count("landmarks", self.landmarks)
        self.X_map_ = scaler = standardizer(X := dense(X, "X"))
        self.Z_map_ = None if Z is None else standardizer(Z := dense(Z, "Z"))
        if Z is None or self.Z_map_ is None:
            return
        if len(X) != len(Z) or len(X) < 3:
            raise ValueError(
                f"KnowledgeTransfer needs X and Z for the same rows, and at least 3; got {len(X)} "
                f"and {len(Z)}."
            )
        is_new = originals(X, Z) == np.arange(len(X))
        X, Z = X[is_new], Z[is_new]
        landmarks = min(self.landmarks, len(X) // 2)
        if len(X) * landmarks > MOST_ENTRIES:
            raise ValueError(
                f"X has {len(X):,} rows with Z, which is too many for {landmarks} landmarks. "
                f"Pass landmarks={MOST_ENTRIES // len(X)} or fewer."
            )
        X, Z, columns = scaler(X), self.Z_map_(Z), np.count_nonzero(scaler.matrix) or 1

        def regression(width: float) -> tuple[Any, RidgeCV]:
            stage = Kernel(
                "rbf", width / columns, landmarks=landmarks, random_state=self.random_state
            )
            features = stage.fit(X).X_map_
            return features, RidgeCV(RIDGES).fit(features(X), Z)

        features, ridge = max(map(regression, WIDTHS), key=lambda fit: fit[1].best_score_)
        kernel, alpha = features.expansion(ridge.coef_.reshape(Z.shape[1], -1).T)
        # The map's centring stands for the intercept, so ẑ has mean zero on these rows.
        z_hat = AffineMap(kernel(X).mean(axis=0), alpha)
        self.X_map_ = JoinedMap(((scaler,), (scaler, kernel, z_hat)))
