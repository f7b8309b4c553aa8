"""Tests for answers that are optimal and yet useless, and remedies for having none."""
