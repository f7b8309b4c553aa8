"""Bounds that rounding cannot break.

``checker.py`` alone decides what is proved, with the modules that it imports. The others only
propose points to it, so a fault in them can widen a bound but not break it.
"""

from .proving import Proof, prove, proved

__all__ = ["Proof", "prove", "proved"]
