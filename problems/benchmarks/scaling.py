"""Time and peak memory as the rows grow, each size in a fresh process.

Run as ``python -m problems.benchmarks.scaling``. Memory is the process's peak above what the
imports took, the input arrays included. It needs a Unix system.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import lupi_cvx as lc
from problems.benchmarks.samples import views

FORMULATIONS = {
    "SVM+": (lc.SVMPlus(), True),
    "SVM": (lc.SVM(), False),
    "ridge logistic": (lc.RegularizedERM(1e-4, "logistic"), False),
    "anchored logistic": (lc.AnchoredERM(np.eye(20)[1], 0.1, 1.0, "logistic"), True),
    "co-regularization": (lc.CoRegularization(0.01, 0.1, "logistic"), True),
}


def peak():
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def measure(name, n):
    before = peak()
    (formulation, uses_Z), (X, y, Z) = FORMULATIONS[name], views(n)
    Z = Z if uses_Z else None
    start = time.perf_counter()
    result = lc.fit(formulation, lc.Data(X, y, Z=Z)).result
    seconds, size = time.perf_counter() - start, X.nbytes + y.nbytes + (Z.nbytes if uses_Z else 0)
    assert result.status == "optimal", result.reason
    return f"{name:<20}{n:>10,}{seconds:>9.2f}{(peak() - before) / size:>16.2f}"


def main():
    print(f"{'work':<20}{'rows':>10}{'seconds':>9}{'memory / input':>16}")
    for name in FORMULATIONS:
        for n in (100_000, 300_000, 1_000_000):
            with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
                print(pool.submit(measure, name, n).result(), flush=True)


if __name__ == "__main__":
    main()
