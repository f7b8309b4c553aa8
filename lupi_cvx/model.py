"""A fitted predictor on the columns of one view."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Any

import numpy as np
from scipy.special import log_expit, log_softmax
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if

from lupi_cvx import model_file
from lupi_cvx.convex.storage import files
from lupi_cvx.convex.storage.pickling import check_version
from lupi_cvx.convex.threads import filters_kept
from lupi_cvx.features.kernels import KernelMap, batches_for
from lupi_cvx.features.pickling import plain_map, restored_map
from lupi_cvx.features.stage import AffineMap, ClipMap, FeatureMap, identity
from lupi_cvx.validation import (
    Columns,
    as_groups,
    as_labels,
    as_matrix,
    as_more_rows,
    as_weights,
    check_aligned,
    check_choice,
)

STATE_VERSION = 3


def _has_probabilities(model: Model) -> bool:
    if model.link is None or model.classes is None:
        raise AttributeError("predict_proba needs a logistic or softmax loss.")
    return True


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """``x ↦ φ(x)'weights + intercept``, where φ is the part of the features that is not linear.

    It holds only what prediction needs. ``Formulation.model`` makes one on the columns that
    ``build`` saw, and `fit` carries it back to the raw columns.

    Parameters
    ----------
    weights : array of shape (d,) or (d, k)
    intercept : float or array of shape (k,)
    classes : array, optional
        The labels to predict: two for one score a row, where positive means the second, or else
        one for each score, where the largest wins. Without them it predicts its scores.
    link : None, "logistic" or "softmax"
        What turns scores into probabilities, if anything does.
    view : {"X", "Z"}, keyword only
        The view that it reads.
    corrections : dict, keyword only
        For each group, a `Model` on X or on Z whose score is added on that group's rows.

    Attributes
    ----------
    n_features_in_ : int
        The number of raw columns.
    columns : tuple or None
        Their names, if the training rows were a data frame.
    """

    weights: Any
    intercept: Any = 0.0
    classes: Any = None
    link: str | None = None
    _: KW_ONLY
    view: str = "X"
    corrections: dict[Any, Model] = field(default_factory=dict)
    maps: tuple[FeatureMap, ...] = ()
    n_features_in_: int = 0
    columns: Columns = None

    def __post_init__(self) -> None:
        check_choice("link", self.link, (None, "logistic", "softmax"))
        check_choice("view", self.view, ("X", "Z"))
        w, b = np.array(self.weights, float), np.array(self.intercept, float)
        classes = None if self.classes is None else np.asarray(self.classes)
        if w.ndim not in (1, 2) or not w.size or b.size not in (1, w[0].size):
            raise ValueError(
                "weights must have shape (d,) or (d, k), and intercept one entry or k; "
                f"got shapes {w.shape} and {b.shape}."
            )
        if classes is not None and classes.shape != (w.shape[1:] or (2,)):
            raise ValueError(
                f"classes must hold two labels for one score a row, or else one for each score; "
                f"got {classes.size} for weights of shape {w.shape}."
            )
        intercept = b.item() if b.size == 1 else b.ravel()
        width = self.n_features_in_ or len(w)
        vars(self).update(weights=w, intercept=intercept, classes=classes, n_features_in_=width)

    @property
    def _is_linear(self) -> bool:
        return all(isinstance(step, ClipMap) for step in self.maps)

    @property
    def coef(self) -> np.ndarray:
        """The weights on the raw columns, within any limits on them. A kernel model has none."""
        if not self._is_linear:
            raise AttributeError("coef exists only for linear features. Use decision_function.")
        return self.weights

    @property
    def shared(self) -> Model:
        """The model without its corrections, for rows whose group is unknown or new."""
        return replace(self._alone(), corrections={})

    @property
    def reads_Z(self) -> bool:
        """Whether it needs Z to predict."""
        return any(model.view == "Z" for model in (self, *self.corrections.values()))

    def _alone(self) -> Model:
        return Model(**{field.name: getattr(self, field.name) for field in fields(Model)})

    @filters_kept()
    def decision_function(self, X: Any, groups: Any = None, Z: Any = None) -> np.ndarray:
        """Return the scores of raw rows. Positive means the larger of two sorted labels.

        Only a model with corrections needs ``groups``, and ``Z`` only if they read it.
        """
        rows = as_more_rows(self.view, X, self.n_features_in_, self.columns)
        pieces = (rows[batch] for batch in batches_for(self.maps, rows))
        parts: Iterable[Any] = pieces if self.maps else [rows]
        for step in self.maps:
            parts = map(step, parts)
        scores = np.concatenate([part @ self.weights for part in parts]) + self.intercept
        return self._corrected(scores, X, groups, Z) if self.corrections else scores

    def _corrected(self, scores: np.ndarray, X: Any, groups: Any, Z: Any) -> np.ndarray:
        if groups is None:
            raise ValueError("groups is missing. Pass groups=, or use .shared to do without them.")
        labels, first = as_groups(groups), next(iter(self.corrections.values()))
        if first.view == "Z" and Z is None:
            raise ValueError(
                "Z is missing, and the corrections read it. Pass Z=, or fit with view='X'."
            )
        given = X if first.view == "X" else Z
        rows = as_more_rows(first.view, given, first.n_features_in_, first.columns)
        check_aligned({"X": (X, scores), "groups": (groups, labels), first.view: (given, rows)})
        groups, index = np.unique(labels, return_inverse=True)
        for k, group in enumerate(groups.tolist()):
            if group not in self.corrections:
                raise ValueError(
                    f"groups has {group!r}, which the training rows lack. Use .shared for its rows."
                )
            members = index == k
            scores[members] += self.corrections[group].decision_function(rows[members])
        return scores

    def predict(self, X: Any, groups: Any = None, Z: Any = None) -> np.ndarray:
        """Return the labels of raw rows, as they were given in y, or else the scores."""
        scores = self.decision_function(X, groups, Z)
        if self.classes is None:
            return scores
        return self.classes[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)]

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any, groups: Any = None, Z: Any = None) -> np.ndarray:
        """Return the probability of each of ``classes``. It exists where there is a ``link``."""
        scores = self.decision_function(X, groups, Z)
        return np.exp(log_probabilities(scores, each_against_rest=self.link == "logistic"))

    @filters_kept()
    def score(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, Z: Any = None
    ) -> float:
        """Return the accuracy on these rows, or R² if the model predicts numbers."""
        predicted = self.predict(X, groups, Z)
        truth = as_matrix("y", y) if self.classes is None else as_labels("y", y)
        weights = as_weights("sample_weight", sample_weight, len(predicted))
        check_aligned(
            {self.view: (X, predicted), "y": (y, truth), "sample_weight": (sample_weight, weights)}
        )
        if self.classes is None:
            return float(r2_score(truth, predicted, sample_weight=weights))
        if not np.isin(truth, self.classes).any():
            raise ValueError(
                f"y has none of the model's classes, {self.classes.tolist()}. "
                "Pass labels as they were given in training."
            )
        return float(np.average(predicted == truth, weights=weights))

    def after(self, maps: Sequence[FeatureMap | None], width: int, columns: Columns) -> Model:
        """Return the model that reads the input of ``maps``, where this one reads their output."""
        left = [step for step in (*maps, *self.maps) if step is not None and step is not identity]
        w, b = self.weights, self.intercept
        while left and isinstance(last := left[-1], AffineMap):
            w, b = last.pull_back(w, b)
            left.pop()
        if left and isinstance(kernel := left[-1], KernelMap):
            left[-1], w = kernel.expansion(w)
        folded = {"weights": w, "intercept": b, "maps": tuple(left)}
        return replace(self._alone(), **folded, n_features_in_=width, columns=columns)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one portable ``.npz`` file, with no pickle. `load` opens it.

        An existing file is replaced whole, or else left as it was.

        Parameters
        ----------
        path : str or path-like
            Used exactly as given; no suffix is added.

        Raises
        ------
        ValueError
            If the model has a kernel function of your own, which a file cannot hold.
        """
        files.write(path, lambda: model_file.encode(plain(self)), model_file.decode)

    def __getstate__(self) -> dict[str, Any]:
        return {"version": STATE_VERSION, "model": plain(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "version" in state:
            check_version(state["version"], STATE_VERSION)
            vars(self).update(vars(restored(state["model"])))
        else:  # 0.1.0 pickled the attributes as they were, three of them under private names
            state = {name.removeprefix("_"): value for name, value in state.items()}
            vars(self).update({"link": None, "corrections": {}} | state)

    def __repr__(self) -> str:
        kind = "linear" if self._is_linear else "kernel"
        return f"<{kind} model on {self.n_features_in_} columns of {self.view}>"


GroupedModel = Model  # the name in pickles from 0.1.0
PLAIN = ("weights", "intercept", "classes", "link", "view", "n_features_in_", "columns")


def plain(model: Model) -> dict[str, Any]:
    """Return the model as dicts, lists and arrays."""
    return {
        **{name: getattr(model, name) for name in PLAIN},
        "maps": [plain_map(step) for step in model.maps],
        "corrections": {group: plain(other) for group, other in model.corrections.items()},
    }


def restored(state: dict[str, Any]) -> Model:
    """The inverse of `plain`."""
    return Model(
        **{name: state[name] for name in PLAIN},
        maps=tuple(map(restored_map, state["maps"])),
        corrections={group: restored(other) for group, other in state["corrections"].items()},
    )


def log_probabilities(scores: np.ndarray, each_against_rest: bool) -> np.ndarray:
    """From one log-odds a row, from a logit for each class, or from each class's own log-odds."""
    if scores.ndim == 1:
        return log_expit(np.column_stack([-scores, scores]))
    return log_softmax(log_expit(scores) if each_against_rest else scores, axis=1)
