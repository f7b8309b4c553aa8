"""Small files with optima that can be worked out by hand."""

from pathlib import Path

import highspy

# 3x + 2y − z + 5 is largest at (3, 2.5, 1), where it is 18, with prices 2 on CAP and −1 on FLOOR.
MPS = """\
NAME          PLAN
OBJSENSE
    MAX
ROWS
 N  PROFIT
 L  CAP
 G  FLOOR
 E  MIX
 N  SPARE
COLUMNS
    X         PROFIT             3.0   CAP                1.0
    X         MIX                1.0   SPARE              9.0
    Y         PROFIT             2.0   CAP                1.0
    Y         MIX               -0.1
    Z         PROFIT            -1.0   FLOOR              1.0
RHS
    RHS       CAP                5.5   FLOOR              1.0
    RHS       MIX                4.0   PROFIT            -5.0
RANGES
    RNG       MIX               -3.0
BOUNDS
 UP BND       X                  3.0
 FR BND       Z
ENDATA
"""
LP = """\
Maximize
 PROFIT: 3 X + 2 Y - Z + 5
Subject To
 CAP: X + Y <= 5.5
 FLOOR: Z >= 1
 MIX: X - 0.1 Y <= 4
Bounds
 X <= 3
 Z free
End
"""
# x₁ + 4x₂ with x₁x₂ ≥ 1 and x₁ ≥ 4 is least at (4, 1/4), where it is 5.
SDPA = """\
"a hyperbola
2 = mDIM
2 = nBLOCK
(2, -1) = bLOCKsTRUCT
{1.0, 4.0}
0 1 1 2 -1.0
0 2 1 1 4.0
1 1 1 1 1.0
1 2 1 1 1.0
2 1 2 2 1.00
"""
# x² + xy + y² − 3x is least at (2, −1), where it is −3. Y is declared by its square alone.
QPS = """\
NAME
ROWS
 N obj
COLUMNS
 X obj -3
BOUNDS
 FR b Y
QUADOBJ
 X X 2
 X Y 1
 Y Y 2
ENDATA
"""
QLP = "min\n -3 X + [ 2 X^2 + 2 X * Y + 2 Y^2 ] / 2\nst\nbounds\n Y free\nend\n"
MODELS = {
    "a.mps": (MPS, 18),
    "a.lp": (LP, 18),
    "a.dat-s": (SDPA, 5),
    "a.qps": (QPS, -3),
    "q.lp": (QLP, -3),
}
INFEASIBLE = LP.replace("Bounds", " NEED: X + Y >= 6\nBounds")
UNBOUNDED = LP.replace("- Z", "+ Z")


def write(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def solved_by_highs(model, style=0):
    highs = highspy.Highs()
    highs.silent()
    highs.readModel(model)
    highs.run()
    highs.writeSolution("highs.sol", style)
    return highs
