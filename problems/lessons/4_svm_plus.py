import marimo

__generated_with = "0.26.1"
app = marimo.App(app_title="SVM+")

with app.setup:
    import warnings

    import cvxpy as cp
    import marimo as mo
    import numpy as np
    from classroom import Mark, mark, panels

    import lupi_cvx as lc


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # 4. SVM+ and when it collapses

    There are no oracles, but there may be *privileged* features $z_i$, known only in training, that
    hint at which rows are hard. SVM+ makes the slack a function of them, $\xi_i = z_i^\top v + c$,
    and learns $v$ and $c$ along with the line. Our $z$ holds two noisy readings of the oracle's
    slack. The derivation is for $C = 3$ and a ridge of $\gamma = 1$ on $v$.
    """)


@app.cell
def _():
    _rng = np.random.default_rng(0)
    X = _rng.standard_normal((60, 2))
    y = np.sign(X[:, 0] + 0.6 * _rng.standard_normal(60))
    oracle, errors = np.maximum(0, 1 - 2 * y * X[:, 0]), _rng.standard_normal((60, 2))

    def with_noise(level):
        return lc.Data(X, y, Z=oracle[:, None] + level * errors)

    lc.explain(lc.SVMPlus(C=3.0, gamma=1.0).build(with_noise(0.1)))
    return X, with_noise, y


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    The SVM has $\alpha_i + \beta_i = C$ in every row. SVM+ asks for that only on average, so one
    row may pull much harder than $C$.

    ## Collapse

    A straight slack function must cover the shortfall of *every* row. If $z$ is a poor hint, the
    cheapest way is to give up: $w = 0$, and a slack of 1 for all, at the cost $nC$. That answer is
    optimal, and useless.

    Raise the noise until the boundary vanishes, and see whether any $C$ brings it back. Then turn
    on $\Delta$, which lets a row buy slack beyond the function at the price $(1 + \Delta)C$.
    """)


@app.cell(hide_code=True)
def _():
    noise = mo.ui.slider(0.0, 2.0, 0.1, value=0.2, label="noise in $z$", show_value=True)
    cost = mo.ui.slider(steps=[0.1, 0.3, 1, 3, 10, 100], value=3, label="$C$", show_value=True)
    remedy = mo.ui.switch(label=r"$\Delta = 1$")
    mo.hstack([noise, cost, remedy], justify="start", gap=2, wrap=True)
    return cost, noise, remedy


@app.cell(hide_code=True)
def _(X, cost, noise, remedy, with_noise, y):
    _data = with_noise(noise.value)
    # The finding is shown under the picture, so its warning would only repeat it.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "SVM\\+ collapsed", lc.FitWarning)
        fit = lc.fit(lc.SVMPlus(C=cost.value, delta=1.0 if remedy.value else None), _data)
    _figure, (_left, _right) = panels(2)
    lc.plots.boundary(fit, X, y, _left)
    lc.plots.slacks(fit, lc.fit(lc.SVM(C=cost.value), _data), _right)
    _words = (
        f"The optimum is {fit.result.value:.2f}, and giving up costs "
        f"$nC = {len(y) * cost.value:g}$. Training accuracy is {np.mean(fit.predict(X) == y):.0%}. "
    )
    mo.vstack([_figure, mo.md(_words + " ".join(f"**{f.message}**" for f in fit.findings))])


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Exercise

    Prove the collapse at noise 2. Giving up costs $nC$, so it is optimal if some dual point is
    worth $nC$ too. Try $\alpha = nC\,p$ and $\beta = 0$, for a probability vector $p$. Return the
    linear constraints on $p$ that make this point feasible and worth $nC$. The marker finds such a
    $p$ and checks it against `lc.dual`. Notice that $C$ and $\gamma$ drop out.
    """)


@app.function
def attempt(p, X, y, Z):
    return [p >= 0, cp.sum(p) == 1, y @ p == 0]


@app.cell(hide_code=True)
def _(check):
    marked = mark(check, attempt)
    marked.show()


@app.cell(hide_code=True)
def _(X, with_noise, y):
    def check(attempt):
        data, n, C = with_noise(2.0), len(y), 3.0
        p = cp.Variable(n, name="p")
        constraints = attempt(p, X.copy(), y.copy(), data.Z.copy())
        found = lc.solve(cp.Problem(cp.Minimize(cp.sum_squares(p)), constraints))
        if found.status != "optimal":
            return Mark(False, f"Your constraints are {found.status}: {found.reason}.")
        alpha = n * C * found.values["p"]
        dual = lc.dual(lc.SVMPlus(C=C).build(data))
        verdict = lc.verify(dual, {"margin": alpha, "slack": np.zeros(n)}, tol=1e-5)
        if verdict.status == "optimal":
            return Mark(True, f"Your α is worth {verdict.value:.4g} = nC, so w = 0 is optimal.")
        if verdict.status == "infeasible":
            return Mark(False, "Your α is not feasible for the dual. Reread its constraints above.")
        in_X, in_Z = np.linalg.norm(X.T @ (y * alpha)), np.linalg.norm(data.Z.T @ (alpha - C))
        return Mark(
            False,
            f"Your α is feasible, but worth {verdict.value:.4g} and not nC = {n * C:g}. The dual "
            f"loses {in_X**2 / 2:.2f} to its term in X and {in_Z**2 / 2:.2f} to its term in Z. "
            "What makes each of them zero?",
        )

    return (check,)


if __name__ == "__main__":
    app.run()
