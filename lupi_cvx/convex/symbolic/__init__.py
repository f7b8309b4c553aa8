"""Matrix expressions in symbols, each of which can be printed and handed to CVXPY."""
