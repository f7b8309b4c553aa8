"""The model file, as ``docs/model-file.md`` describes it: a model's state as named arrays."""

import json
import math
import re
from numbers import Integral
from types import NoneType
from typing import Any

import numpy as np

from lupi_cvx.convex.storage.decoding import parsed_json
from lupi_cvx.convex.storage.errors import CertificateFileError as FileError
from lupi_cvx.convex.storage.errors import require, within
from lupi_cvx.convex.storage.fields import Members, record

VERSION = 3
KERNELS: dict[str, dict[str, tuple[type, ...]]] = {
    "rbf": {"gamma": (float,)},
    "polynomial": {"gamma": (float,), "degree": (int,), "coef0": (float,)},
}
# For each type of label, the JSON types of its values.
LABELS = {"str": str, "bytes": str, "bool": bool, r"u?int(8|16|32|64)": int}
LABELS |= {r"float(16|32|64)": float, r"(datetime|timedelta)64\[[a-zA-Z]{1,2}\]": int}
MOST_CHARACTERS = 1 << 26  # of the labels, each padded to the longest


def encode(model: dict[str, Any]) -> dict[str, np.ndarray]:
    """Everything that the file holds, apart from its seal. A shared array is written once."""
    arrays: dict[int, tuple[str, Any]] = {}
    versions = {1}  # the file gets the lowest that holds the model

    def member(array: Any) -> str | None:
        if array is None:
            return None
        return arrays.setdefault(id(array), (f"array{len(arrays)}", array))[0]

    def step(given: Any) -> dict[str, Any]:
        if isinstance(given, dict) and given["kind"] == "joined":
            versions.add(3)
            return given | {"chains": [list(map(step, chain)) for chain in given["chains"]]}
        if not isinstance(given, dict) or given["kind"] not in ("affine", "clip", *KERNELS):
            raise FileError(
                "its kernel is a function of your own, and a model file holds no code. "
                "Use a named kernel, or pickle the model."
            )
        if "triangle" in given or isinstance(given.get("rows"), dict):
            versions.add(2)
        if given["kind"] == "clip":
            versions.add(3)
        return named(given)

    def named(given: Any) -> Any:
        if isinstance(given, dict):
            return {key: named(value) for key, value in given.items()}
        return member(given) if isinstance(given, np.ndarray) else given

    def described(model: dict[str, Any]) -> dict[str, Any]:
        columns, corrections = model["columns"], model["corrections"].items()
        return {
            "view": model["view"],
            "width": int(model["n_features_in_"]),
            "columns": None if columns is None else _name(tuple(columns)),
            "maps": [step(given) for given in model["maps"]],
            "weights": member(model["weights"]),
            "intercept": member(np.atleast_1d(model["intercept"])),
            "classes": None if model["classes"] is None else _labels(model["classes"]),
            "link": model["link"],
            "corrections": [{"group": _name(r), "model": described(g)} for r, g in corrections],
        }

    header = json.dumps(described(model), default=lambda number: number.item())
    return {
        "version": np.array(max(versions), "<i8"),
        "model": np.frombuffer(header.encode(), np.uint8),
        **{name: np.asarray(array, "<f8") for name, array in arrays.values()},
    }


def _name(name: Any) -> Any:
    if isinstance(name, tuple):
        return [_name(part) for part in name]
    if isinstance(name, str | bool | Integral | None) or (isinstance(name, float) and name == name):
        return name
    raise FileError(
        f"a column or group is named {name!r}, and a model file holds only text and numbers. "
        "Convert the names to strings, and fit again."
    )


def _labels(classes: np.ndarray) -> dict[str, Any]:
    kind = classes.dtype.kind
    name = {"U": "str", "T": "str", "S": "bytes"}.get(kind, classes.dtype.name)
    if not any(re.fullmatch(pattern, name) for pattern in LABELS):
        raise FileError(f"its classes have the type {name}. Convert y to strings, and fit again.")
    values = (classes.astype(np.int64) if kind in "mM" else classes).tolist()
    return {
        "type": name,
        "values": [v.decode("latin-1") for v in values] if kind == "S" else values,
    }


def decode(arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """Validate every field, so that prediction meets no bad shape or number."""
    members = Members(arrays)
    if (version := members.take("version", "<i8")) > VERSION:
        raise FileError(
            f"it has model format version {version}, which is newer than this release's "
            f"{VERSION}. Upgrade lupi-cvx."
        )
    header = parsed_json(members.take("model", "|u1", None))
    named = {name: members.finite(name, *a.shape) for name, a in list(members.unused.items())}
    return _model(header, named, is_correction=False)


def _model(given: Any, arrays: dict[str, np.ndarray], is_correction: bool) -> dict[str, Any]:
    model = record(
        given,
        "the model",
        view=(str,),
        width=(int,),
        columns=(list, NoneType),
        maps=(list,),
        weights=(str,),
        intercept=(str,),
        classes=(dict, NoneType),
        link=(str, NoneType),
        corrections=(list,),
    )
    require(model["view"] in ("X", "Z"), "the view is unknown")
    require(model["link"] in (None, "logistic", "softmax"), "the link is unknown")
    width, columns = model["width"], model["columns"]
    require(columns is None or len(columns) == width, "the columns do not fit the width")
    maps, width = _chain(model["maps"], arrays, width, may_join=True)
    w, b = _array(arrays, model["weights"], width), _array(arrays, model["intercept"], None)
    require(b.shape in ((1,), w.shape[1:]), "the intercept does not fit the weights")
    classes = None if model["classes"] is None else _classes(model["classes"])
    require(classes is None or classes.shape == (w.shape[1:] or (2,)), "the classes do not fit")
    require(not (is_correction and model["corrections"]), "a correction has corrections")
    entries = [
        record(entry, "a correction", group=(str, int, float, bool), model=(dict,))
        for entry in model["corrections"]
    ]
    corrections = {entry["group"]: _model(entry["model"], arrays, True) for entry in entries}
    kinds = {(g["view"], g["n_features_in_"], g["weights"].shape[1:]) for g in corrections.values()}
    require(
        len(corrections) == len(entries)
        and len(kinds) <= 1
        and all(outputs == w.shape[1:] for *_, outputs in kinds)
        and all(g["classes"] is None for g in corrections.values()),
        "the corrections do not fit the model",
    )
    return {
        **{name: model[name] for name in ("view", "link")},
        "n_features_in_": model["width"],
        "columns": None if columns is None else _tuples(columns),
        "maps": maps,
        "weights": w,
        "intercept": b,
        "classes": classes,
        "corrections": corrections,
    }


def _chain(
    given: list[Any], arrays: dict[str, np.ndarray], width: int, may_join: bool
) -> tuple[list[dict[str, Any]], int]:
    """Maps that are applied in turn to ``width`` columns, and the width of their output."""
    maps = []
    for described in given:
        is_joined = may_join and isinstance(described, dict) and described.get("kind") == "joined"
        step, width = (_joined if is_joined else _map)(described, arrays, width)
        maps.append(step)
    return maps, width


def _joined(given: Any, arrays: dict[str, np.ndarray], width: int) -> tuple[dict[str, Any], int]:
    step = record(given, "a map", kind=(str,), chains=(list,))
    is_pair = len(step["chains"]) == 2 and all(type(c) is list and c for c in step["chains"])
    require(is_pair, "a joined map does not hold two lists of maps")
    found = [_chain(chain, arrays, width, may_join=False) for chain in step["chains"]]
    return step | {"chains": [maps for maps, _ in found]}, sum(width for _, width in found)


def _map(given: Any, arrays: dict[str, np.ndarray], width: int) -> tuple[dict[str, Any], int]:
    """A map of ``width`` columns, and the width of its output."""
    kind = given.get("kind") if isinstance(given, dict) else None
    require(kind in ("affine", "clip", *KERNELS), "a map is of an unknown kind")
    if kind == "affine":
        step = record(given, "a map", kind=(str,), mean=(str,), matrix=(str,))
        mean, matrix = (_array(arrays, step[name], width) for name in ("mean", "matrix"))
        require(mean.ndim == 1, "a mean is not a vector")
        return step | {"mean": mean, "matrix": matrix}, matrix.shape[-1]
    if kind == "clip":
        step = record(given, "a map", kind=(str,), low=(str,), high=(str,))
        low, high = (_array(arrays, step[name], width) for name in ("low", "high"))
        require(low.ndim == high.ndim == 1 and (low <= high).all(), "limits are not intervals")
        return step | {"low": low, "high": high}, width
    parameters = KERNELS[str(kind)]
    optional = {"triangle": (str,)} if "triangle" in given else {}
    keys = {"kind": (str,), "rows": (str, dict), "projection": (str, NoneType)}
    step = record(given, "a map", **keys, **parameters, **optional)
    in_range = all(0 <= step[name] < math.inf for name in parameters)
    require(in_range and 1 <= step.get("degree", 1) < 2**31, "a kernel's parameter is out of range")
    rows: Any = step["rows"]
    rows = _array(arrays, rows, None) if isinstance(rows, str) else _sparse(rows, arrays)
    count, *columns = rows["shape"] if isinstance(rows, dict) else rows.shape
    require(columns == [width], "a kernel's rows do not fit its input")
    matrices = {
        name: _array(arrays, step[name], count)
        for name in ("projection", "triangle")
        if step.get(name) is not None
    }
    require(len(matrices) <= 1, "a kernel has both a projection and a triangle")
    if (projection := matrices.get("projection")) is not None:
        require(projection.ndim == 2, "a projection is not a matrix")
        count = projection.shape[1]
    if (L := matrices.get("triangle")) is not None:
        is_factor = L.shape == (count, count) and (L.diagonal() > 0).all()
        require(is_factor and not np.triu(L, 1).any(), "a triangle is not a Cholesky factor")
    return step | {"rows": rows} | matrices, count


def _sparse(given: Any, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """Rows in compressed sparse row form. SciPy trusts the indices, so each is checked."""
    rows = record(given, "sparse rows", data=(str,), indices=(str,), indptr=(str,), shape=(list,))
    shape, names = rows["shape"], [rows[key] for key in ("data", "indices", "indptr")]
    require(
        len(shape) == 2
        and all(type(k) is int and 0 < k < 2**31 for k in shape)
        and all(name in arrays and arrays[name].ndim == 1 for name in names),
        "sparse rows lack a shape or a vector",
    )
    data, indices, indptr = (arrays[name] for name in names)
    require(
        len(indptr) == shape[0] + 1
        and indptr[0] == 0
        and indptr[-1] == len(indices) == len(data)
        and (np.diff(indptr) >= 0).all()
        and ((indices >= 0) & (indices < shape[1])).all()
        and not (np.r_[indptr, indices] % 1).any(),
        "the indices of sparse rows do not fit",
    )
    indices, indptr = indices.astype(np.int32), indptr.astype(np.int32)
    return {"data": data, "indices": indices, "indptr": indptr, "shape": tuple(shape)}


def _array(arrays: dict[str, np.ndarray], name: str, length: int | None) -> np.ndarray:
    require(name in arrays, f"member {name[:40]!r} is missing")
    array = arrays[name]
    fits = array.ndim and array.size and length in (None, len(array))
    require(fits, f"member {name[:40]!r} has shape {array.shape}, which does not fit the rest")
    return array


def _classes(given: Any) -> np.ndarray:
    labels = record(given, "the classes", type=(str,), values=(list,))
    name, values = labels["type"], labels["values"]
    kind = next((kind for pattern, kind in LABELS.items() if re.fullmatch(pattern, name)), None)
    require(values and all(type(v) is kind for v in values), "the classes are not of a known type")
    if kind is str:
        within(len(values) * max(map(len, values)), MOST_CHARACTERS, "characters in its classes")
    try:
        return np.array([v.encode("latin-1") for v in values] if name == "bytes" else values, name)
    except (ValueError, TypeError, OverflowError) as error:
        raise FileError("the classes do not fit their type. Get a fresh copy.") from error


def _tuples(name: Any, depth: int = 0) -> Any:
    require(depth < 8 and not isinstance(name, dict), "a column's name is not text or a number")
    return tuple(_tuples(part, depth + 1) for part in name) if isinstance(name, list) else name
