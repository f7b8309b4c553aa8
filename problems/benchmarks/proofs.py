"""Time ``prove`` at 2000×50, or count the hard cases that it proves.

Run as ``python -m problems.benchmarks.proofs``, which fails if a proof takes 2 seconds or is wider
than 1e-6, or as ``python -m problems.benchmarks.proofs hard [SOLVER ...]``.
"""

import sys
import time

import numpy as np

import lupi_cvx as lc
from lupi_cvx.convex.proof import prove
from problems.suites.hard_cases import OPTIMA, hard_cases, problem

ROWS, COLUMNS, SECONDS = 2000, 50, 2.0


def models():
    rng = np.random.default_rng(0)
    X, noise = rng.standard_normal((ROWS, COLUMNS)), 0.7 * rng.standard_normal(ROWS)
    score = X @ rng.standard_normal(COLUMNS) / np.sqrt(COLUMNS)
    y = np.sign(score + noise)
    Z = rng.standard_normal((ROWS, COLUMNS))
    Z[:, 0] = np.maximum(0, 1 - 2 * y * score) + 0.1 * Z[:, 0]
    return {
        "SVM": (lc.SVM(C=1), lc.Data(X, y)),
        "SVM+": (lc.SVMPlus(C=1, gamma=1), lc.Data(X, y, Z)),
        "ridge": (lc.RegularizedERM(gamma=0.01, loss="squared"), lc.Data(X, score + noise)),
        "ball logistic": (lc.ConstrainedERM(radius=1, loss="logistic"), lc.Data(X, y)),
    }


def times():
    print(f"{'model':<15}{'seconds':>8}{'proved gap':>12}{'float gap':>11}")
    passed = True
    for name, (formulation, data) in models().items():
        result = lc.fit(formulation, data).result
        start = time.perf_counter()
        proof = prove(result)
        seconds = time.perf_counter() - start
        print(f"{name:<15}{seconds:>8.2f}{proof.gap:>12.1e}{result.certificate.gap:>11.1e}")
        passed &= seconds < SECONDS and proof.gap <= 1e-6
    return passed


def counts(solvers):
    print(f"{'solver':<10}{'problems':>9}{'certified':>11}{'proved':>8}{'missed':>8}")
    passed = True
    for solver in solvers:
        problems = certified = proved = missed = 0
        for name, case in hard_cases().items():
            if solver == "OSQP" and case["kind"] == "ball_logistic":
                continue  # not a quadratic programme
            for explicit in (False, True):
                result = lc.solve(problem(case, explicit), solver)
                proof, optimum = prove(result), OPTIMA[name]["objective"]
                problems += 1
                certified += result.status == "optimal"
                proved += proof.gap <= 1e-6
                # The reference optima are accurate to 1e-13.
                missed += proof.lower > optimum * (1 + 1e-13) or proof.upper < optimum * (1 - 1e-13)
        print(f"{solver:<10}{problems:>9}{certified:>11}{proved:>8}{missed:>8}", flush=True)
        passed &= not missed
    return passed


if __name__ == "__main__":
    is_hard = sys.argv[1:2] == ["hard"]
    sys.exit(not (counts(sys.argv[2:] or ["CLARABEL", "SCS", "OSQP"]) if is_hard else times()))
