import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="SVM+", css_file="classroom.css")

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
    slack. Each unit of slack costs $C$, and $v$ pays a ridge of $\frac\gamma2\lVert v\rVert^2$.
    """)


@app.cell
def _():
    _rng = np.random.default_rng(0)
    X = _rng.standard_normal((60, 2))
    y = np.sign(X[:, 0] + 0.6 * _rng.standard_normal(60))
    oracle, errors = np.maximum(0, 1 - 2 * y * X[:, 0]), _rng.standard_normal((60, 2))

    def with_noise(level):
        return lc.Data(X, y, Z=oracle[:, None] + level * errors)

    return X, with_noise, y


@app.cell
def _(cost, with_noise):
    lc.explain(lc.SVMPlus(C=cost.value).build(with_noise(0.1)))


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    The SVM has $\alpha_i + \beta_i = C$ in every row. SVM+ asks for that only on average, so one
    row may pull much harder than $C$.

    ## Collapse

    A straight slack function must cover the shortfall of *every* row. If $z$ is a poor hint, the
    cheapest way may be to give up: $w = 0$, and a slack of 1 for all, at the cost $nC$. That answer
    is then optimal, and useless.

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
    worth $nC$ too. Try $\alpha = nC\,p$ and $\beta = 0$, for a probability vector $p$. Which
    linear constraints on $p$ make this point feasible and worth $nC$? Notice that $C$ and $\gamma$
    drop out.
    """)


@app.function
def attempt(p, X, y, Z):
    """Return a list of constraints on the CVXPY variable p."""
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
        if not isinstance(constraints, list | tuple) or not all(
            isinstance(c, cp.Constraint) and c.is_dcp() for c in constraints
        ):
            return Mark(
                False, "End `attempt` with a list of linear constraints: `return [p >= 0, ...]`."
            )
        # The allowed p nearest to a random point breaks the conditions that were left out.
        far = np.random.default_rng(0).standard_normal(n)
        found = lc.solve(cp.Problem(cp.Minimize(cp.sum_squares(p - far)), constraints))
        if found.status != "optimal":
            return Mark(False, f"Your constraints are {found.status}. Does the dual ask for each?")
        alpha = n * C * found.values["p"]
        faults = {
            "α ≥ 0 fails, so α is not feasible": np.minimum(alpha, 0),
            "the dual's constraint from c, Σ(α + β − C) = 0, fails": np.sum(alpha - C),
            "the dual's constraint from b, yᵀα = 0, fails": y @ alpha,
            "the dual's term in X is not zero, so α is worth less than nC": X.T @ (y * alpha),
            "the dual's term in Z is not zero, so α is worth less than nC": data.Z.T @ (alpha - C),
        }
        for fault, residual in faults.items():
            if np.abs(residual).max() > 1e-5 * n * C:
                return Mark(False, f"Your constraints allow a p for which {fault}.")
        dual = lc.dual(lc.SVMPlus(C=C).build(data))
        verdict = lc.verify(dual, {"margin": alpha, "slack": np.zeros(n)}, tol=1e-5)
        if verdict.status != "optimal":
            return Mark(False, f"In the dual, your α is {verdict.status}: {verdict.reason}.")
        return Mark(True, f"Your α is worth {verdict.value:.4g} = nC, so w = 0 is optimal.")

    return (check,)


if __name__ == "__main__":
    app.run()
