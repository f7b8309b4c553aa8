"""Structured matrices and the one linear system that solving and checking share."""
