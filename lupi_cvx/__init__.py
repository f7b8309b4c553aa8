"""Convex learning with a teacher or privileged information, with checked certificates."""
