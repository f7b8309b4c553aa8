"""The numbers that tune the Newton methods. They decide the speed, and never a status."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Choice:
    wide: int = 240  # unknowns with a ridge, from which the active rows are worth finding
    rows_per_unknown: float = 3  # at most, for the same
    free: int = 8  # unknowns that have no ridge and are not local to a few rows
    data_width: float = 6  # mean entries in a row, from which sparse factors may fill in
    largest: int = 2000  # rows and columns of sparse data that is always factored
    filled: float = 500  # nanoseconds for each entry, from which its factors are too dear


@dataclass(frozen=True)
class InteriorPoint:
    accuracy: float = 1e-11  # the relative gap at which an answer is offered
    steps: int = 300
    near: float = 1e-5  # the relative gap below which a step needs every digit
    stiffness: float = 1e3  # of an equation, beside the heaviest other row
    rounds: int = 20  # of a working set
    correctors: int = 4  # the most that lengthen one step
    order: int = 400  # of a dense system, for each of them
    longer: float = 0.2  # what each tries to add to the step


@dataclass(frozen=True)
class Screening:
    entries: int = 200_000  # of the data, from which it repays its own cost
    per_unknown: int = 9  # contending pieces that are few enough, and rows in a sampled Hessian
    tall: float = 3  # how many times that number of maxima there must be
    softness: float = 0.35  # the first μ, as a share of the mean distance to the top
    cooling: float = 3  # the factor by which μ falls
    settled: float = 0.5  # the mean square of a step, in units of μ, after which it falls
    steps: int = 30
    memory: float = 0.2  # the share of a Hessian that stays in the next
    dropped: float = 0.02  # the sum of the shares of the pieces that are left out
    rounds: int = 3
    crowded: float = 0.8  # with more of the lower pieces than this, the whole form is no dearer


@dataclass(frozen=True)
class Smooth:
    accuracy: float = 1e-12  # the relative excess at which an answer is offered
    quadratic: float = 1e-20  # the same for least squares by products, to match a formula
    passable: float = 1e-10  # that at which it is still offered, if the steps then fail
    absorbed: float = 100  # how much larger than that the checked gap may be
    reach: float = 1e12  # how much smaller the excess is made for the sake of that
    cancelled: float = 1e-6  # the least share of its terms that the objective counts as
    vanished: float = 1e-12  # an objective that has fallen to this share may have no minimum
    steps: int = 5000
    budget: int = 25  # interior-point steps that would take as long as it may
    equations: int = 8  # the most that are kept by projection, and the most balls
    stride: float = 10  # the factor by which a ball's multiplier may change in an early step
    memory: int = 10  # pairs of L-BFGS
    slack: float = 0.3  # the share of the slope that a line search may leave
    shortest: float = 1e-6  # share of the step that the Hessian foresaw
    cheap: float = 2.5  # a Hessian that costs so few steps is made at every step
    dear: float = 10  # one that costs so many is put off
    dear_once: float = 60  # the same for one that never changes
    survey: int = 24  # steps after which a sparse form is searched for cheap factors
    patience: int = 12  # steps that any preconditioner gets
    reuse: float = 3  # times its cost, in steps, for which an inexact one is kept
    settled: float = 1e-2  # one made after a step with less relative gain is kept for good
    rows_per_unknown: int = 30  # in a sample of the rows


@dataclass(frozen=True)
class ActiveSet:
    """A stiffness of 1 makes a spring as firm as the ridge that holds its row."""

    accuracy: float = 1e-10  # the relative gap at which an answer is offered
    dearest: float = 5e-9  # the share of the objective that staying inside may cost
    waits: int = 2  # rounds at the greatest stiffness before the margins widen
    steps: int = 90
    product_steps: int = 300  # where there is no other way
    cold: float = 10.0  # the first stiffness
    warm: float = 100.0  # the same from an earlier answer
    stiffest: float = 1e11
    product_stiffest: float = 1e3  # conjugate gradients slow down as springs stiffen
    slackest: float = 10  # how far the anchors slacken
    rough: float = 3e3  # the stiffness up to which single precision may do
    fixed: float = 1e6  # that from which the margins stay as they are
    creep: float = 3.0  # the growth in stiffness while many rows change
    growth: float = 10.0  # while few do
    leap: float = 1e7  # when none does, and the springs are firm
    firm: float = 1e-2  # the stretch at which they are, as a share of the largest constant
    few: float = 0.05  # of the active rows
    progress: float = 0.8  # a step that changes more than this share of the fewest is a setback
    hold: float = 1.0  # the growth after such a step
    setbacks: int = 4  # that are allowed before every step has a line search
    slack: float = 0.01  # the share of the slope that a line search may leave
    loose: float = 0.1  # with products: the gain that is left, beside the move in the multipliers
    forcing: float = 0.03  # the share of the residual that conjugate gradients may leave
    products: int = 500  # in one step
    jacobi: float = 0.01  # the share of the data in their diagonal preconditioner, as in LIBLINEAR


CHOICE, INTERIOR_POINT, SMOOTH, ACTIVE_SET = Choice(), InteriorPoint(), Smooth(), ActiveSet()
SCREENING = Screening()
