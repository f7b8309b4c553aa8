import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="Two views", css_file="classroom.css")

with app.setup:
    import cvxpy as cp
    import marimo as mo
    import numpy as np
    from classroom import Mark, answer, mark, panels

    import lupi_cvx as lc


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # 5. CCA, distillation and co-regularization

    Here $X$ and $Z$ are two *views* of the same rows. Both reflect two hidden causes of $y$. The
    student's view $X$ has 18 more columns that are pure noise. Labels are scarce: 25 rows have one,
    and 500 do not.
    """)


@app.function
def sample(rows, noise, seed):
    rng = np.random.default_rng(seed)
    hidden = rng.standard_normal((rows, 2))
    X, Z = rng.standard_normal((rows, 20)), rng.standard_normal((rows, 3))
    X[:, :2] = hidden + [0.2, 0.5] * X[:, :2]
    Z[:, :2] = hidden + noise * Z[:, :2]
    return X, hidden.sum(axis=1) + 0.3 * rng.standard_normal(rows), Z


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## What the views share

    Canonical correlation analysis (CCA) gives each view coordinates that are uncorrelated and have
    variance 1, such that coordinate $i$ of $X$ correlates only with coordinate $i$ of $Z$, by
    $\lambda_i$. It needs no labels.

    Two methods use what is shared. Both add $\frac\nu2$ times the mean squared disagreement between
    the student and a model on $Z$, over all rows.

    - **Distillation** fits the model on $Z$ first, and holds it fixed as a *teacher*.
    - **Co-regularization** fits the two together, so each pulls on the other.

    With $\nu$ near 0 little holds the student back, and it overfits. Raise $\nu$, and then spoil
    $Z$. When does the second view do more harm than good?
    """)


@app.cell(hide_code=True)
def _():
    noise = mo.ui.slider(0.1, 4.0, 0.1, value=0.3, label="noise in $Z$", show_value=True)
    nu = mo.ui.slider(steps=[0.001, 0.01, 0.1, 1, 10], value=1, label=r"$\nu$", show_value=True)
    mo.hstack([noise, nu], justify="start", gap=2, wrap=True)
    return noise, nu


@app.cell(hide_code=True)
def _(noise, nu):
    X, y, Z = sample(525, noise.value, seed=0)
    data = lc.Data(X[:25], y[:25], Z[:25], unlabelled=(X[25:], Z[25:]))
    _X_new, _y_new, _ = sample(2000, noise.value, seed=1)
    _methods = {
        "alone (ridge)": lc.RegularizedERM(gamma=0.1),
        "distillation": lc.AnchoredERM(lc.RegularizedERM(gamma=0.01), nu=nu.value),
        "co-regularization": lc.CoRegularization(gamma=0.01, nu=nu.value),
    }
    errors = {
        k: np.mean((lc.fit(m, data).predict(_X_new) - _y_new) ** 2) for k, m in _methods.items()
    }
    _figure, (_left, _right) = panels(2)
    lc.plots.correlations(lc.CCA().fit(X, Z), _left)
    _right.bar_label(
        _right.bar(list(errors), list(errors.values()), color=["0.6", "C0", "C0"]), fmt="%.2f"
    )
    _right.set(
        title="Mean squared error on new rows", ylim=(0, max(2.5, 1.1 * max(errors.values())))
    )
    _figure


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## A smaller place to search

    As in lesson 1, the penalty has a twin constraint: the root mean squared disagreement is at most
    $S$. That confines the student to a region around the *anchor*, the weights that best imitate
    the teacher. To draw it we keep two columns of $X$. Why is a small $S$ infeasible, however
    large the ball?
    """)


@app.cell(hide_code=True)
def _():
    reach = mo.ui.slider(0.2, 2.0, 0.1, value=0.9, label="disagreement $S$", show_value=True)
    reach
    return (reach,)


@app.cell(hide_code=True)
def _(reach):
    _X, _y, _Z = sample(525, 0.3, seed=0)
    _plane = lc.Data(_X[:25, :2], _y[:25], _Z[:25], unlabelled=(_X[25:, :2], _Z[25:]))
    _model = lc.HardAnchoredERM(lc.RegularizedERM(), agreement_radius=reach.value, radius=1.2)
    try:
        _fit = lc.fit(_model, _plane)
        _shown, _ax = panels()
        lc.plots.search_space(_fit, _ax, reach=3.0)
    except lc.FitError:
        _shown = mo.md(
            "**Infeasible.** The teacher uses a part of $Z$ that $X$ cannot predict, so some "
            "disagreement remains whatever the student does."
        ).callout()
    _shown


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Exercise

    Find the anchor. In canonical coordinates a teacher scores $\tilde Zq$. Which $w$ minimizes
    $\lVert\tilde Xw - \tilde Zq\rVert^2$? You have only $q$ and the correlations; all three vectors
    have three entries.
    """)


@app.function
def attempt(q, correlations):
    """Return the three entries of w."""
    w = q
    return w


@app.cell(hide_code=True)
def _():
    marked = mark(check, attempt)
    marked.show()


@app.function(hide_code=True)
def check(attempt):
    X, _, Z = sample(525, 0.8, seed=0)
    cca, q = lc.CCA(ridge=0).fit(X, Z), np.array([1.0, -2.0, 0.5])
    student, teacher = cca.transform(X)[:, :3], cca.transform_privileged(Z) @ q
    w = cp.Variable(3, name="w")
    problem = cp.Problem(cp.Minimize(cp.sum_squares(student @ w - teacher) / len(X)))
    verdict = lc.verify(problem, answer(attempt(q.copy(), cca.correlations_[:3].copy()), w=(3,)))
    if verdict.status == "optimal":
        return Mark(True, f"No w can remove the last {verdict.value:.3f} of disagreement.")
    return Mark(
        False,
        f"Your mean squared disagreement is {verdict.value:.3f}, which is {verdict.excess[0]:.3g} "
        r"above the least. Expand the square: what are $\tilde X^\top\tilde X/n$ and "
        r"$\tilde X^\top\tilde Z/n$?",
    )


if __name__ == "__main__":
    app.run()
