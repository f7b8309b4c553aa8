"""Time us beside the peers, each the best of a few runs.

Run as ``python -m problems.benchmarks.speed [WORD] [--ours]``; it needs the extra ``benchmarks``.
"""

import argparse
import time

from threadpoolctl import threadpool_limits

from problems.benchmarks.peers import races


def timed(run, budget=2.0, most=15):
    """The least time of as many runs as fit in ``budget`` seconds, and the last value."""
    times = []
    while len(times) < most and sum(times) < budget:
        start = time.perf_counter()
        value = run()
        times.append(time.perf_counter() - start)
    return min(times), value


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word", nargs="?", default="", help="run only the work that mentions it")
    parser.add_argument("--ours", action="store_true", help="skip the peers")
    parser.add_argument("--threads", type=int, default=1, help="BLAS threads; 0 for the default")
    options = parser.parse_args()
    print(
        f"{'work':<40}{'ours, s':>9}{'gap':>9}  {'peer':<30}{'peer, s':>9}{'ratio':>8}{'target':>8}"
    )
    with threadpool_limits(options.threads or None):
        for race in races():
            if options.word not in race.work:
                continue
            ours, result = timed(race.ours)
            assert result.status == "optimal", result.reason
            line = f"{race.work:<40}{ours:>9.4f}{result.certificate.gap:>9.0e}"
            if not options.ours:
                theirs, value = timed(race.theirs)
                assert abs(value / result.value - 1) < 1e-4, "the two solved different problems"
                line += f"  {race.peer:<30}{theirs:>9.4f}{theirs / ours:>8.1f}{race.target:>8}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
