"""Bounds on the optimum from any point and any multipliers. Nothing here runs a solver."""
