"""The numbers on which a status rests. ``docs/checker.md`` derives each one."""

from ..arrays import EPS

# The promise
ULPS = 4  # units in the last place by which a linear cost or right-hand side may differ
NEAR = 256 * EPS  # the share of its own row's size by which a point may miss a constraint
LEVEL = 64 * EPS  # the share of the terms' size that makes the default atol
REACH = 1024  # how far past the size that the data call for an answer can raise that atol

# Chance
PROBES = 8  # random right-hand sides that bound a least singular value
OVERLAP = 1 / 32  # the least that one of them has in common with any given direction
PRIMES = 3  # random primes modulo which an exact dependence must hold
