"""Any formulation and feature stages, as a scikit-learn classifier or regressor."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_expit, log_softmax
from sklearn.base import RegressorMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from lupi_cvx.data import Data
from lupi_cvx.estimators.base import Classifier, Estimator
from lupi_cvx.estimators.multiclass import coupled_logits
from lupi_cvx.estimators.parameters import nested_parameters, updated
from lupi_cvx.fitting import Fit, FitError, fit
from lupi_cvx.formulations import Formulation, OracleSVM, SVMPlusMTL
from lupi_cvx.validation import as_vector


class _Wrapper(Estimator):
    formulation: Formulation
    features: Any
    solver: str
    tol: float

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters; if ``deep``, also such as ``formulation__C``."""
        own = super().get_params(deep=False)
        return nested_parameters(own) if deep else own

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A formulation or stage is replaced by a changed copy."""
        self.__dict__.update(updated(type(self).__name__, self.get_params(deep=False), params))
        return self

    def _choose_formulation(self, data: Data) -> Formulation:
        chosen = self.formulation
        if not isinstance(chosen, Formulation):
            raise ValueError(f"formulation must be an instance such as SVM(C=1), got {chosen!r}.")
        self.formulation_ = chosen if data.Z_blocks or _learns_from_X(chosen) else chosen.baseline()
        return self.formulation_

    def _fit_one(self, data: Data) -> Fit:
        try:
            return fit(self.formulation_, data, self.features, self.solver, self.tol)
        except (AttributeError, TypeError, ValueError) as error:
            # A user's builder meets data.Z = None, and fails with whatever that leads to.
            own = type(self.formulation_)
            is_ours = own.__module__.startswith("lupi_cvx.")
            if data.Z_blocks or is_ours or isinstance(error, FitError):
                raise
            raise ValueError(
                f"Z is missing, and {own.__name__} failed without it. If it needs Z, call "
                "fit(X, y, Z=Z), or give it a baseline() method that returns the ordinary model. "
                f"The error was: {error}"
            ) from error


def _learns_from_X(formulation: Formulation) -> bool:
    """Whether the user asked for something, a teacher or groups, that works without Z."""
    if isinstance(formulation, SVMPlusMTL):
        return formulation.view != "Z"
    if isinstance(formulation, OracleSVM):
        return True
    if (view := getattr(formulation, "teacher_view", None)) is not None:
        return view == "X"
    teacher, default = (getattr(x, "teacher", None) for x in (formulation, type(formulation)))
    is_default = isinstance(teacher, Formulation) and teacher == default
    return teacher is not None and not is_default


def _has_link(classifier: "FormulationClassifier") -> bool:
    formulation = getattr(classifier, "formulation_", classifier.formulation)
    return getattr(formulation, "link", None) is not None


class FormulationClassifier(_Wrapper, Classifier):
    """``lc.fit(formulation, Data(X, y, Z), features)`` as a classifier of any number of classes.

    Without Z it fits ``formulation.baseline()``, unless you gave it a teacher that can read X.

    Parameters
    ----------
    formulation : Formulation
        Its parameters are reached as ``formulation__C`` or ``formulation__teacher__gamma``.
        A regression loss is fitted to labels of ±1.
    features : Standardize, CCA, Kernel or a list of them, optional
        Applied to X and to Z. Reached as ``features__gamma``, or by position in a list as
        ``features__1__gamma``.
    multiclass : {"ovr", "ovo"}
        How a formulation for two classes takes more: each against the rest, or every pair.
    class_weight : dict or "balanced", optional
        Multiplies ``sample_weight``.
    solver, tol
        As in `fit`.

    Attributes
    ----------
    classes_ : ndarray
    formulation_ : Formulation
        The one that was fitted.
    fits_ : list of Fit
        One for each problem solved.
    result_, certificate_ : Result, Certificate
        Lists of them where there were several problems.
    findings_ : list of Finding
    coef_, intercept_ : ndarray
        In the units of the raw X. A kernel model has no ``coef_``.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    __metadata_request__fit: ClassVar = {"groups": True}
    __metadata_request__decision_function: ClassVar = {"groups": True}
    __metadata_request__predict: ClassVar = {"groups": True}
    __metadata_request__score: ClassVar = {"groups": True}

    def __init__(
        self,
        formulation: Formulation,
        features: Any = None,
        *,
        multiclass: str = "ovr",
        class_weight: Any = None,
        solver: str = "auto",
        tol: float = 1e-6,
    ) -> None:
        self.formulation = formulation
        self.features = features
        self.multiclass = multiclass
        self.class_weight = class_weight
        self.solver = solver
        self.tol = tol

    def fit(
        self,
        X: Any,
        y: Any,
        Z: Any = None,
        sample_weight: Any = None,
        unlabelled: Any = None,
        *,
        has_Z: Any = None,
        groups: Any = None,
    ) -> Self:
        """Fit the model, and certify each problem that it solves.

        The arguments are those of `SVMPlusClassifier.fit`, and ``groups``: the group of each row,
        which `SVMPlusMTL` needs here and again at prediction.
        """
        if groups is None and isinstance(self.formulation, SVMPlusMTL):
            raise ValueError(
                "groups is missing, and SVMPlusMTL needs it. Call fit(X, y, groups=groups). "
                "A search passes it on only with scikit-learn's metadata routing enabled."
            )
        data = self._start(X, y, Z, sample_weight, unlabelled, has_Z=has_Z, groups=groups)
        self.fits_ = self._fit(data)
        return self

    def decision_function(self, X: Any, groups: Any = None) -> np.ndarray:
        """Return a score for each class, or with two classes one that is positive for the later."""
        return self._by_class(self._scores(X, groups))

    def predict(self, X: Any, groups: Any = None) -> np.ndarray:
        """Return the class with the highest score."""
        return self._labels(self.decision_function(X, groups))

    def score(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> float:
        """Return the accuracy."""
        return accuracy_score(y, self.predict(X, groups), sample_weight=sample_weight)

    def _fit(self, data: Data) -> list[Fit]:
        formulation = self._choose_formulation(data)
        problems = self._problems(data, formulation.task)
        if len(self.classes_) > 2 and formulation.task != "multiclass":
            _check_reusable(formulation, len(self.classes_))
        return [self._fit_one(problem) for problem in problems]

    def _from_pairs(self, scores: np.ndarray) -> np.ndarray:
        if _has_link(self):
            return coupled_logits(scores, len(self.classes_))
        return super()._from_pairs(scores)

    @available_if(_has_link)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return log_expit(np.column_stack([-scores, scores]))
        is_one_against_rest = len(self.fits_) > 1 and not self._by_pairs
        return log_softmax(log_expit(scores) if is_one_against_rest else scores, axis=1)

    @available_if(_has_link)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class. It exists for logistic and softmax losses."""
        return np.exp(self.predict_log_proba(X))


def _check_reusable(formulation: Formulation, k: int) -> None:
    """Refuse what describes one two-class problem, since it would be applied to them all."""
    name, teacher = type(formulation).__name__, getattr(formulation, "teacher", None)
    if isinstance(formulation, OracleSVM):
        raise ValueError(f"y has {k} classes, but slacks describe two. Pick two classes.")
    if isinstance(teacher, Formulation):
        _check_reusable(teacher, k)
    elif teacher is not None:
        raise ValueError(
            f"y has {k} classes, so {name} is fitted to several two-class problems, and one "
            "fitted teacher cannot serve them all. Pass a formulation as the teacher, or use "
            "GeneralizedDistillation."
        )


class FormulationRegressor(RegressorMixin, _Wrapper):
    """``lc.fit(formulation, Data(X, y, Z), features)`` as a regressor.

    Parameters
    ----------
    formulation : Formulation
        Its task must be "regression".
    features, solver, tol
        As in `FormulationClassifier`.

    Attributes
    ----------
    formulation_, fits_, result_, certificate_, findings_, coef_, intercept_
        As in `FormulationClassifier`, for the one problem solved.
    """

    def __init__(
        self,
        formulation: Formulation,
        features: Any = None,
        *,
        solver: str = "auto",
        tol: float = 1e-6,
    ) -> None:
        self.formulation = formulation
        self.features = features
        self.solver = solver
        self.tol = tol

    def _targets(self, y: np.ndarray) -> np.ndarray:
        return as_vector("y", y)

    def _fit(self, data: Data) -> list[Fit]:
        formulation = self._choose_formulation(data)
        if formulation.task != "regression":
            raise ValueError(
                f"formulation is {formulation}, which classifies. "
                "Use FormulationClassifier, or a regression loss."
            )
        return [self._fit_one(data)]

    def predict(self, X: Any) -> np.ndarray:
        """Return the predicted targets."""
        return self._scores(X)[:, 0]

    @property
    def coef_(self) -> np.ndarray:
        """The weights on the raw columns. A kernel model has none."""
        check_is_fitted(self)
        return self.fits_[0].coef

    @property
    def intercept_(self) -> float:
        """The intercept."""
        check_is_fitted(self)
        return self.fits_[0].intercept
