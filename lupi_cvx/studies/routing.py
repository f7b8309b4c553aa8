"""What a scikit-learn estimator takes besides X and y, and how that reaches its inner steps."""

from inspect import getfullargspec, unwrap
from typing import Any

from sklearn import config_context
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from lupi_cvx.features import Stage

EXTRAS = ("Z", "unlabelled", "has_Z", "groups")


def is_estimator(value: Any) -> bool:
    """A stage is left out, since what a Pipeline passes as y is its argument Z."""
    is_instance = not isinstance(value, type | Stage)
    return is_instance and hasattr(value, "__sklearn_tags__") and hasattr(value, "fit")


def extras_taken(estimator: Any) -> set[str]:
    """Return which of `EXTRAS` the estimator, one of its steps or its splitter takes."""
    inside = _reached(estimator)
    splitters = [get_routing_for_object(part) for part in inside if hasattr(part, "get_n_splits")]
    return set().union(*map(_named, inside), *(s.consumes("split", EXTRAS) for s in splitters))


def fit_with(estimator: Any, X: Any, y: Any, offered: dict[str, Any]) -> Any:
    """Fit the estimator, with those of the ``offered`` arguments that it takes."""
    extras = {name: offered[name] for name in extras_taken(estimator) & offered.keys()}
    is_routed = not extras.keys() <= _named(estimator)
    with config_context(enable_metadata_routing=is_routed):
        for part in _reached(estimator) if is_routed else ():
            if names := _named(part):
                part.set_fit_request(**dict.fromkeys(names, True))
        estimator.fit(X, y, **extras)
    return estimator


def _reached(part: Any) -> list[Any]:
    """A part and, if its ``fit`` hands keywords on, all that lies inside it."""
    if not (is_estimator(part) and getfullargspec(unwrap(part.fit)).varkw):
        return [part]
    inner = (value for key, value in part.get_params().items() if "__" not in key)
    return [part, *(each for value in inner for each in _reached(value))]


def _named(part: Any) -> set[str]:
    return {name for name in EXTRAS if is_estimator(part) and has_fit_parameter(part, name)}
