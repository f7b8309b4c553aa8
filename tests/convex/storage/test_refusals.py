import json
import os
import re
import subprocess
import sys
import zipfile
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest

import lupi_cvx as lc
from lupi_cvx.cli import main
from tests.convex.storage.cases import PROBLEMS, VERSION_1, npy, pack, unpack

LOSSES = VERSION_1 / "losses.npz"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.npz"


@pytest.fixture
def refused(path, capsys):
    def check(content, message):
        if content is not None:
            path.write_bytes(content)
        assert main(["check", str(path)]) == 2
        out, err = capsys.readouterr()
        assert not out and message in err and "run.npz" in err and err[:-1].isprintable()

    return check


def changed(name="losses", **changes):
    members = unpack(VERSION_1 / f"{name}.npz")
    return pack(members | {key: change(members.get(key)) for key, change in changes.items()})


def test_no_byte_can_change_and_none_can_be_cut(path):
    content = (VERSION_1 / "infeasible.npz").read_bytes()
    for at in range(0, len(content), 3):
        for bad in content[:at], content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]:
            path.write_bytes(bad)
            with pytest.raises(ValueError, match="cannot load"):
                lc.load(path)


def test_things_that_are_not_certificates(refused, path):
    refused(None, "No such file")
    refused(b"", "not a .npz")
    refused(LOSSES.read_bytes()[:-200], "truncated")
    refused(LOSSES.read_bytes() + b"more", "altered")
    np.savez(path, x=np.ones(3))
    refused(None, "not a certificate")
    path.unlink()
    os.mkfifo(path)
    refused(None, "not a regular file")


def test_a_newer_version_is_named_whatever_else_has_changed(refused, path):
    np.savez_compressed(path, version=5, unheard_of=np.ones(3))
    refused(None, "version 5, which is newer")


def test_sizes_are_refused_before_they_are_allocated(refused, path):
    members = unpack(LOSSES)
    refused(pack(members | {"point": np.zeros(10**7)}, zipfile.ZIP_DEFLATED), "compressed")
    lie = npy(np.zeros(1)).replace(b"(1,), }" + b" " * 12, b"(1000000000000,), }")
    refused(pack(members | {"point": lie}), "not the size that it declares")
    refused(pack(members | {"point": np.array([print], dtype=object)}), "not a plain array")
    refused(pack(members | {"header": np.full(10**5, ord("["), np.uint8)}), "not valid JSON")
    os.truncate(path, 2**32 + 1)
    refused(None, "too large")


def bare(atom, units, dim, n=1, **more):
    """One block on a zero map."""
    members, m = unpack(LOSSES), units * dim
    block = {"atom": atom, "units": units, "dim": dim, "owner": 0, "name": None, "shape": None}
    none = np.zeros(0, "<i4")
    return {name: members[name] for name in ("version", "tol", "claimed")} | {
        "header": members["header"] | {"blocks": [block], "panels": [], "variables": []},
        "point": np.zeros(n),
        "multipliers": np.zeros(m),
        "offset": np.zeros(m),
        "parameters": np.zeros(0),
        "layouts": none,
        "positions": none,
        "sparse_data": np.zeros(0),
        "sparse_indices": none,
        "sparse_indptr": np.zeros(m + 1, "<i4"),
        **more,
    }


def test_small_files_whose_check_would_explode(refused):
    refused(pack(bare("semidefinite_cone", 1, 300 * 301 // 2)), "too large")
    refused(pack(bare("log_sum_exp", 1, 50_000, parameters=np.ones(1))), "impossible sizes")


@pytest.mark.parametrize("k", [7000, 30_000])
def test_a_huge_panel_of_rank_one(k, refused):
    outer = bare("zero", k, 1, k, matrix0=np.ones((1, k)), panel0_data=np.ones(k))
    outer["header"]["panels"] = [0]
    outer["panel0_columns"], outer["panel0_indices"] = np.arange(k, dtype="<i4"), np.zeros(k, "<i4")
    outer["panel0_indptr"] = np.arange(k + 1, dtype="<i4")
    refused(pack(outer), "too large")


@pytest.mark.parametrize(
    ("atom", "dim", "parameters"),
    [
        *((a, 1, [-1]) for a in ("quadratic", "hinge", "squared_hinge", "absolute", "logistic")),
        ("quadratic", 1, [0]),
        ("huber", 1, [1, -1]),
        ("log_sum_exp", 2, [-1]),
        ("ball", 2, [-1, 1]),
        ("power_cone", 3, [1.5]),
    ],
)
def test_parameters_that_are_not_convex(atom, dim, parameters, refused):
    refused(pack(bare(atom, 1, dim, parameters=np.array(parameters, float))), f"({atom}) is not")


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("sparse_indices", lambda x: x + 10**6, "out of range"),
        ("panel0_indices", lambda x: x - 1, "out of range"),
        ("sparse_indices", np.zeros_like, "does not rise"),
        ("sparse_indptr", lambda x: x[::-1], "does not rise"),
        ("panel0_columns", np.zeros_like, "column twice"),
        ("positions", lambda x: x + 1, "out of range"),
        ("layouts", lambda x: x + 1, "bad layout"),
        ("matrix0", lambda x: x * np.inf, "infinity"),
        ("point", lambda x: x * np.nan, "NaN"),
        ("offset", lambda x: x[1:], "shape"),
        ("offset", lambda x: x.astype("<i4"), "type"),
        ("tol", lambda x: np.array(2.0), "tol"),
        ("extra", lambda x: np.ones(1), "not expected"),
        ("header", lambda h: h | {"variables": [{"name": "w", "shape": [10**9]}]}, "shorter"),
        ("header", lambda h: h | {"blocks": [h["blocks"][0] | {"atom": "\x1b[2J"}]}, "unknown"),
    ],
)
def test_invalid_members(member, change, message, refused):
    refused(changed(**{member: change}), message)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("losses", {"point": lambda x: x + 0.01 * (np.arange(len(x)) == len(x) - 1)}),
        ("losses", {"point": lambda x: 2 * x}),
        ("losses", {"multipliers": np.zeros_like}),
        ("losses", {"offset": lambda x: x + 0.1}),
        ("losses", {"claimed": lambda x: np.array([1.0, 1.0, 0.0, 1.0])}),
        ("losses", {"claimed": lambda x: np.array([0.0, 0.0, 1e9, 0.0])}),
        ("losses", {"header": lambda h: h | {"status": "infeasible"}}),
        ("infeasible", {"offset": np.zeros_like}),
        ("unbounded", {"direction": np.negative}),
        ("unbounded", {"point": lambda x: x + 10}),
    ],
)
def test_a_false_claim_with_a_true_checksum(name, changes, path, capsys):
    path.write_bytes(changed(name, **changes))
    assert lc.load(path).status == "uncertified"
    assert main(["check", str(path)]) == main(["check", str(path), "--exact"]) == 1
    assert re.search("the file says|no ray checks", capsys.readouterr().out)


def test_huge_multipliers_do_not_pass_a_poor_point_as_zero(path):
    x = cp.Variable(2, name="x")
    lc.solve(cp.Problem(cp.Minimize(x[0]), [x[0] >= 1, x[1] <= 1, x[1] >= 1])).save(path)
    members = unpack(path)
    members["multipliers"][-2:] = 2.0**70
    path.write_bytes(
        pack(members | {"point": [5, 1] * np.ones(2), "claimed": np.r_[0, 5, 1e30, 5]})
    )
    assert lc.load(path).status == "uncertified"


def test_the_stored_value_is_not_believed(path):
    path.write_bytes(changed(claimed=lambda x: np.r_[x[:3], 0.0]))
    assert lc.load(path).value == pytest.approx(lc.load(LOSSES).value, rel=1e-12)


def test_text_from_a_file_cannot_drive_the_terminal(path, capsys):
    evil = "\x1b[2J\r\nholds    yes\x9b\u202e"
    for name in "losses", "infeasible":
        members = unpack(VERSION_1 / f"{name}.npz")
        members["claimed"][0] = -np.inf
        members["header"] |= {"reason": evil, "solver": evil}
        for block in members["header"]["blocks"]:
            block |= {"owner": evil, "name": evil}
        path.write_bytes(pack(members))
        main(["check", str(path), "--exact"])
        lines = capsys.readouterr().out.split("\n")
        assert all(map(str.isprintable, lines)) and sum(s.startswith("holds") for s in lines) == 1


@pytest.mark.parametrize("name", PROBLEMS)
def test_check_passes_a_true_certificate(name, capsys):
    file = VERSION_1 / f"{name}.npz"
    assert main(["check", str(file), "--json"]) == 0
    record = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert record["holds"] and record["status"] == lc.load(file).status and record["tol"] == 1e-6


def test_tol(path, capsys):
    lc.load(LOSSES).at({"b": lc.load(LOSSES).values["b"] + 0.01}).save(path)
    assert main(["check", str(path)]) == 1 and "tol 1e-06" in capsys.readouterr().out
    assert main(["check", str(path), "--tol", "0.01"]) == 0
    assert main(["check", str(LOSSES), "--tol", "1e-18"]) == 1
    assert main(["check", str(LOSSES), "--tol", "nan"]) == 2


def test_exact(path, capsys):
    x = cp.Variable(name="x")
    lc.solve(cp.Problem(cp.Maximize(x), [3 * x <= 1])).save(path)
    assert main(["check", str(path), "--exact", "--json"]) == 0
    proof = json.loads(capsys.readouterr().out)["proof"]
    assert Fraction(proof["lower"]) <= Fraction(1, 3) <= Fraction(proof["upper"])
    lc.solve(cp.Problem(cp.Minimize(cp.square(3 * x - 1)))).save(path)
    for file in path, *VERSION_1.glob("*.npz"):
        assert main(["check", str(file), "--exact"]) == 0


def test_the_process_exits_with_one_line(path):
    path.write_bytes(LOSSES.read_bytes()[:500])
    command = "import sys; from lupi_cvx.cli import main; sys.exit(main())"
    done = subprocess.run(
        [sys.executable, "-c", command, "check", path, "--json"], capture_output=True, text=True
    )
    assert done.returncode == 2 and done.stderr.count("\n") == 1
    assert "truncated" in json.loads(done.stdout)["error"]
