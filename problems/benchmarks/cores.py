"""What a second core gives a large fit when it is free, and costs it when it is busy.

Run as ``python -m problems.benchmarks.cores`` on an idle machine with two cores.
"""

import subprocess
import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

import lupi_cvx as lc
from problems.benchmarks import peers
from problems.benchmarks.samples import views


def seconds(run, threads):
    with threadpool_limits(threads):
        start = time.perf_counter()
        run()
        return time.perf_counter() - start


def gain(run):
    one, two = np.min([[seconds(run, 1), seconds(run, 2)] for _ in range(4)], axis=0)
    return one / two


def main():
    X, y, Z = views(100_000)
    works = {
        "SVM, 100,000×100": peers.fitted(lc.SVM(), X, y, Z).ours,
        "SVM+ with delta, 100,000×120": peers.fitted(lc.SVMPlus(delta=1), X, y, Z).ours,
        "ridge, 100,000×100": peers.ridge(X, y).ours,
        "logistic, 100,000×100": peers.logistic(X, y).ours,
        "RBF SVM+, 2,000": peers.rbf_svm_plus(*views(2000, 30, 64)).ours,
    }
    print(f"{'work':<32}{'free':>7}{'busy':>7}")
    for work, run in works.items():
        free = gain(run)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
            try:
                print(f"{work:<32}{free:>7.2f}{gain(run):>7.2f}", flush=True)
            finally:
                rival.kill()


if __name__ == "__main__":
    main()
