"""Run a command within its time limit, and turn bad input into a report."""

from __future__ import annotations

import math
import multiprocessing
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import Any

from lupi_cvx.convex import clock

from .reports import Report

Command = Callable[[Namespace], Iterator[Report]]


def last_report(command: Command, arguments: Namespace, grace: float) -> Report | None:
    """The last report in time. Solvers stop at the limit, and all else ``grace`` seconds later."""
    last = None
    if arguments.time_limit in (None, math.inf):
        *_, last = _reports(command, arguments)
        return last
    # Only a process can be stopped in the middle of a factorization.
    receiver, sender = multiprocessing.Pipe(duplex=False)
    worker = multiprocessing.Process(target=_send, args=(sender, command, arguments), daemon=True)
    worker.start()
    sender.close()
    try:
        receiver.recv()  # loading the package in the new process does not count
        deadline = time.monotonic() + arguments.time_limit + grace
        while (left := deadline - time.monotonic()) > 0:
            if receiver.poll(min(left, 3600)):
                last = receiver.recv()
    except EOFError:
        worker.join()
        if worker.exitcode and last is None:
            return Report.refusal("the work was stopped from outside, perhaps for want of memory.")
    finally:
        worker.kill()
        receiver.close()
    return last


def _send(sender: Any, command: Command, arguments: Namespace) -> None:
    sender.send(None)
    for report in _reports(command, arguments):
        sender.send(report if arguments.save else report._replace(result=None))


def _reports(command: Command, arguments: Namespace) -> Iterator[Report]:
    try:
        with clock.running(arguments.time_limit, progress=False):
            yield from command(arguments)
    except (ValueError, OSError) as error:
        yield Report.refusal(str(error))
    except MemoryError:
        yield Report.refusal(f"{arguments.file!r} is too large for this machine's memory.")
