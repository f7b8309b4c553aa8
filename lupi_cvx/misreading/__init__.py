"""Whether a problem scores rows by ``Xw + b``: it plainly says so, or an experiment shows it."""
