"""One parameter at many values, with a certified answer at each."""

from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from lupi_cvx.contract import Formulation
from lupi_cvx.convex import Result
from lupi_cvx.convex.solve import Series
from lupi_cvx.convex.threads import one_thread
from lupi_cvx.convex.wording import listed
from lupi_cvx.data import Data
from lupi_cvx.features import Stage
from lupi_cvx.fitting import Fit, FitError, Fitter, FitWarning, cautions
from lupi_cvx.parameters import with_parameter


@dataclass(frozen=True, eq=False, repr=False)
class Path(Sequence[Any]):
    """The `Fit` or `Result` at each value of one parameter, in the order of the values.

    Where a formulation has no model, its `FitError` stands in place of the `Fit`.

    Attributes
    ----------
    name : str
        The parameter.
    values : ndarray
    results : list of Result
        The result at each value, whether or not it gave a model.
    """

    name: str
    values: np.ndarray
    _points: tuple[Any, ...]

    @property
    def results(self) -> list[Result]:
        return [point if isinstance(point, Result) else point.result for point in self]

    def __len__(self) -> int:
        return len(self._points)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return replace(self, values=self.values[index], _points=self._points[index])
        return self._points[index]

    def __repr__(self) -> str:
        rows = [(self.name, "status", "value", "gap")] + [
            (_shown(value), r.status, f"{r.value:.10g}", f"{r.certificate.gap:.1e}")
            for value, r in zip(self.values, self.results, strict=True)
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


@one_thread()
def path(
    problem: Formulation | cp.Problem,
    parameter: str | cp.Parameter,
    values: Iterable[Any],
    data: Data | None = None,
    features: Stage | Sequence[Stage] | None = None,
    solver: str = "auto",
    tol: float = 1e-6,
) -> Path:
    """``λ ↦ argmin f(θ; λ)``: what `fit` or `solve` gives at each value, with less work.

    The features and the teacher are fitted once, and each solve starts from the last. Every point
    has its own certificate, for the problem as it is written at that value.

    Parameters
    ----------
    problem : Formulation or cvxpy.Problem
        It is left as it was.
    parameter : str or cvxpy.Parameter
        A numeric parameter of the formulation, such as "C" or "teacher__gamma"; or a Parameter of
        the problem, or its name.
    values : sequence of numbers, or of arrays
        In any order.
    data, features
        As in `fit`, for a formulation only.
    solver, tol
        As in `fit` and `solve`.

    Returns
    -------
    Path
        A sequence of `Fit` for a formulation, and of `Result` for a problem.

    Raises
    ------
    FitError
        If no value gives a model.

    Warns
    -----
    FitWarning
        As `fit` does, and where a value gives no model.
    """
    numbers = _as_numbers(values)
    if isinstance(problem, Formulation):
        if not isinstance(parameter, str):
            raise ValueError(f"parameter must be a name such as 'C', got {parameter!r}.")
        return _fits(problem, parameter, numbers, Fitter(data, features, solver, tol))  # type: ignore[arg-type]
    if not isinstance(problem, cp.Problem):
        raise ValueError(
            f"problem must be an instance such as SVM(C=1), or a cp.Problem; got {problem!r}."
        )
    if data is not None or features is not None:
        raise ValueError("data and features are for a formulation. A cp.Problem holds its own.")
    return _results(problem, _parameter_of(problem, parameter), numbers, Series(solver, tol))


def _fits(formulation: Formulation, name: str, values: list[Any], fitter: Fitter) -> Path:
    formulations = [with_parameter(formulation, name, value) for value in values]

    def fit_at(k: int) -> Fit | FitError:
        try:
            return fitter.fit(formulations[k])
        except FitError as error:
            return error.with_traceback(None)  # which would hold every matrix of the solve

    fits, where = _traced(name, values, fit_at), defaultdict(list)
    if not any(isinstance(fit, Fit) for fit in fits):
        raise fits[0]
    for value, fit in zip(values, fits, strict=True):
        for message in cautions(formulation, fit) if isinstance(fit, Fit) else [str(fit)]:
            where[message].append(_shown(value))
    for message, shown in where.items():
        warnings.warn(f"At {name} = {listed(shown, ', ')}: {message}", FitWarning, stacklevel=4)
    return fits


def _results(problem: cp.Problem, leaf: cp.Parameter, values: list[Any], series: Series) -> Path:
    def solve_at(k: int) -> Result:
        leaf.value = values[k]
        return series.solve(problem)

    before = leaf.value
    try:
        for value in values:
            try:
                leaf.value = value
            except ValueError as error:
                message = f"values has {_shown(value)}, which {leaf.name()!r} cannot take: {error}"
                raise ValueError(message) from None
        return _traced(leaf.name(), values, solve_at)
    finally:
        leaf.value = before


def _traced(name: str, values: list[Any], at: Callable[[int], Any]) -> Path:
    """Visit each distinct value once, in increasing order, so that each is near the last."""
    array = np.array(values)
    _, first, index = np.unique(array, return_index=True, return_inverse=True, axis=0)
    points = [at(k) for k in first]
    return Path(name, array, tuple(points[k] for k in index.ravel()))


def _parameter_of(problem: cp.Problem, given: Any) -> cp.Parameter:
    leaves = problem.parameters()
    is_name = isinstance(given, str)
    found = [leaf for leaf in leaves if (leaf.name() == given if is_name else leaf is given)]
    if len(found) > 1:
        raise ValueError(f"problem has {len(found)} Parameters named {given!r}. Pass one itself.")
    if not found:
        raise ValueError(
            f"parameter must be a cp.Parameter of the problem, or its name; got {given!r}. "
            f"The problem has {[leaf.name() for leaf in leaves]}."
        )
    return found[0]


def _as_numbers(values: Any) -> list[Any]:
    """Return Python numbers, or arrays of one shape."""
    if hasattr(values, "shape"):  # a data frame would give its column names
        values = np.asarray(values).tolist()
    items = [np.asarray(value) for value in values] if isinstance(values, Iterable) else []
    if not items or isinstance(values, str):
        raise ValueError(f"values must be one or more numbers, as in [0.1, 1]; got {values!r}.")
    for item in items:
        if item.dtype.kind not in "iuf" or np.isnan(item).any() or item.shape != items[0].shape:
            raise ValueError(
                f"values must be numbers, or arrays of one shape, but has {item.tolist()!r}."
            )
    return [item if item.ndim else item.item() for item in items]


def _shown(value: Any) -> str:
    return np.array2string(np.ravel(value), threshold=6) if np.ndim(value) else f"{value:.6g}"
