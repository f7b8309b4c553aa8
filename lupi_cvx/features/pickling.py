"""Fitted maps and stages as plain arrays that name no class, so that classes can move."""

from functools import partial
from typing import Any

from scipy import sparse

from lupi_cvx.features.cca import CCA
from lupi_cvx.features.kernels import NAMED, Kernel, KernelMap
from lupi_cvx.features.scaling import Standardize
from lupi_cvx.features.stage import AffineMap, ClipMap, Fitted, JoinedMap, Stage, identity
from lupi_cvx.features.transfer import KnowledgeTransfer

STAGES: dict[str, type[Stage]] = {
    "standardize": Standardize,
    "cca": CCA,
    "kernel": Kernel,
    "transfer": KnowledgeTransfer,
    "fitted": Fitted,
}
MAPS = ("X_map", "Z_map", "X_map_", "Z_map_")


def plain_map(step: Any) -> Any:
    """A dict for any map of ours. A function of the user's own stays as it is."""
    if step is identity:
        return {"kind": "identity"}
    if isinstance(step, AffineMap):
        return {"kind": "affine", "mean": step.mean, "matrix": step.matrix}
    if isinstance(step, ClipMap):
        return {"kind": "clip", "low": step.low, "high": step.high}
    if isinstance(step, JoinedMap):
        return {"kind": "joined", "chains": [list(map(plain_map, chain)) for chain in step.chains]}
    if not isinstance(step, KernelMap):
        return step
    kernel: dict[str, Any] = {"kind": "function", "function": step.function}
    for kind, function in NAMED.items():
        if isinstance(step.function, partial) and step.function.func is function:
            kernel = {"kind": kind, **step.function.keywords}
    rows: Any = step.rows
    if sparse.issparse(rows):
        rows = {name: getattr(rows, name) for name in ("data", "indices", "indptr", "shape")}
    triangle = {} if step.triangle is None else {"triangle": step.triangle}
    return {**kernel, "rows": rows, "projection": step.projection, **triangle}


def restored_map(state: Any) -> Any:
    """The inverse of `plain_map`."""
    if not isinstance(state, dict):
        return state
    kind, rest = state["kind"], {name: value for name, value in state.items() if name != "kind"}
    if kind == "identity":
        return identity
    if kind == "affine":
        return AffineMap(**rest)
    if kind == "clip":
        return ClipMap(**rest)
    if kind == "joined":
        return JoinedMap(tuple(tuple(map(restored_map, chain)) for chain in rest["chains"]))
    rows, projection = rest.pop("rows"), rest.pop("projection")
    triangle = rest.pop("triangle", None)
    if isinstance(rows, dict):
        rows = sparse.csr_array((rows["data"], rows["indices"], rows["indptr"]), rows["shape"])
    function = rest["function"] if kind == "function" else partial(NAMED[kind], **rest)
    return KernelMap("kernel", function, rows, projection, triangle)


def plain_stage(stage: Stage) -> Any:
    """A dict for any stage of ours."""
    for kind, known in STAGES.items():
        if type(stage) is known:
            maps = {name: plain_map(step) for name, step in vars(stage).items() if name in MAPS}
            return {"kind": kind, "attributes": vars(stage) | maps}
    return stage


def restored_stage(state: Any) -> Stage:
    """The inverse of `plain_stage`."""
    if not isinstance(state, dict):
        return state
    stage, attributes = object.__new__(STAGES[state["kind"]]), state["attributes"]
    maps = {name: restored_map(step) for name, step in attributes.items() if name in MAPS}
    stage.__dict__.update(attributes | maps)
    return stage
