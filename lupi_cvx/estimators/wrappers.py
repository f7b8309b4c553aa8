"""Any formulation and feature stages, as a scikit-learn classifier or regressor."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.metrics import accuracy_score
from sklearn.utils.metaestimators import available_if

from lupi_cvx.contract import Formulation, check_formulation, fixed_inputs
from lupi_cvx.data import Data, MissingZError
from lupi_cvx.estimators.base import Classifier, Estimator, Regressor
from lupi_cvx.estimators.multiclass import coupled_logits
from lupi_cvx.estimators.sharing import Fitters, warned
from lupi_cvx.fitting import Fit
from lupi_cvx.model import log_probabilities
from lupi_cvx.parameters import nested_parameters, updated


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

    def _fit(self, data: Data) -> Iterator[Fit]:
        """Fit the formulation, or its baseline if there is no Z and it asks for one."""
        check_formulation(chosen := self.formulation)
        self.formulation_ = (
            chosen if data.Z_blocks or not _teacher_is_for_Z(chosen) else chosen.baseline()
        )
        self._fitters_in_use = Fitters(self.solver, self.tol)
        try:
            yield from self._fit_problems(data)
        except MissingZError as error:
            if data.Z_blocks:
                raise
            if chosen.baseline() is chosen:
                raise MissingZError(
                    f"Z is missing, and {type(chosen).__name__} needs it. Call fit(X, y, Z=Z), or "
                    "give it a baseline() method that returns the ordinary model."
                ) from error
            self.formulation_ = chosen.baseline()
            yield from self._fit_problems(data)
        finally:
            del self._fitters_in_use  # they hold Z

    @abstractmethod
    def _fit_problems(self, data: Data) -> Iterator[Fit]: ...

    def _fit_one(self, data: Data) -> Fit:
        return warned(self._fitters_in_use.of(data, self.features), self.formulation_)


def _teacher_is_for_Z(formulation: Formulation) -> bool:
    """Whether its teacher is set to read Z, or is a default that the user did not point at X."""
    teacher, default = (getattr(x, "teacher", None) for x in (formulation, type(formulation)))
    is_default = isinstance(teacher, Formulation) and teacher == default
    return "Z" in (getattr(formulation, "teacher_view", None) or ("Z" if is_default else "X"))


def _has_link(classifier: "FormulationClassifier") -> bool:
    formulation = getattr(classifier, "formulation_", classifier.formulation)
    return getattr(formulation, "link", None) is not None


class FormulationClassifier(_Wrapper, Classifier):
    """``lc.fit(formulation, Data(X, y, Z), features)`` as a classifier of any number of classes.

    Without Z, a formulation that needs it gives way to its ``baseline()``.

    Parameters
    ----------
    formulation : Formulation
        Its parameters are reached as ``formulation__C`` or ``formulation__teacher__gamma``.
        A regression loss is fitted to labels of ±1.
    features : Standardize, CCA, Kernel, KnowledgeTransfer or a list of them, optional
        Applied to X and to Z. Reached as ``features__gamma``, or by position in a list as
        ``features__1__gamma``.
    multiclass : {"ovr", "ovo"}
        How a formulation for two classes takes more: each against the rest, or every pair.
    class_weight : dict or "balanced", optional
        Multiplies ``sample_weight``.
    solver, tol
        As in `lupi_cvx.fit`.
    keep_fits : bool
        Whether to keep each whole `Fit`, which holds the rows of Z. By default nothing of Z stays.

    Attributes
    ----------
    classes_ : ndarray
    formulation_ : Formulation
        The one that was fitted.
    students_ : list of Model
        One for each problem solved.
    result_, certificate_
        The status, value and bounds; lists of them where there were several problems. With
        ``keep_fits``, ``result_`` is the whole `Result`.
    fits_ : list of Fit
        Only with ``keep_fits``.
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
        keep_fits: bool = False,
    ) -> None:
        self.formulation = formulation
        self.features = features
        self.multiclass = multiclass
        self.class_weight = class_weight
        self.solver = solver
        self.tol = tol
        self.keep_fits = keep_fits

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
        data = self._start(X, y, Z, sample_weight, unlabelled, has_Z=has_Z, groups=groups)
        self._keep(self._fit(data), self.keep_fits)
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

    def _fit_problems(self, data: Data) -> Iterator[Fit]:
        problems = self._problems(data, self.formulation_.task)
        if len(self.classes_) > 2 and self.formulation_.task != "multiclass":
            _check_reusable(self.formulation_, len(data.kept), len(self.classes_))
        return map(self._fit_one, problems)

    def _from_pairs(self, scores: np.ndarray) -> np.ndarray:
        if _has_link(self):
            return coupled_logits(scores, len(self.classes_))
        return super()._from_pairs(scores)

    @available_if(_has_link)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        scores = self.decision_function(X)
        return log_probabilities(scores, len(self.students_) > 1 and not self._by_pairs)

    @available_if(_has_link)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class. It exists for logistic and softmax losses."""
        return np.exp(self.predict_log_proba(X))


def _check_reusable(formulation: Formulation, rows: int, k: int) -> None:
    """Refuse what describes one two-class problem, since it would be applied to them all."""
    for name in fixed_inputs(formulation, rows):
        raise ValueError(
            f"y has {k} classes, so {type(formulation).__name__} is fitted to several two-class "
            + (
                "problems, and one fitted teacher cannot serve them all. Pass a formulation or an "
                "unfitted model as the teacher, or use GeneralizedDistillation."
                if name == "teacher"
                else f"problems, and the {name} of each row describe only one. Pick two classes."
            )
        )


class FormulationRegressor(_Wrapper, Regressor):
    """``lc.fit(formulation, Data(X, y, Z), features)`` as a regressor.

    Parameters
    ----------
    formulation : Formulation
        Its task must be "regression".
    features, solver, tol, keep_fits
        As in `FormulationClassifier`.

    Attributes
    ----------
    formulation_, students_, fits_, result_, certificate_, findings_, coef_, intercept_
        As in `FormulationClassifier`, for the one problem solved.
    """

    def __init__(
        self,
        formulation: Formulation,
        features: Any = None,
        *,
        solver: str = "auto",
        tol: float = 1e-6,
        keep_fits: bool = False,
    ) -> None:
        self.formulation = formulation
        self.features = features
        self.solver = solver
        self.tol = tol
        self.keep_fits = keep_fits

    def _fit_problems(self, data: Data) -> Iterator[Fit]:
        formulation = self.formulation_
        if formulation.task != "regression":
            raise ValueError(
                f"formulation is {formulation}, whose task is {formulation.task!r}. "
                "Use FormulationClassifier, or a regression loss."
            )
        yield self._fit_one(data)
