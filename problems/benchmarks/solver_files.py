"""Time the commands on transportation problems, beside HiGHS reading and solving the same file.

Run as ``python -m problems.benchmarks.solver_files``. Starting Python is not counted.
"""

import io
import tempfile
import time
from contextlib import chdir, redirect_stdout

import highspy
import numpy as np
import scipy.sparse as sp

import lupi_cvx as lc
from lupi_cvx.cli import main as command


def write_transport(k):
    """Ship from k sources to k sinks, whose decimal totals agree."""
    rng, eye, ones, n = np.random.default_rng(k), sp.eye_array(k), np.ones((1, k)), k * k
    A = sp.vstack([sp.kron(eye, ones), sp.kron(ones, eye)], format="csr")
    supply, costs = rng.integers(100, 999, k) / 10, rng.integers(100, 9999, n) / 100
    b, highs = np.r_[supply, rng.permutation(supply)], highspy.Highs()
    highs.silent()
    highs.addCols(n, costs, np.zeros(n), np.full(n, np.inf), 0, [], [], [])
    highs.addRows(2 * k, b, b, A.nnz, A.indptr[:-1], A.indices, A.data)
    highs.writeModel("model.mps")
    highs.writeModel("model.lp")


def by_highs():
    highs = highspy.Highs()
    highs.silent()
    highs.readModel("model.mps")
    highs.run()
    return highs


def run(*words):
    with redirect_stdout(io.StringIO()):
        assert command(words) == 0


TASKS = {
    "HiGHS": by_highs,
    "read MPS": lambda: lc.read_problem("model.mps"),
    "read LP": lambda: lc.read_problem("model.lp"),
    "solve": lambda: run("solve", "model.mps"),
    "verify": lambda: run("verify", "model.mps", "model.sol"),
}


def seconds(task):
    start = time.perf_counter()
    task()
    return time.perf_counter() - start


def main():
    print(f"{'columns':>8}", *(f"{name:>9}" for name in TASKS))
    for k in (10, 100, 500):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            write_transport(k)
            by_highs().writeSolution("model.sol", 0)
            best = (min(seconds(task) for _ in range(2)) for task in TASKS.values())
            print(f"{k * k:>8}", *(f"{x:>9.3f}" for x in best))


if __name__ == "__main__":
    main()
