"""What the estimators share: checking input, and reading the fits."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import astuple
from functools import cache, partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from lupi_cvx import model
from lupi_cvx.convex import Certificate
from lupi_cvx.convex.storage.pickling import check_version
from lupi_cvx.convex.threads import filters_kept
from lupi_cvx.data import Data
from lupi_cvx.estimators.multiclass import binary_problems, votes
from lupi_cvx.estimators.sharing import joined
from lupi_cvx.estimators.summary import KEEP, Summary
from lupi_cvx.findings import Finding
from lupi_cvx.fitting import Fit, unpickled
from lupi_cvx.model import Model
from lupi_cvx.validation import (
    as_labels,
    as_matrix,
    as_vector,
    as_weights,
    check_aligned,
    check_choice,
    check_names,
    check_positive,
    column_names,
)


class Estimator(BaseEstimator, ABC):
    """An estimator made of one or more certified fits, of which it keeps the students."""

    # Requested for the class, so that metadata routing needs no set_fit_request.
    __metadata_request__fit: ClassVar = dict.fromkeys(
        ("Z", "sample_weight", "unlabelled", "has_Z"), True
    )
    __metadata_request__score: ClassVar = {"sample_weight": True}

    keep_fits: bool
    students_: list[Model]
    findings_: list[Finding]
    _summaries: list[Summary]
    _fits: list[Fit]
    _scorers: Callable[[], list[Model]]  # the students, joined when first asked for

    def fit(
        self,
        X: Any,
        y: Any,
        Z: Any = None,
        sample_weight: Any = None,
        unlabelled: Any = None,
        *,
        has_Z: Any = None,
    ) -> Self:
        """Fit the model, and certify each problem that it solves.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n, d)
        y : array of shape (n,)
        Z : array, DataFrame or sparse matrix of shape (n, e), optional
            Privileged features of the same rows. Without any, the ordinary model is fitted.
        sample_weight : array of shape (n,), optional
            The weight of each row's loss. Rows of weight zero are dropped.
        unlabelled : tuple ``(X_u, Z_u)``, optional
            Rows with no label; ``Z_u`` may be None. Every fold of a search gets all of them.
        has_Z : array of bool of shape (n,), optional
            False marks a row with no privileged features, whose row of Z may then be NaN.
        """
        data = self._start(X, y, Z, sample_weight, unlabelled, has_Z=has_Z)
        self._keep(self._fit(data), self.keep_fits)
        return self

    def _keep(self, fits: Iterable[Fit], whole: bool) -> None:
        """Record each fit. Its result, its teacher and its findings' points all tell of Z."""
        kept, students, summaries, findings = [], [], [], []
        for fit in fits:
            if fit.reads_Z and not whole:
                raise ValueError(
                    "The fitted model reads Z, which predict does not take. Fit it to X alone, as "
                    "with view='X', or use lc.fit."
                )
            students.append(fit._alone())
            summaries.append(Summary.of(fit.result))
            findings += [Finding(finding.code, finding.message) for finding in fit.findings]
            kept += [fit] if whole else []
        self.students_, self._summaries, self.findings_ = students, summaries, findings
        self._fits, self._scorers = kept, cache(partial(joined, students))

    @abstractmethod
    def _fit(self, data: Data) -> Iterable[Fit]: ...

    @abstractmethod
    def _targets(self, y: np.ndarray) -> np.ndarray: ...

    @filters_kept()
    def _start(
        self, X: Any, y: Any, Z: Any, sample_weight: Any, unlabelled: Any, **per_row: Any
    ) -> Data:
        """Forget any earlier fit, record the columns of X, and return the checked data."""
        for name in "students_", "_summaries", "findings_", "_fits", "_scorers":
            self.__dict__.pop(name, None)
        check_choice("keep_fits", self.keep_fits, (True, False))
        if not isinstance(unlabelled, tuple | None):
            raise ValueError(
                "unlabelled must be a tuple, (X_u, Z_u) or (X_u, None): scikit-learn cuts "
                "anything else into folds whenever it has as many rows as X."
            )
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None.")
        rows = validate_data(self, _unmasked(X), accept_sparse="csr", dtype=np.float64)
        column_or_1d(y, warn=True)
        labels = self._targets(as_labels("y", y))
        Z_rows = None if Z is None else as_matrix("Z", Z, finite=False)
        weights = as_weights("sample_weight", sample_weight, rows.shape[0])
        given: dict[str, Any] = {"X": (X, rows), "y": (y, labels), "Z": (Z, Z_rows)}
        given["sample_weight"] = sample_weight, weights
        check_aligned(given | {name: (values, None) for name, values in per_row.items()})
        return Data(
            X if column_names(X) else rows,  # teachers and unlabelled rows check the names
            labels,
            Z,
            unlabelled=unlabelled,
            weights=weights,
            **per_row,
        )

    @filters_kept()
    def _scores(self, X: Any, groups: Any = None) -> np.ndarray:
        """The scores of all fits, side by side."""
        check_is_fitted(self)
        rows = validate_data(self, _unmasked(X), accept_sparse="csr", dtype=np.float64, reset=False)
        # scikit-learn checks only names that are text.
        check_names("X", column_names(X), self.students_[0].columns)
        check_aligned({"X": (X, rows), "groups": (groups, None)})
        return np.column_stack([each.decision_function(rows, groups) for each in self._scorers()])

    @property
    def fits_(self) -> list[Fit]:
        """The whole `Fit` of each problem, which only ``keep_fits=True`` keeps."""
        check_is_fitted(self)
        if not self._fits:
            raise AttributeError(f"fits_ was not kept. {KEEP}")
        return self._fits

    @property
    def result_(self) -> Any:
        """The result's numbers, or the whole `Result` if it was kept; a list for several."""
        check_is_fitted(self)
        return _one_or_all([fit.result for fit in self._fits] or self._summaries)

    @property
    def certificate_(self) -> Any:
        """The `Certificate`, or a list of them where the classes made several problems."""
        check_is_fitted(self)
        return _one_or_all([summary.certificate for summary in self._summaries])

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__(), version=model.STATE_VERSION)
        if self.__sklearn_is_fitted__():
            state["students_"] = [model.plain(student) for student in self.students_]
            del state["_scorers"]
            state["_summaries"] = [astuple(summary) for summary in self._summaries]
            state["findings_"] = [astuple(finding) for finding in self.findings_]
            state["_fits"] = [fit.__getstate__() for fit in self._fits]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_version(state.pop("version", 0), model.STATE_VERSION)
        fits = state.pop("fits_", None)  # 0.1.0 kept them, and nothing else
        super().__setstate__({"keep_fits": False} | state)
        if fits is not None:
            self._keep(fits, whole=True)
        elif "students_" in state:
            self.students_ = [model.restored(student) for student in state["students_"]]
            self._scorers = cache(partial(joined, self.students_))
            self._summaries = [
                Summary(status, value, Certificate(*bounds), *rest)
                for status, value, bounds, *rest in state["_summaries"]
            ]
            self.findings_ = [Finding(*finding) for finding in state["findings_"]]
            self._fits = [unpickled(Fit, fit) for fit in state["_fits"]]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "students_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class Classifier(ClassifierMixin, Estimator):
    """Class weights and any number of classes, for an estimator."""

    class_weight: Any
    multiclass: str

    def _targets(self, y: np.ndarray) -> np.ndarray:
        check_classification_targets(y)
        return y

    def _class_weighted(self, data: Data) -> Data:
        if self.class_weight is None:
            return data
        if isinstance(self.class_weight, dict):
            for label, weight in self.class_weight.items():
                check_positive(f"class_weight[{label!r}]", weight, zero=True)
        else:
            check_choice("class_weight (unless a dict)", self.class_weight, ("balanced", None))
        classes, index = np.unique(data.y, return_inverse=True)
        factors = compute_class_weight(
            self.class_weight, classes=classes, y=data.y, sample_weight=data.weights
        )
        return data.reweighted(data.weights * factors[index])

    def _problems(self, data: Data, task: str) -> Iterable[Data]:
        """Record the classes, and return the data of each problem that ``task`` makes of them."""
        check_choice("multiclass", self.multiclass, ("ovr", "ovo"))
        data = self._class_weighted(data)
        self.classes_, index = np.unique(data.y, return_inverse=True)
        self._largest_first = np.argsort(-np.bincount(index, data.weights), kind="stable")
        if len(self.classes_) == 1:
            raise ValueError(
                f"y has only one class of positive weight, {self.classes_[0]}. "
                "A classifier needs rows of two classes."
            )
        self._by_pairs = False
        if task == "multiclass" or (task == "binary" and len(self.classes_) == 2):
            return [data]
        if len(self.classes_) == 2:
            # Booleans become ±1 under every loss, where numbers would be regression targets.
            return [data.replace(y=data.y == self.classes_[1])]
        self._by_pairs = self.multiclass == "ovo"
        return binary_problems(data, self.classes_, self.multiclass)

    def _from_pairs(self, scores: np.ndarray) -> np.ndarray:
        return votes(scores, len(self.classes_))

    def decision_function(self, X: Any) -> np.ndarray:
        """Return a score for each class, or with two classes one that is positive for the later."""
        return self._by_class(self._scores(X))

    def _by_class(self, scores: np.ndarray) -> np.ndarray:
        if len(self.classes_) == 2:
            return _contrast(scores.T)[0]
        return self._from_pairs(scores) if self._by_pairs else scores

    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the highest score."""
        return self._labels(self.decision_function(X))

    def _labels(self, scores: np.ndarray) -> np.ndarray:
        if scores.ndim == 1:
            return self.classes_[(scores > 0) * 1]
        order = getattr(self, "_largest_first", slice(None))  # collapsed students all score zero
        return self.classes_[order][scores[:, order].argmax(axis=1)]

    @property
    def coef_(self) -> np.ndarray:
        """The weights on the raw columns, a row for each class or pair. Kernels have none."""
        check_is_fitted(self)
        return _contrast(np.vstack([student.coef.T for student in self.students_]))

    @property
    def intercept_(self) -> np.ndarray:
        """The intercept for each class or pair."""
        check_is_fitted(self)
        rows = [np.full(student.weights.shape[1:], student.intercept) for student in self.students_]
        return _contrast(np.hstack(rows))


class Regressor(RegressorMixin, Estimator):
    """One problem, whose scores are the predictions."""

    def _targets(self, y: np.ndarray) -> np.ndarray:
        return as_vector("y", y)

    def predict(self, X: Any) -> np.ndarray:
        """Return the predicted targets."""
        return self._scores(X)[:, 0]

    @property
    def coef_(self) -> np.ndarray:
        """The weights on the raw columns. A kernel model has none."""
        check_is_fitted(self)
        return self.students_[0].coef

    @property
    def intercept_(self) -> float:
        """The intercept."""
        check_is_fitted(self)
        return self.students_[0].intercept


def _contrast(rows: np.ndarray) -> np.ndarray:
    """A softmax over two classes has two rows, of which only the difference matters."""
    return np.diff(rows, axis=0) if len(rows) == 2 else rows


def _unmasked(X: Any) -> Any:
    """scikit-learn would read the values under a mask as data."""
    return np.ma.filled(X.astype(float), np.nan) if isinstance(X, np.ma.MaskedArray) else X


def _one_or_all(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else items
