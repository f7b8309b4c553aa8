"""Solve random problems with planted optima, and count the certified and the missed.

Run as ``python -m problems.benchmarks.planted [COUNT [FIRST SEED]]``.
"""

import sys

from joblib import Parallel, delayed

import lupi_cvx as lc
from problems.suites.planted import TWISTS, is_well_posed, planted, twist_of


def trial(seed):
    problem, optimum, rounding = planted(seed)
    result = lc.solve(problem)
    holds = result.certificate.lower - rounding <= optimum <= result.certificate.upper + rounding
    return seed, is_well_posed(seed), result.status != "uncertified", not holds


def main(count=5000, first=0):
    trials = Parallel(-1)(delayed(trial)(seed) for seed in range(first, first + count))
    print(
        f"{'twist':<20}{'well-posed':>12}{'decided':>9}{'ill-posed':>11}{'decided':>9}{'missed':>8}"
    )
    for twist in ("none", *TWISTS, "all"):
        rows = [row for row in trials if twist in (twist_of(row[0]), "all")]
        well, ill = ([decided for _, w, decided, _ in rows if w == kind] for kind in (True, False))
        missed = sum(row[3] for row in rows)
        print(f"{twist:<20}{len(well):>12}{sum(well):>9}{len(ill):>11}{sum(ill):>9}{missed:>8}")
    print("missed:", [seed for seed, *_, missed in trials if missed])
    print("well-posed but uncertified:", [seed for seed, w, done, _ in trials if w and not done])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
