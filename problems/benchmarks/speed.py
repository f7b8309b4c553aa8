"""Time us beside the peers on one thread, each the best of a few runs.

Run as ``python -m problems.benchmarks.speed [PATTERN] [--ours]``; it needs the extra
``benchmarks``.
"""

import argparse
import re
import time
import warnings

from threadpoolctl import threadpool_limits

from problems.benchmarks.peers import table
from problems.benchmarks.samples import Digits, Photos, Random


def timed(run, budget=2.0, most=15):
    """The least processor time of as many runs as fit in ``budget`` seconds, and the last value."""
    times = []
    while len(times) < most and sum(times) < budget:
        start = time.process_time()
        value = run()
        times.append(time.process_time() - start)
    return min(times), value


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run only the work that matches it")
    parser.add_argument("--ours", action="store_true", help="skip the peers")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(
        f"{'work':<40}{'data':<8}{'ours, s':>9}{'gap':>8}  {'peer':<26}{'peer, s':>9}{'ratio':>8}"
    )
    tables = {data.__name__: table(data) for data in (Random, Digits, Photos)}
    for work in filter(re.compile(options.pattern).search, tables["Random"]):
        for data, rows in tables.items():
            peer, race = rows[work][0], rows[work][1]()
            with threadpool_limits(1):
                ours, result = timed(race.ours)
                assert result.status == "optimal", result.reason
                ours /= race.fits()[0]
                line = f"{work:<40}{data:<8}{ours:>9.4f}{result.certificate.gap:>8.0e}"
                if not options.ours:
                    theirs, found = timed(race.theirs)
                    theirs /= race.fits()[1]
                    error = race.value(found) / result.value - 1 if race.value else 0
                    assert abs(error) < 1e-4, "the problems differ"
                    line += f"  {peer:<26}{theirs:>9.4f}{theirs / ours:>8.2f}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
