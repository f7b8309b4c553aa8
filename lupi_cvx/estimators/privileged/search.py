"""Choosing a teacher, a student and the trust between them, from held-out training rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from lupi_cvx.data import Data
from lupi_cvx.estimators.privileged.learners import Columns, Teacher, expected_targets, normalized
from lupi_cvx.estimators.privileged.ridges import CLEAR, EVIDENCE, Tuned, lead, preferred, tuned
from lupi_cvx.estimators.privileged.rows import folds_of, groups_of, sample
from lupi_cvx.features.scaling import standardizer
from lupi_cvx.features.stage import AffineMap

FEWEST_WITH_Z = 10
# The first is the usual one: SVC's for classes, and for numbers None, which is the linear kernel.
CLASS_WIDTHS, NUMBER_WIDTHS = (1.0, None, 0.1, 0.3, 3.0, 10.0), (None, 0.1, 0.3, 1.0, 3.0, 10.0)
Z_SHARES = (0.5, 0.9, 1.0)
FOCUSES = (2, 8)
SLOPES = np.geomspace(0.25, 16, 25)


class Trial(NamedTuple):
    """A teacher, and how it does on the folds that it has not seen."""

    teacher: Teacher
    scored: np.ndarray  # which of the labelled, then unlabelled, rows have its view
    scores: np.ndarray  # of those rows, without each fold in turn and then with all
    errors: np.ndarray
    slope: float


class Student(NamedTuple):
    """A ridge model on X, in which a teacher's score weighs ``trust`` times as much as a label."""

    trial: Trial | None
    trust: float
    scaler: AffineMap
    tuned: Tuned
    errors: np.ndarray
    slope: float


class Search:
    """Errors on held-out rows, for data whose y is one column of numbers or a ±1 for each class."""

    def __init__(self, data: Data) -> None:
        self.data = data = sample(data)
        self.Y, self.has_classes = data.y, data.y.shape[1] > 1
        self.widths = CLASS_WIDTHS if self.has_classes else NUMBER_WIDTHS
        self.margin = EVIDENCE if self.has_classes else CLEAR  # to leave the usual width
        self.groups = groups_of(data)
        self.folds = folds_of(self.Y, self.groups)
        self.X = np.vstack(data.X_blocks)
        scaler = standardizer(self.X)
        self.columns = Columns(scaler, 1.0 * (scaler.matrix > 0))

    def best(self) -> Student:
        """The student of Z if the evidence is for it, and otherwise the best without Z."""
        if self.Z_lead > EVIDENCE:
            # A student inherits its teacher's bias, which only a large gain makes up for.
            gain = 1 - self.on_both.errors.sum() / self.on_X.errors[self.data.has_Z].sum()
            has_pairs = self.data.Z_unlabelled is not None
            if (student := self._trusted(self.on_both, gain**2, is_usual=has_pairs)).trust:
                return student
        # Class probabilities say more than the scores that they come from. Numbers do not.
        if self.has_classes and self.data.X_unlabelled is not None:
            return self._trusted(self.on_X, 1.0, is_usual=False)
        return self.untaught

    @cached_property
    def can_judge_Z(self) -> bool:
        folds = self.folds[self.data.has_Z]
        return len(folds) >= FEWEST_WITH_Z and bool(np.ptp(folds))

    @cached_property
    def Z_lead(self) -> float:
        """By how many standard errors the best teacher on both views beats the best on X."""
        if not self.can_judge_Z:
            return 0.0
        has_Z = self.data.has_Z
        return lead(self.on_both.errors, self.on_X.errors[has_Z], self.groups[has_Z])

    @cached_property
    def evenly_on_X(self) -> Trial:
        return self._trial("X", self.data, [self.columns])

    @cached_property
    def on_X(self) -> Trial:
        return self._or_focused(self.evenly_on_X, self.data)

    @cached_property
    def on_both(self) -> Trial:
        view = self.data.joint_view()
        scaler = standardizer(np.vstack(view.X_blocks))
        X, Z = map(normalized, np.split(scaler.matrix > 0, [self.X.shape[1]]))
        blends = [Columns(scaler, np.r_[(1 - share) * X, share * Z]) for share in Z_SHARES]
        return self._or_focused(self._trial("XZ", view, blends), view)

    @cached_property
    def untaught(self) -> Student:
        return self._student(None, 0.0, self.widths)

    @cached_property
    def student_columns(self) -> Columns:
        """All alike, unless a regression does better with a focus on the most relevant ones."""
        if self.has_classes:
            return self.columns
        hedged = self._trial("X", self.data, [replace(self.columns, focus=2, hedge=0.5)])
        return min(self.evenly_on_X, hedged, key=_total).teacher.columns

    def _or_focused(self, even: Trial, view: Data) -> Trial:
        """That teacher, or a better one with a focus on the most relevant columns."""
        alike = replace(even.teacher.columns, prior=np.ones(view.X.shape[1]))
        focused = (self._trial(even.teacher.view, view, [replace(alike, focus=f)]) for f in FOCUSES)
        return min(even, *focused, key=_total)

    def _trial(self, name: str, view: Data, choices: list[Columns]) -> Trial:
        """Tune a model, and refit it without each fold, since relevance has seen the labels."""
        has = self.data.has_Z if "Z" in name else np.ones(len(self.Y), bool)
        X, Y, rows, folds = np.asarray(view.X), view.y, np.vstack(view.X_blocks), self.folds[has]

        def tune(columns: Columns) -> tuple[float, Teacher]:
            scaled = np.asarray(columns.scaler(X, Y)(X))
            best = tuned(scaled, Y, np.ones(len(Y)), self.groups[has], self.widths, self.margin)
            return best.errors.sum(), Teacher(name, columns, best.width, best.ridge)

        _, teacher = min(map(tune, choices), key=lambda found: found[0])
        kept = (folds != fold for fold in range(self.folds.max() + 2))
        scores = np.array([teacher.fit(X[part], Y[part])(rows) for part in kept])
        scored = np.r_[has, np.ones(len(rows) - len(Y), bool)]
        return Trial(teacher, scored, scores, *_errors(scores[folds, np.arange(len(Y))], Y))

    def _trusted(self, trial: Trial, trust: float, is_usual: bool) -> Student:
        """The usual student, which has this trust or else no teacher, unless another is better."""
        first = self._student(trial, trust, self.widths)
        taught = [first, *(self._student(trial, k * trust, [first.tuned.width]) for k in (0.1, 10))]
        students = [*taught, self.untaught] if is_usual else [self.untaught, *taught]
        return students[preferred([student.errors for student in students], self.groups, CLEAR)]

    def _student(
        self, trial: Trial | None, trust: float, widths: Sequence[float | None]
    ) -> Student:
        """A row's label and its teacher's score act as one target, their weighted mean."""
        n, count = len(self.Y), self.folds.max() + 2
        m = n if trial is None else len(trial.scored)
        weights, totals = 1.0 * (np.arange(m) < n), np.zeros((count, m, self.Y.shape[1]))
        totals[:, :n] = self.Y
        if trial is not None:
            weights += trust * trial.scored
            for total, scores in zip(totals, trial.scores, strict=True):
                total[trial.scored] += trust * expected_targets(scores, trial.slope)
        *by_fold, targets = totals / weights[:, None]
        scaler = self.student_columns.scaler(self.X[:m], targets)
        rows = np.asarray(scaler(self.X[:m]))
        best = tuned(rows, targets, weights, np.r_[self.groups, n:m], widths, self.margin)
        held_out = np.empty_like(self.Y)
        for fold, unseen in enumerate(by_fold):
            out = np.flatnonzero(self.folds == fold)
            held_out[out] = unseen[out] - best.fits.left_out(unseen, best.ridge, out)
        return Student(trial, trust, scaler, best, *_errors(held_out, self.Y))


def _total(trial: Trial) -> float:
    return float(trial.errors.sum())


def _errors(scores: np.ndarray, Y: np.ndarray) -> tuple[np.ndarray, float]:
    """Each row's squared error: of a number, or of ``softmax(slope·scores)`` at the best slope."""
    if Y.shape[1] == 1:
        return (scores - Y)[:, 0] ** 2, 1.0
    errors = np.sum((softmax(SLOPES[:, None, None] * scores, axis=2) - (Y > 0)) ** 2, axis=2)
    best = errors.sum(axis=1).argmin()
    return errors[best], float(SLOPES[best])
