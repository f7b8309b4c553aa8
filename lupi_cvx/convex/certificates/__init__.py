"""The checker: it alone decides what a point and multipliers show. ``docs/checker.md`` derives it.

It imports no solver and no repair code. It asks ``linalg.projection`` for one linear correction,
and multiplies that back before it believes it. It trusts the exact ``linalg.modular``.
"""
