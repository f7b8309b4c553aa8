"""Count the hard cases that each solver certifies, and any interval that misses the optimum.

Run as ``python -m problems.benchmarks.certified [SOLVER ...]``.
"""

import sys

import lupi_cvx as lc
from problems.suites.hard_cases import OPTIMA, hard_cases, problem


def main(solvers):
    print(f"{'solver':<10}{'cases':>6}{'certified':>11}{'missed':>8}")
    for solver in solvers:
        cases = certified = missed = 0
        for name, case in hard_cases().items():
            if solver == "OSQP" and case["kind"] == "ball_logistic":
                continue  # not a quadratic programme
            result, optimum = lc.solve(problem(case), solver), OPTIMA[name]["objective"]
            cases += 1
            certified += result.status == "optimal"
            missed += not result.certificate.lower <= optimum <= result.certificate.upper
        print(f"{solver:<10}{cases:>6}{certified:>11}{missed:>8}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["auto", "CLARABEL", "SCS", "OSQP"])
