"""Solvers propose a point and multipliers. What they claim about them is never the status."""
