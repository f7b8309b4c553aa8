"""Turn a solver's nearly feasible answer into candidates for the checker. Nothing here decides."""
