"""A margin classifier's KKT conditions, one line for each training row."""

import numpy as np

from lupi_cvx.convex import Result, Table


def margin_table(result: Result) -> Table:
    """Tabulate the block labelled "margin": ``y·f(x) ≥ 1 − slack``, or its hinge.

    A row is a support vector if its multiplier matters more than its distance from the margin.
    """
    if "margin" not in result.multipliers:
        raise ValueError(
            "This formulation has nothing labelled 'margin'. "
            f"Use fit.result.kkt(name) with one of {list(result.multipliers)}."
        )
    if "margin_without_Z" in result.multipliers:
        raise ValueError(
            "Rows with and without Z have separate multipliers, so there is no single table. "
            "Use fit.result.kkt('margin') and fit.result.kkt('margin_without_Z')."
        )
    rows = result.kkt("margin")
    student = [name for name in ("w", "b") if name in result.values]
    margin = -result.share("margin", student)
    if "argument" in rows:  # a hinge
        slack, has_slack = rows["argument"], rows["role"] == "sloped"
    else:
        slack = 1 - margin + rows["slack"]
        has_slack = np.abs(slack) > 1e-6
    is_support = rows["role"] != "inactive"
    role = np.select(
        [~is_support, margin < 0, has_slack],
        ["not a support vector", "support: misclassified", "support: inside the margin"],
        "support: on the margin",
    )
    columns = {
        "margin": margin,
        "slack": slack * has_slack,
        "alpha": rows["multiplier"] * is_support,
    }
    if np.shape(result.multipliers.get("slack", 0.0)) == margin.shape:
        floor = result.kkt("slack")
        columns["beta"] = floor["multiplier"] * (floor["role"] != "inactive")
    return Table({"row": rows["row"], **columns, "role": role})
