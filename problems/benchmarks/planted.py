"""Solve random problems with planted optima, and count the certified and the missed.

Run as ``python -m problems.benchmarks.planted [COUNT]``.
"""

import sys
from collections import Counter

import lupi_cvx as lc
from problems.suites.planted import planted


def main(count):
    statuses, missed = Counter(), []
    for seed in range(count):
        problem, optimum, rounding = planted(seed)
        result = lc.solve(problem)
        statuses[result.status] += 1
        if (
            not result.certificate.lower - rounding
            <= optimum
            <= result.certificate.upper + rounding
        ):
            missed.append(seed)
    print(f"{count} problems: {dict(statuses)}; intervals that miss: {len(missed)} {missed}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5000)
