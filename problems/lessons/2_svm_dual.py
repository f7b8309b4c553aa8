import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="The SVM's dual", css_file="classroom.css")

with app.setup:
    import cvxpy as cp
    import marimo as mo
    import numpy as np
    from classroom import Mark, answer, mark, panels

    import lupi_cvx as lc


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # 2. The SVM's dual and the KKT conditions

    A support vector machine asks each row for a *margin* $y_i(x_i^\top w + b)$ of at least 1. A row
    may fall short by a *slack* $\xi_i \ge 0$, and pays $C$ for each unit:

    $$\min\ \tfrac12\lVert w\rVert^2 + C\sum_i \xi_i \quad\text{subject to}\quad
    y_i(x_i^\top w + b) \ge 1 - \xi_i,\quad \xi_i \ge 0.$$
    """)


@app.cell
def _():
    _rng = np.random.default_rng(3)
    y = np.repeat([-1.0, 1.0], 12)
    X = _rng.standard_normal((24, 2)) + np.outer(y, [1.0, 0.5]) + np.array([2.0, 1.0])

    def svm(C):
        # lc.explain prints a named Parameter by its name.
        C = cp.Parameter(name="C", value=C, nonneg=True)
        rows, labels = cp.Parameter((24, 2), "X", X), cp.Parameter(24, "y", y)
        w, b, xi = cp.Variable(2, name="w"), cp.Variable(name="b"), cp.Variable(24, name="xi")
        margin = (cp.multiply(labels, rows @ w + b) >= 1 - xi).set_label("margin")
        cost = cp.sum_squares(w) / 2 + C * cp.sum(xi)
        return cp.Problem(cp.Minimize(cost), [margin, xi >= 0])

    return X, svm, y


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    Give each constraint a multiplier that is at least 0. Add to the cost each multiplier times the
    amount by which its constraint is broken, counting room to spare as negative. This is the
    *Lagrangian*. Its minimum over $w$, $b$ and $\xi$ is a lower bound on the optimum, and the
    *dual* looks for the multipliers that give the best bound. `lc.explain` takes these steps.
    """)


@app.cell
def _(cost, svm):
    lc.explain(svm(cost.value))


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Three kinds of row

    Complementary slackness sorts the rows by their multiplier $\alpha_i$.

    | margin | multiplier | the row |
    |:--|:--|:--|
    | above 1 | $\alpha_i = 0$ | could be deleted, and $w$ would not move |
    | exactly 1 | $0 \le \alpha_i \le C$ | helps to hold the margin in place, if $\alpha_i > 0$ |
    | below 1 | $\alpha_i = C$ | pays for slack, and pulls as hard as it may |

    The rows with $\alpha_i > 0$ are the *support vectors*. Will a larger $C$ give more of them, or
    fewer?
    """)


@app.cell(hide_code=True)
def _():
    cost = mo.ui.slider(
        steps=[0.01, 0.03, 0.1, 0.3, 1, 3, 10, 100], value=1, label="cost $C$", show_value=True
    )
    cost
    return (cost,)


@app.cell(hide_code=True)
def _(X, cost, svm, y):
    fit = lc.fit(lc.SVM(C=cost.value), lc.Data(X, y))
    _figure, _ax = panels()
    lc.plots.boundary(fit, X, y, _ax)
    _primal, _dual = lc.solve(svm(cost.value)), lc.solve(lc.dual(svm(cost.value)))
    _summary = mo.md(
        f"The primal's minimum is {_primal.value:.6f} and the dual's maximum is {_dual.value:.6f}. "
        f"These {len(fit.support)} rows of {len(y)} are support vectors:"
    )
    mo.vstack([_figure, _summary, fit.kkt().where(fit.support)])


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Exercise

    You are given only the solution $\alpha$ of the dual. Recover $w$ and $b$ from the KKT
    conditions. Beware that a solver returns an $\alpha_i$ that is only close to 0 or $C$.
    """)


@app.function
def attempt(alpha, X, y, C):
    """Return w and b. They are tried for two values of C."""
    w = X.T @ (alpha * y)
    rows = alpha > 0
    b = np.mean(y[rows] - X[rows] @ w)
    return w, b


@app.cell(hide_code=True)
def _(check):
    marked = mark(check, attempt)
    marked.show()


@app.cell(hide_code=True)
def _(X, svm, y):
    def check(attempt):
        for C in 0.3, 3.0:
            problem = svm(C)
            alpha = lc.solve(lc.dual(problem)).values["margin"]
            point = answer(attempt(alpha, X.copy(), y.copy(), C), w=(2,), b=())
            if lc.verify(problem, {"w": point["w"]}, tol=1e-4).status != "optimal":
                return Mark(
                    False, f"For C = {C}, no b makes your w optimal. Use stationarity in w."
                )
            verdict = lc.verify(problem, point, tol=1e-4)
            if verdict.status != "optimal":
                return Mark(
                    False,
                    f"For C = {C} your w is right, but b = {point['b']:.3g} costs "
                    f"{verdict.excess[0]:.3g} more than the optimum. Which α tell you that a "
                    "row's margin is exactly 1?",
                )
        return Mark(True, "Your w and b are certified optimal for the primal.")

    return (check,)


if __name__ == "__main__":
    app.run()
