"""Small results of every kind, and a way to rewrite a file as a forger would."""

import hashlib
import io
import json
import zipfile
from pathlib import Path

import cvxpy as cp
import numpy as np

VERSION_1 = Path(__file__).parent / "version1"
VERSION_3 = Path(__file__).parent / "version3"


def losses():
    """Every cost, on a dense panel, with an equality, bounds and a ball."""
    X = np.sin(np.arange(1.0, 601.0) ** 2).reshape(50, 12)
    w, b = cp.Variable(12, name="w"), cp.Variable(name="b")
    f = X @ w + b
    cost = (
        cp.sum_squares(f - 1).set_label("squares")
        + 2 * cp.sum(cp.huber(f[:5] + 2, 0.5))
        + cp.sum(cp.logistic(f[5:10]))
        + cp.sum(cp.pos(1 - f[10:15]))
        + cp.sum_squares(cp.pos(f[15:20]))
        + 0.3 * cp.norm1(w)
        + cp.log_sum_exp(w[:3])
        + 0.1 * b
    )
    limits = [cp.sum(w) == 0.2, (cp.sum_squares(w) <= 0.02).set_label("ball"), w[:4] >= -0.01]
    return cp.Problem(cp.Minimize(cost), limits)


def cones():
    """Every cone, maximised. Its optimum is √2 + log 2 + 4^0.75 + 3."""
    x, y, z = cp.Variable(2, name="x"), cp.Variable(name="y"), cp.Variable(name="z")
    S = cp.Variable((2, 2), name="S", PSD=True)
    gain = cp.sum(x) + y + z + cp.trace(np.array([[2.0, 1.0], [1.0, 2.0]]) @ S)
    limits = [
        cp.SOC(cp.Constant(1.0), x).set_label("disc"),
        cp.ExpCone(y, cp.Constant(1.0), cp.Constant(2.0)),
        cp.PowCone3D(cp.Constant(1.0), cp.Constant(4.0), z, 0.25),
        (cp.trace(S) == 1).set_label("trace"),
    ]
    return cp.Problem(cp.Maximize(gain), limits)


def infeasible():
    x = cp.Variable(2, name="x")
    return cp.Problem(cp.Minimize(cp.sum(x)), [(x >= 1).set_label("floor"), cp.sum(x) <= 1])


def unbounded():
    x = cp.Variable(3, name="x")
    return cp.Problem(cp.Minimize(cp.log_sum_exp(x[:2]) + cp.square(x[2] - 1)), [x[0] <= 1])


PROBLEMS = {f.__name__: f for f in (losses, cones, infeasible, unbounded)}


def steep():
    """Every separable cost of version 3."""
    x = cp.Variable(3, name="x")
    costs = [cp.exp(x), -cp.log(x), -cp.entr(x), cp.kl_div(x, 2), cp.rel_entr(x, x[::-1])]
    costs += [x**3, -cp.sqrt(x), cp.inv_pos(x), cp.abs(x - 1) ** 1.5]
    return cp.Problem(cp.Minimize(sum(map(cp.sum, costs))), [np.array([1, 2, 3]) @ x <= 2])


def norms():
    """Every norm and function of a matrix of version 3."""
    S, C = cp.Variable((2, 2), name="S", symmetric=True), np.array([[2.0, 1.0], [0.5, 3.0]])
    cost = cp.norm(S[0] + 1, 3) + cp.normNuc(S + C) + cp.sigma_max(S - C) - cp.log_det(S)
    return cp.Problem(cp.Minimize(cost))


def outside():
    x = cp.Variable(2, name="x")
    return cp.Problem(cp.Maximize(cp.sum(cp.log(x))), [cp.sum(x) <= -1])


LATER_PROBLEMS = {f.__name__: f for f in (steep, norms, outside)}


def unpack(path):
    """The members of a file, with the header parsed."""
    with np.load(path, allow_pickle=False) as file:
        members = dict(file)
    return members | {"header": json.loads(members["header"].tobytes())}


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def sealed(content):
    return content[:-64] + hashlib.sha256(content[:-64]).hexdigest().encode()


def pack(members, compression=zipfile.ZIP_STORED):
    """A file with a true checksum. A member given as bytes is written as it is."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as archive:
        for name, member in members.items():
            if isinstance(member, dict | list):
                member = np.frombuffer(json.dumps(member).encode(), np.uint8)
            content = member if isinstance(member, bytes) else npy(member)
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), content, compression)
        archive.comment = bytes(64)
    return sealed(stream.getvalue())
