import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="The oracle SVM", css_file="classroom.css")

with app.setup:
    import cvxpy as cp
    import marimo as mo
    import numpy as np
    from classroom import Mark, answer, mark, panels

    import lupi_cvx as lc


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # 3. The oracle SVM and infeasibility

    The SVM estimates $w$, $b$ and a slack for every row. Suppose that an oracle tells us the
    slacks $\xi$. Only the line is left to find:

    $$\min\ \tfrac12\lVert w\rVert^2 \quad\text{subject to}\quad
    y_i(x_i^\top w + b) \ge 1 - \xi_i.$$

    Our labels are the sign of $x_1$ plus noise, so the true boundary is $x_1 = 0$. The oracle
    reports how far each row falls short under $w = (2, 0)$ and $b = 0$.
    """)


@app.cell
def _():
    _rng = np.random.default_rng(0)
    X = _rng.standard_normal((40, 2))
    y = np.sign(X[:, 0] + 0.6 * _rng.standard_normal(40))
    data = lc.Data(X, y)
    oracle = np.maximum(0, 1 - 2 * y * X[:, 0])
    return X, data, oracle, y


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## When no line will do

    If the slacks are too small, no line meets every constraint. How could anyone prove that? Take
    weights $p \ge 0$ on the rows, and add up the constraints:

    $$w^\top X^\top(p \circ y) + b\,y^\top p \ \ge\ p^\top(1 - \xi).$$

    If $X^\top(p \circ y) = 0$ and $y^\top p = 0$, the left side is 0 for every line. If also
    $p^\top(1 - \xi) > 0$, we have a contradiction. Such a $p$ is a *Farkas certificate*, and there
    is one whenever no line fits. The two equations say that a weighted mean of positive rows
    equals a weighted mean of negative rows: the convex hulls of the two classes meet.

    Scale the oracle's slacks, and find where the problem becomes feasible.
    """)


@app.cell(hide_code=True)
def _():
    scale = mo.ui.slider(0.0, 1.5, 0.1, value=0.3, label="share of the slacks", show_value=True)
    scale
    return (scale,)


@app.cell(hide_code=True)
def _(X, data, oracle, scale, y):
    _slacks = scale.value * oracle
    _figure, _ax = panels()
    try:
        _fit = lc.fit(lc.OracleSVM(_slacks), data)
        lc.plots.boundary(_fit, X, y, _ax)
        words = f"**Feasible**, with $w = ({_fit.coef[0]:z.2f}, {_fit.coef[1]:z.2f})$."
    except lc.FitError as _error:
        lc.plots.conflict(_error.result, X, y, _ax)
        _p = _error.result.ray["margin"] / _error.result.ray["margin"].sum()
        _weights = ", ".join(f"$p_{{{i}}} = {_p[i]:.2f}$" for i in np.flatnonzero(_p))
        words = (
            f"**Infeasible.** With {_weights}, the constraints add up to "
            rf"$0 \ge {_p @ (1 - _slacks):.3f}$."
        )
    mo.vstack([_figure, mo.md(words)])


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    A certificate is a direction in which the dual grows for ever. Put $\alpha = tp$ in the dual
    below, whose linear term is $\alpha$ times the right side of the constraints, $1 - \xi$. The
    quadratic term vanishes, and the linear term grows with $t$.
    """)


@app.cell
def _(data, oracle):
    lc.explain(lc.OracleSVM(oracle).build(data))


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Exercise

    Be a thrifty oracle. Find slacks that make the problem feasible, and whose sum is within 1% of
    the least possible.
    """)


@app.function
def attempt(X, y):
    """Return a slack for each row. You may solve a problem of your own with lc.solve."""
    slacks = np.full(len(y), 0.5)
    return slacks


@app.cell(hide_code=True)
def _(check):
    marked = mark(check, attempt)
    marked.show()


@app.cell(hide_code=True)
def _(X, data, y):
    def check(attempt):
        slacks = answer(attempt(X.copy(), y.copy()), slacks=y.shape)["slacks"]
        if slacks.min() < -1e-4:
            return Mark(False, f"A slack cannot be negative, but row {slacks.argmin()}'s is.")
        # The best slacks are only just feasible, so we forgive a solver's rounding.
        result = lc.solve(lc.OracleSVM(slacks + 1e-4).build(data))
        if result.status == "infeasible":
            rows = result.conflicts["margin"].tolist()
            return Mark(
                False,
                f"No line fits: rows {rows} have a Farkas certificate. At least one of them "
                "needs more slack. Every line gives feasible slacks; which are they?",
            )
        if result.status != "optimal":
            return Mark(False, f"Feasibility could not be certified: {result.reason}.")
        w, b = cp.Variable(2), cp.Variable()
        least = lc.solve(cp.Problem(cp.Minimize(cp.sum(cp.pos(1 - cp.multiply(y, X @ w + b))))))
        if slacks.sum() > 1.01 * least.certificate.upper:
            return Mark(
                False,
                f"Feasible, but your slacks sum to {slacks.sum():.2f}, and about {least.value:.2f} "
                "is enough. Let the line and the slacks vary together: it is a linear programme.",
            )
        return Mark(
            True, "Feasible, and a dual bound shows that your sum is within 1% of the least."
        )

    return (check,)


if __name__ == "__main__":
    app.run()
