"""Convex functions that know their value, their conjugate and their CVXPY spelling."""

from .ball import Ball
from .base import Atom, Constraint, Rowwise
from .cones import Cone, SecondOrderCone, SemidefiniteCone
from .divergence import RelativeEntropy
from .entropic import Entropic, Logistic, LogSumExp
from .nonsymmetric import ExponentialCone, PowerCone
from .norms import Norm
from .piecewise import (
    Absolute,
    Hinge,
    Huber,
    Linear,
    LinearConstraint,
    Nonpositive,
    Piecewise,
    Quadratic,
    SmoothLoss,
    SquaredHinge,
    Zero,
)
from .powers import AbsolutePower, Power
from .separable import Exponential, NegativeEntropy, NegativeLog, Separable, Steep
from .spectral import MatrixNorm, NegativeLogDet, NuclearNorm, SpectralNorm

__all__ = [
    "Absolute",
    "AbsolutePower",
    "Atom",
    "Ball",
    "Cone",
    "Constraint",
    "Entropic",
    "Exponential",
    "ExponentialCone",
    "Hinge",
    "Huber",
    "Linear",
    "LinearConstraint",
    "LogSumExp",
    "Logistic",
    "MatrixNorm",
    "NegativeEntropy",
    "NegativeLog",
    "NegativeLogDet",
    "Nonpositive",
    "Norm",
    "NuclearNorm",
    "Piecewise",
    "Power",
    "PowerCone",
    "Quadratic",
    "RelativeEntropy",
    "Rowwise",
    "SecondOrderCone",
    "SemidefiniteCone",
    "Separable",
    "SmoothLoss",
    "SpectralNorm",
    "SquaredHinge",
    "Steep",
    "Zero",
]
