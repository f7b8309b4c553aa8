"""scikit-learn's ``a__b`` parameters, for formulations, teachers and lists of stages.

Formulations are frozen and stages may be shared, so setting a parameter makes a new object.
A fitted teacher is a value with no parameters: changing one could not change its scores.
"""

import copy
import dataclasses
import inspect
from collections import defaultdict
from functools import lru_cache
from numbers import Real
from typing import Any

from sklearn.base import clone

from lupi_cvx.contract import Formulation, is_unfitted
from lupi_cvx.features import Stage


def nested_parameters(own: dict[str, Any]) -> dict[str, Any]:
    """Return ``own`` together with every parameter inside its values."""
    found = dict(own)
    for name, value in own.items():
        inner = nested_parameters(_own_parameters(value))
        found |= {f"{name}__{key}": item for key, item in inner.items()}
    return found


def updated(owner: str, own: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Return ``own`` after ``changes``. A value is replaced before anything inside it is set."""
    new: dict[str, Any] = dict(own)
    inner: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for key, value in changes.items():
        name, _, rest = key.partition("__")
        if name not in own:
            raise ValueError(f"Invalid parameter {name!r} for {owner}. It has {list(own)}.")
        if rest:
            inner[name][rest] = value
        else:
            new[name] = value
    return new | {name: _replaced(new[name], rest) for name, rest in inner.items()}


def with_parameter(formulation: Formulation, name: str, value: Any) -> Formulation:
    """Return a copy with another value for an argument of its constructor, or for an attribute."""
    kind: type = type(formulation)
    own = _own_parameters(formulation)
    if name not in _arguments(kind) and _is_number(inspect.getattr_static(formulation, name, None)):
        changed = copy.copy(formulation)
        vars(changed)[name] = value
        return changed
    if lost := [argument for argument in _arguments(kind) if argument not in own]:
        raise ValueError(
            f"{kind.__name__} does not keep its argument {lost[0]!r}, so it cannot be made again "
            f"with another {name}. Make it a dataclass, or keep each argument under its own name."
        )
    changed = _replaced(formulation, {name: value})
    for key, setting in vars(formulation).items():  # what was set later, unless it is a cache
        if not (key.startswith("_") or hasattr(getattr(kind, key, None), "__get__")):
            vars(changed).setdefault(key, setting)
    return changed


@lru_cache(64)
def _arguments(kind: type) -> tuple[str, ...]:
    return tuple(inspect.signature(kind).parameters)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _own_parameters(value: Any) -> dict[str, Any]:
    if _is_stages(value):
        by_position = {str(position): stage for position, stage in enumerate(value)}
        shared = {name: value[position] for name, position in _owners(value).items()}
        return by_position | {name: getattr(stage, name) for name, stage in shared.items()}
    if not isinstance(value, Formulation | Stage):
        return value.get_params() if is_unfitted(value) else {}
    kind: type = type(value)
    names = _arguments(kind)
    return {name: getattr(value, name) for name in names if hasattr(value, name)}


def _replaced(value: Any, changes: dict[str, Any]) -> Any:
    if _is_stages(value):
        owners = _owners(value)
        changes = {f"{owners[k]}__{k}" if k in owners else k: v for k, v in changes.items()}
        stages = updated("the list of features", _own_parameters(value), changes)
        return type(value)(stages[str(position)] for position in range(len(value)))
    if not isinstance(value, Stage) and is_unfitted(value):
        return clone(value).set_params(**changes)
    own = _own_parameters(value)
    arguments = updated(type(value).__name__, own, changes)
    if all(arguments[name] is old for name, old in own.items()):
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.replace(value, **arguments)
    return type(value)(**arguments)


def _is_stages(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(item, Stage) for item in value)


def _owners(stages: Any) -> dict[str, int]:
    """The position of the stage that has each parameter, where only one has it."""
    names = [(name, k) for k, stage in enumerate(stages) for name in _own_parameters(stage)]
    return {name: k for name, k in names if sum(name == other for other, _ in names) == 1}
