"""Kernel SVM+ with defaults that are safe on raw columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lupi_cvx.data import Data
from lupi_cvx.estimators.base import Classifier
from lupi_cvx.estimators.defaults import safe_delta
from lupi_cvx.estimators.sharing import Fitters, warned
from lupi_cvx.features import Kernel
from lupi_cvx.features.kernels import scale_gamma
from lupi_cvx.features.scaling import sparse_scaler, standardizer
from lupi_cvx.features.stage import FeatureMap, Fitted, identity
from lupi_cvx.fitting import Fit, Fitter
from lupi_cvx.formulations import SVM, SVMPlus
from lupi_cvx.training import training_data
from lupi_cvx.validation import Matrix, check_choice, check_count, check_positive, dense

AUTO_LANDMARKS = 1000


class SVMPlusClassifier(Classifier):
    """``min ‖w‖²/2 + γ‖v‖²/2 + Σ Cᵢ(ξᵢ + Δζᵢ)`` subject to ``y∘f(X) ≥ 1 − ξ``: kernel SVM+.

    The slack is ``ξ = g(Z) + ζ ≥ 0`` with a residual ``ζ ≥ 0``. The student f has the weights w,
    and the slack function g has v. Without Z it is the ordinary SVM. Unlabelled rows play no part.

    Parameters
    ----------
    C : float
        Row i costs ``Cᵢ = C · sample_weight[i] · class_weight[y[i]]``.
    gamma : float
        γ, the ridge on the slack function, as in `SVMPlus`. What ``SVC`` calls ``gamma`` is
        ``kernel_gamma`` here.
    delta : "auto", float or None
        Δ. None is textbook SVM+, with no ζ, and zero is the SVM. "auto" fits the SVM first, and
        takes a larger Δ the better Z predicts its slacks, but never one that could collapse.
    kernel : "rbf", "linear", "polynomial" or a function
    kernel_gamma : float or "scale"
    degree : int
    coef0 : float
        The kernel on X, as in `Kernel`.
    privileged_kernel, privileged_kernel_gamma
        The kernel on Z. The first defaults to ``kernel``.
    standardize : bool
        Whether to give each column of X and of Z mean 0 and variance 1, under ``sample_weight``.
    multiclass : {"ovo", "ovr"}
        Fit every pair of classes, as ``SVC`` does, or each class against the rest.
    class_weight : dict or "balanced", optional
    landmarks : "auto", int or None
        The number of Nyström landmarks. "auto" uses the exact kernel for a problem of up to
        ``max_rows`` rows and 1,000 landmarks beyond that. None refuses such a problem.
    max_rows, random_state
        As in `Kernel`.
    solver, tol
        As in `lupi_cvx.fit`.
    keep_fits : bool
        As in `FormulationClassifier`.

    Attributes
    ----------
    delta_ : float, None or list
        The Δ of each problem solved; zero without Z.
    classes_, students_, fits_, result_, certificate_, findings_, coef_, intercept_
        As in `FormulationClassifier`.
    """

    def __init__(
        self,
        C: float = 1.0,
        gamma: float = 1.0,
        delta: float | str | None = "auto",
        *,
        kernel: Any = "rbf",
        kernel_gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 1.0,
        privileged_kernel: Any = None,
        privileged_kernel_gamma: float | str = "scale",
        standardize: bool = True,
        multiclass: str = "ovo",
        class_weight: Any = None,
        landmarks: int | str | None = "auto",
        max_rows: int = 3000,
        random_state: int = 0,
        solver: str = "auto",
        tol: float = 1e-6,
        keep_fits: bool = False,
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.delta = delta
        self.kernel = kernel
        self.kernel_gamma = kernel_gamma
        self.degree = degree
        self.coef0 = coef0
        self.privileged_kernel = privileged_kernel
        self.privileged_kernel_gamma = privileged_kernel_gamma
        self.standardize = standardize
        self.multiclass = multiclass
        self.class_weight = class_weight
        self.landmarks = landmarks
        self.max_rows = max_rows
        self.random_state = random_state
        self.solver = solver
        self.tol = tol
        self.keep_fits = keep_fits

    def _check_parameters(self) -> None:
        check_positive("C", self.C)
        check_positive("gamma (the slack ridge; the kernel's is kernel_gamma)", self.gamma)
        if self.delta not in ("auto", None):
            check_positive("delta (unless 'auto' or None)", self.delta, zero=True)
        for name in "kernel_gamma", "privileged_kernel_gamma":
            if getattr(self, name) != "scale":
                check_positive(f"{name} (unless 'scale')", getattr(self, name))
        if self.landmarks not in ("auto", None):
            check_count("landmarks (unless 'auto' or None)", self.landmarks)
        check_count("max_rows", self.max_rows)
        check_choice("standardize", self.standardize, (True, False))

    def _fit(self, data: Data) -> Iterator[Fit]:
        self._check_parameters()
        data = data.replace(X_unlabelled=None, Z_unlabelled=None)
        problems = self._problems(data, "binary")
        X_map, X_gamma = self._view("X", data.X, data.weights, self.kernel, self.kernel_gamma)
        Z_kernel = self.privileged_kernel or self.kernel
        Z_weights = data.weights[data.has_Z]
        Z_map, Z_gamma = self._view("Z", data.Z, Z_weights, Z_kernel, self.privileged_kernel_gamma)
        deltas, fitters = [], Fitters(self.solver, self.tol)
        for problem in problems:
            kernel = Kernel(
                self.kernel,
                X_gamma,
                self.degree,
                self.coef0,
                privileged_kernel=Z_kernel,
                privileged_gamma=Z_gamma,
                landmarks=self._landmarks(len(problem.y)),
                random_state=self.random_state,
                max_rows=self.max_rows,
            )
            fitter = fitters.of(problem, [Fitted(X_map, Z_map), kernel])
            delta = self._delta(problem, fitter)
            formulation = SVM(self.C) if problem.Z is None else SVMPlus(self.C, self.gamma, delta)
            yield warned(fitter, formulation)
            deltas.append(delta)
        self.delta_ = deltas[0] if len(deltas) == 1 else deltas

    def _view(
        self, name: str, rows: Matrix | None, weights: np.ndarray, kernel: Any, gamma: float | str
    ) -> tuple[FeatureMap, float | str]:
        """The scaling and kernel width of a view, from the rows of all classes."""
        if rows is None:
            return identity, gamma
        if self.standardize and kernel == "rbf" and not isinstance(rows, np.ndarray):
            scaler = sparse_scaler(rows, weights)  # distances need no centring
            return scaler, 1 / float(np.sum(scaler.matrix > 0) or 1) if gamma == "scale" else gamma
        scaling: FeatureMap = identity
        if self.standardize:
            scaling = standardizer(dense(rows, name), weights=weights)
        needs_width = gamma == "scale" and kernel != "linear"
        return scaling, scale_gamma(scaling(rows), weights) if needs_width else gamma

    def _landmarks(self, rows: int) -> int | None:
        if not isinstance(self.landmarks, str):
            return self.landmarks
        return None if rows <= self.max_rows else min(AUTO_LANDMARKS, self.max_rows)

    def _delta(self, problem: Data, fitter: Fitter) -> float | None:
        if problem.Z is None:
            return 0.0
        if not isinstance(self.delta, str):
            return self.delta
        svm = warned(fitter, SVM(self.C))
        features = training_data(problem, "binary", fitter.stages)
        return safe_delta(svm.result, problem, features, self.C, self.gamma)
