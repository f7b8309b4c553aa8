"""Ways to read a point and its multipliers: by row, by term, and as prices."""
