"""The tables of docs/file-format.md as a checker that uses nothing of the package."""

import numpy as np
import pytest
from numpy.linalg import eigvalsh, norm

from tests.convex.storage.cases import VERSION_1, VERSION_3, unpack


def symmetric(triangle, off_diagonal):
    matrix = np.zeros((int(np.sqrt(2 * len(triangle))),) * 2)
    matrix[np.tril_indices(len(matrix))] = triangle
    return np.diag(matrix.diagonal()) + off_diagonal * (np.tril(matrix, -1) + np.tril(matrix, -1).T)


def huber(t, s, delta):
    return s * np.where(abs(t) <= delta, t * t / 2, delta * (abs(t) - delta / 2))


def power(z, alpha):
    return abs(z[2]) - z[0] ** alpha * z[1] ** (1 - alpha)


def power_cost(t, u, s, p):
    sign, slope = -1 if 0 < p < 1 else 1, u.clip(0) if p > 1 else -u
    conjugate = sign * s * (p - 1) * (slope / s / abs(p)) ** (p / (p - 1))
    return sign * s * t**p, conjugate, [-t, -slope]


# For one unit: f(t), f*(u), and what must not be positive.
ATOMS = {
    "linear": lambda t, u, s: (s * t, 0, [abs(u - s)]),
    "quadratic": lambda t, u, s: (s * t * t / 2, u * u / (2 * s), []),
    "hinge": lambda t, u, s: (s * t.clip(0), 0, [-u, u - s]),
    "squared_hinge": lambda t, u, s: (s * t.clip(0) ** 2 / 2, u * u / (2 * s), [-u]),
    "absolute": lambda t, u, s: (s * abs(t), 0, [abs(u) - s]),
    "huber": lambda t, u, s, d: (huber(t, s, d), u * u / (2 * s), [abs(u) - s * d]),
    "logistic": lambda t, u, s: (
        s * np.log1p(np.exp(t)),
        u * np.log(u / s) + (s - u) * np.log((s - u) / s),
        [-u, u - s],
    ),
    "log_sum_exp": lambda t, u, s: (
        s * np.log(np.exp(t).sum()),
        u @ np.log(u / s),
        [-u, abs(u.sum() - s)],
    ),
    "zero": lambda t, u: (0, 0, [abs(t)]),
    "nonpositive": lambda t, u: (0, 0, [t, -u]),
    "ball": lambda t, u, r, price: (0, r * norm(u), [norm(t) - r]),
    "second_order_cone": lambda t, u: (0, 0, [norm(t[1:]) + t[0], norm(u[1:]) - u[0]]),
    "semidefinite_cone": lambda t, u: (
        0,
        0,
        [-eigvalsh(symmetric(-t, 1)), -eigvalsh(symmetric(u, 0.5))],
    ),
    "exponential_cone": lambda t, u: (
        0,
        0,
        [t[2] - t[1] * np.exp(t[0] / t[1]), -u[0] * np.exp(u[1] / u[0] - 1) - u[2]],
    ),
    "power_cone": lambda t, u, a: (0, 0, [power(-t, a), power(u / [a, 1 - a, 1], a)]),
    "exponential": lambda t, u, s: (s * np.exp(t), u * np.log(u / s) - u, [-u]),
    "negative_log": lambda t, u, s: (-s * np.log(t), -s - s * np.log(-u / s), [-t, u]),
    "negative_entropy": lambda t, u, s: (s * t * np.log(t), s * np.exp(u / s - 1), [-t]),
    "relative_entropy": lambda t, u, s, k: (
        s * t[0] * np.log(t[0] / t[1]) - s * k * (t[0] - t[1]),
        0,
        [-t, u[1] / s - k + np.exp(u[0] / s + k - 1)],
    ),
    "power": power_cost,
    "absolute_power": lambda t, u, s, p: power_cost(abs(t), abs(u), s, p),
}


def the_map(file):
    def dense(prefix, width):
        matrix = np.zeros((len(file["offset"]), width))
        rows = np.repeat(np.arange(len(matrix)), np.diff(file[f"{prefix}_indptr"]))
        matrix[rows, file[f"{prefix}_indices"]] = file[f"{prefix}_data"]
        return matrix

    A = dense("sparse", len(file["point"]))
    for p, j in enumerate(file["header"]["panels"]):
        M = file[f"matrix{j}"]
        A[:, file[f"panel{p}_columns"]] += dense(f"panel{p}", len(M)) @ M
    return A


@pytest.mark.parametrize(
    "path", [VERSION_1 / "losses.npz", VERSION_1 / "cones.npz", VERSION_3 / "steep.npz"]
)
def test_an_independent_checker_finds_the_same_bounds(path):
    file = unpack(path)
    A, a, u = the_map(file), file["offset"], file["multipliers"]
    t, parameters = A @ file["point"] + a, iter(file["parameters"])
    upper, lower, row = 0.0, a @ u, 0
    for block in file["header"]["blocks"]:
        atom = ATOMS[block["atom"]]
        count = atom.__code__.co_argcount - 2
        table = [[next(parameters) for _ in range(block["units"])] for _ in range(count)]
        for unit in range(block["units"]):
            rows, row = slice(row, row + block["dim"]), row + block["dim"]
            value, conjugate, excesses = atom(t[rows], u[rows], *(x[unit] for x in table))
            assert all(np.max(excess) <= 1e-14 for excess in excesses), block
            upper, lower = upper + np.sum(value), lower - np.sum(conjugate)
    assert row == len(a) and abs(A.T @ u).max() < 1e-13
    assert file["claimed"][0] <= lower <= upper + 1e-13 and upper <= file["claimed"][1]


def test_an_independent_checker_accepts_the_farkas_ray():
    file = unpack(VERSION_1 / "infeasible.npz")
    u = file["multipliers"]
    assert (u >= 0).all() and abs(the_map(file).T @ u).max() < 1e-15 < file["offset"] @ u
