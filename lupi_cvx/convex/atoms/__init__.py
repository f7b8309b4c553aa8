"""Convex functions that know their value, their conjugate and their CVXPY spelling."""

from .ball import Ball
from .base import Atom, Constraint, Rowwise
from .cones import Cone, SecondOrderCone, SemidefiniteCone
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
    SquaredHinge,
    Zero,
)
from .spectral import MatrixNorm, NegativeLogDet, NuclearNorm, SpectralNorm

__all__ = [
    "Absolute",
    "Atom",
    "Ball",
    "Cone",
    "Constraint",
    "Entropic",
    "ExponentialCone",
    "Hinge",
    "Huber",
    "Linear",
    "LinearConstraint",
    "LogSumExp",
    "Logistic",
    "MatrixNorm",
    "NegativeLogDet",
    "Nonpositive",
    "Norm",
    "NuclearNorm",
    "Piecewise",
    "PowerCone",
    "Quadratic",
    "Rowwise",
    "SecondOrderCone",
    "SemidefiniteCone",
    "SpectralNorm",
    "SquaredHinge",
    "Zero",
]
