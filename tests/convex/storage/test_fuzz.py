"""Seeded damage to the version 1 files. FUZZ_FILES=5000 makes a longer run."""

import os
from collections import Counter

import numpy as np
import pytest

import lupi_cvx as lc
from lupi_cvx.cli import main
from lupi_cvx.convex.storage import CertificateFileError, catalogue
from tests.convex.storage.cases import PROBLEMS, VERSION_1, pack, sealed, unpack

FLOATS = [0.0, -1.0, 1.0, 0.5, 5e-324, 1e-200, 1e17, 1e200, -1.7e308, np.inf, -np.inf, np.nan]
INTEGERS = [-(2**31), -2, -1, 0, 1, 2, 3, 6, 50, 2**31 - 1]
JSON = [
    *INTEGERS,
    *catalogue.ATOMS,
    *["optimal", "infeasible", "unbounded", "uncertified", "maximize", "\x1b[2J\n"],
    *[None, True, 1.5, 10**30, [], [0], [-1], [0, 10**18], [1] * 70, [[]], {}],
]
HINTS = ["point", "multipliers", "claimed", "direction"]  # these leave the problem as it is


def pick(rng, options):
    return options[rng.integers(len(options))]


def damaged_bytes(rng, content):
    at, noise = rng.integers(len(content)), rng.bytes(rng.integers(1, 9))
    if rng.random() < 0.3:  # aim at the zip directory
        at = len(content) - rng.integers(65, 800)
    head, tail = content[:at], content[at:]
    return pick(
        rng, [head, head + noise + tail, head + tail[8:], head + noise + tail[len(noise) :]]
    )


def damaged_numbers(rng, array):
    array = array.copy()
    flat, is_float = array.reshape(-1), array.dtype.kind == "f"
    where = rng.random(flat.size) < pick(rng, [2 / (flat.size + 1), 0.3, 1])
    if is_float and rng.random() < 0.5:
        with np.errstate(all="ignore"):
            flat[where] *= 1 + pick(rng, [1e-15, 1e-9, 1e-3, 1, 1e30]) * rng.normal(
                size=where.sum()
            )
    else:
        flat[where] = pick(rng, FLOATS if is_float else INTEGERS)
    return array


def damaged_json(rng, node):
    if not isinstance(node, dict | list) or not node or rng.random() < 0.05:
        return pick(rng, JSON)
    node = node.copy()
    key = (
        pick(rng, list(node) + ["blocks"] * 6 * ("blocks" in node)) if type(node) is dict else None
    )
    key = rng.integers(len(node)) if key is None else key
    if rng.random() < 0.1:
        del node[key]
    else:
        node[key] = damaged_json(rng, node[key])
    return node


def damaged(rng, file):
    """The kind of damage, and the damaged file."""
    kind = pick(rng, ["bytes", "sealed bytes", "header", "shape", "numbers", "hints"])
    if kind.endswith("bytes"):
        content = damaged_bytes(rng, file.read_bytes())
        return kind, sealed(content) if kind == "sealed bytes" else content
    members = unpack(file)
    names = [name for name in (HINTS if kind == "hints" else members) if name in members]
    for _ in range(rng.integers(1, 3)):
        name = pick(rng, [name for name in names if name != "header"])
        x = members[name]
        if kind == "header":
            members["header"] = damaged_json(rng, members["header"])
        elif kind == "shape":
            flat = x.ravel()
            shapes = [x[None], x.T, flat[1:], flat[:0], flat[::-1], np.r_[flat, flat], x != 0]
            members[name] = pick(rng, [*shapes, x.astype(x.dtype.newbyteorder())])
        else:
            members[name] = damaged_numbers(rng, x)
    return kind, pack(members if isinstance(members["header"], dict) else members | {"header": []})


@pytest.mark.filterwarnings("error")
def test_a_damaged_file_is_refused_or_else_tells_the_truth(tmp_path, capfd):
    path, outcomes = tmp_path / "damaged.npz", Counter()
    optima = {name: build().solve("CLARABEL") for name, build in PROBLEMS.items()}
    for seed in range(int(os.environ.get("FUZZ_FILES", 300))):
        rng = np.random.default_rng(seed)
        name = pick(rng, list(PROBLEMS))
        file = VERSION_1 / f"{name}.npz"
        kind, content = damaged(rng, file)
        path.write_bytes(content)
        code = main(["check", str(path), *pick(rng, [[], ["--json"]])])
        out, err = capfd.readouterr()
        assert err.count("\n") == (code == 2) and (out + err).replace("\n", "").isprintable(), seed
        outcomes[code] += 1
        if code == 2:
            with pytest.raises(CertificateFileError):
                lc.load(path)
            continue
        assert kind != "bytes" or content == file.read_bytes(), seed
        if kind in ("hints", "sealed bytes"):
            result, optimum = lc.load(path), optima[name]
            slack = 1e-7 * abs(optimum) if np.isfinite(optimum) else 0
            assert result.certificate.lower - slack <= optimum, seed
            assert result.certificate.upper + slack >= optimum, seed
            assert code == 1 or result.value == pytest.approx(optimum, rel=2e-6), seed
    with capfd.disabled():
        print(f" held {outcomes[0]}, did not hold {outcomes[1]}, refused {outcomes[2]} ", end="")
    assert min(outcomes[code] for code in range(3)) > 10
