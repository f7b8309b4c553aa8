import marimo

__generated_with = "0.26.1"
app = marimo.App(app_title="Catching a solver")

with app.setup:
    import cvxpy as cp
    import marimo as mo
    import numpy as np
    from classroom import Mark, mark, panels, shaped

    import lupi_cvx as lc


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # 6. Catching a solver that is wrong

    A solver says "optimal" when its residuals are small, and *small* is partly measured in absolute
    terms. Here is a hard-margin SVM. Multiplying the features by $s$ changes nothing but the units:
    $w$ is divided by $s$, and the optimum by $s^2$.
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
def _():
    mo.md(r"""
    A verdict also says which KKT conditions fail, and in which rows. This is Clarabel's:
    """)


@app.cell
def _(comparison):
    comparison["CLARABEL"].verdict


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Bounds that close

    The library's own answer earns its status in the same way. It counts as optimal only once the
    two bounds agree, *relative to the optimum*, however small that is.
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

    The marker passes features of size $10^4$. Get a right $w$ and $b$ for them out of plain
    Clarabel, with no `lc.solve` and no change to the solver's tolerances.
    """)


@app.cell
def _(hard_margin):
    def attempt(X, y):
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
        w, b = attempt(1e4 * X, y.copy())
        point = {"w": shaped("w", w, (X.shape[1],)), "b": shaped("b", b, ())}
        verdict = lc.verify(hard_margin(1e4 * X, y), point, tol=1e-5)
        if verdict.status == "optimal":
            return Mark(True, f"Your value, {verdict.value:.6g}, is certified optimal.")
        if verdict.status == "infeasible":
            return Mark(
                False, f"The {verdict.violations[0]}. Is your w in the units of the given X?"
            )
        return Mark(
            False,
            f"Your value is {verdict.value:.6g}, but the optimum is {verdict.result.value:.6g}. "
            "Hand the solver a problem whose optimum is near 1, and convert its answer back.",
        )

    return (check,)


if __name__ == "__main__":
    app.run()
