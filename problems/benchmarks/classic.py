"""Count the problems of classic solver sets that are decided, and time them beside Clarabel.

Run as ``python -m problems.benchmarks.classic FOLDER ...``, with one folder for each set. The sets
are not shipped; ``problems/suites/classic.py`` gives the layout of their files.
"""

import sys
import time
import warnings
from contextlib import suppress
from pathlib import Path

import cvxpy as cp
import numpy as np

import lupi_cvx as lc
from problems.suites.classic import load

ILL_POSED = ("hinf", "qap")  # SDPLIB's problems with no interior, whose published values vary


def clarabel(problem):
    with warnings.catch_warnings(action="ignore"), suppress(cp.SolverError):
        problem.solve("CLARABEL")


def timed(solve, path):
    """The better of two runs on a fresh problem, unless the first is long; and the result."""
    times = []
    while len(times) < 2 and sum(times) < 1:
        problem, start = load(path)[0], time.perf_counter()
        result = solve(problem)
        times.append(time.perf_counter() - start)
    return min(times), result


def misses(result, path):
    with np.load(path) as file:
        optimum = load(path)[1]
        slack = 1e-9 * abs(optimum) if "accurate" in file else file["precision"]
    slack = slack if np.isfinite(optimum) else 0
    return not result.certificate.lower - slack <= optimum <= result.certificate.upper + slack


def main(folders):
    print(f"{'set':<16}{'problems':>9}{'decided':>9}{'missed':>8}{'median ratio':>14}{'worst':>8}")
    for folder in map(Path, folders):
        paths = [p for p in sorted(folder.glob("*.npz")) if not p.stem.startswith(ILL_POSED)]
        ratios, undecided, missed = [], [], 0
        for path in paths:
            ours, result = timed(lc.solve, path)
            ratios.append(ours / timed(clarabel, path)[0])
            undecided += [path.stem] * (result.status == "uncertified")
            missed += misses(result, path)
        counts = f"{len(paths):>9}{len(paths) - len(undecided):>9}{missed:>8}"
        print(f"{folder.name:<16}{counts}{np.median(ratios):>14.1f}{max(ratios):>8.0f}", *undecided)


if __name__ == "__main__":
    main(sys.argv[1:])
