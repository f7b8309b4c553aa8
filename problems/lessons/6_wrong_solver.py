import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="Catching a solver", css_file="classroom.css")

with app.setup:
    import cvxpy as cp
    import marimo as mo
    import numpy as np
    from classroom import Mark, answer, mark, panels, unaided

    import lupi_cvx as lc


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # 6. Catching a solver that is wrong

    A solver says "optimal" when its residuals are small, and *small* is partly measured in absolute
    terms. Take a hard-margin SVM on 20 rows of 40 features:

    $$\min\ \tfrac12\lVert w\rVert^2 \quad\text{subject to}\quad y_i(s\,x_i^\top w + b) \ge 1.$$

    Multiplying the features by $s$ changes nothing but the units: $w$ is divided by $s$, and the
    optimum by $s^2$.
    """)


@app.cell
def _():
    _rng = np.random.default_rng(0)
    X, y = _rng.standard_normal((20, 40)), _rng.choice([-1.0, 1.0], 20)

    def hard_margin(X, y):
        w, b = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b")
        margin = (cp.multiply(y, X @ w + b) >= 1).set_label("margin")
        return cp.Problem(cp.Minimize((cp.sum_squares(w) / 2).set_label("ridge")), [margin])

    return X, hard_margin, y


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Trust no one

    Weak duality lets us check an answer without trusting whoever found it. Every feasible point
    bounds the optimum from above, and every dual feasible point bounds it from below:

    $$\text{dual value} \ \le\ \text{optimum} \ \le\ \text{primal value}.$$

    Checking the two takes only arithmetic. `lc.compare` holds each solver's claim against such
    bounds. Raise $s$, and compare the column *claimed* with the column *verified*.
    """)


@app.cell(hide_code=True)
def _():
    power = mo.ui.slider(0, 5, 1, value=4, label=r"$\log_{10} s$", show_value=True)
    power
    return (power,)


@app.cell(hide_code=True)
def _(X, hard_margin, power, y):
    problem = hard_margin(10.0**power.value * X, y)
    comparison = lc.compare(problem, ["CLARABEL", "OSQP", "SCS"])
    comparison
    return (comparison,)


@app.cell(hide_code=True)
def _(comparison):
    verdict = comparison["CLARABEL"].verdict
    words = f"Clarabel's answer is **{verdict.status}**: {verdict.reason}."
    if verdict.violations:
        words += " The verdict also says which KKT conditions fail, and where.\n\n"
    mo.md(words + "\n".join(f"- {described(fault)}" for fault in verdict.violations))


@app.function(hide_code=True)
def described(fault):
    """A sentence on one violation of the hard-margin SVM's KKT conditions."""
    count, worst = len(fault.rows), fault.rows[fault.amounts.argmax()]
    if fault.name == "ridge":
        where = f"{count} of the entries of $w$, most of all in $w_{{{worst}}}$"
    else:
        where = f"{count} of the rows of $X$, most of all in row {worst}"
    condition = "The margin constraint" if fault.kind == "constraint" else fault.kind.capitalize()
    return f"{condition} fails in {where}."


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Bounds that close

    The library's own answer earns its status in the same way. It counts as optimal only once the
    two bounds agree, *relative to the optimum*, or differ by no more than rounding.
    """)


@app.cell(hide_code=True)
def _(comparison):
    _figure, _ax = panels()
    lc.plots.bounds(comparison.result, _ax)
    _figure


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Exercise

    Let $s = 10^4$. Get a right $w$ and $b$ out of plain Clarabel, with no help from `lc` and no
    change to the solver's settings.
    """)


@app.cell
def _(hard_margin):
    def attempt(X, y):
        """Return w and b. This X has already been multiplied by s."""
        problem = hard_margin(X, y)
        problem.solve(solver="CLARABEL")
        return problem.var_dict["w"].value, problem.var_dict["b"].value

    return (attempt,)


@app.cell(hide_code=True)
def _(attempt, check):
    marked = mark(check, attempt)
    marked.show()


@app.cell(hide_code=True)
def _(X, hard_margin, y):
    def check(attempt):
        returned, solves = unaided(attempt, 1e4 * X, y.copy())
        if not solves or any(options != {"solver": "CLARABEL"} for options in solves):
            return Mark(
                False, 'Call `problem.solve(solver="CLARABEL")`, with no other solver or setting.'
            )
        point = answer(returned, w=(X.shape[1],), b=())
        verdict = lc.verify(hard_margin(1e4 * X, y), point, tol=1e-5)
        if verdict.status == "optimal":
            return Mark(True, f"Your value, {verdict.value:.6g}, is certified optimal.")
        if verdict.status == "infeasible":
            fault = described(verdict.violations[0])
            return Mark(False, f"{fault} Is your w in the units of the given X?")
        return Mark(
            False,
            f"Your value is {verdict.value:.6g}, but the optimum is {verdict.result.value:.6g}. "
            "Hand the solver a problem whose optimum is near 1, and convert its answer back.",
        )

    return (check,)


if __name__ == "__main__":
    app.run()
