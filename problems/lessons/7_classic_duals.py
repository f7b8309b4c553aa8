import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="The classic duals", css_file="classroom.css")

with app.setup:
    import inspect

    import cvxpy as cp
    import marimo as mo
    import numpy as np
    from classroom import Mark, Mistake, mark, unaided

    import lupi_cvx as lc


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # 7. A tour of the classic duals

    One recipe gives every dual on this page. Write the Lagrangian, and minimize it over the primal
    variables. Each term $f$ of the objective then leaves behind its *conjugate*,

    $$f^*(u) = \sup_t\ u^\top t - f(t).$$

    The dual's objective subtracts it. The dual must stay where the conjugate is finite, and that
    gives its constraints.

    | $f(t)$ | $f^*(u)$ | finite where |
    |:--|:--|:--|
    | $c^\top t$ | $0$ | $u = c$ |
    | $\frac12 t^\top Pt$, with $P$ positive definite | $\frac12 u^\top P^{-1}u$ | everywhere |
    | a norm $\lVert t\rVert$ | $0$ | the dual norm of $u$ is at most 1 |
    | $e^t$ | $u\log u - u$ | $u \ge 0$ |
    | $t\log t$ | $e^{u - 1}$ | everywhere |
    | $-\log t$ | $-1 - \log(-u)$ | $u < 0$ |

    In the problems below, $A$ is a $3 \times 6$ matrix, $b$ and $c$ are positive vectors, and
    $\lambda$ is a positive number. $P$ is positive definite, $W$ is symmetric, and $y$ holds six
    counts. Choose a problem, and try to write its dual before you read on.
    """)


@app.function
def named(name, value, **properties):
    """Data that lc.explain prints by its name."""
    return cp.Parameter(np.shape(value), name=name, value=value, **properties)


@app.function(hide_code=True)
def draw(seed):
    """A, b and c, all positive, such that some probability vector x has Ax = b."""
    rng = np.random.default_rng(seed)
    A = rng.random((3, 6))
    b, c = A @ rng.dirichlet(np.ones(6)), rng.random(6)
    return named("A", A), named("b", b), named("c", c, nonneg=True)


@app.cell
def _():
    A, b, c = draw(0)
    _G = np.random.default_rng(1).standard_normal((6, 6))
    P = named("P", _G @ _G.T / 6 + np.eye(6), PSD=True)
    W = named("W", _G + _G.T, symmetric=True)
    y = named("y", np.array([2.0, 0, 3, 1, 5, 2]))
    lam = named("lambda", 0.3, nonneg=True)
    return A, P, W, b, c, lam, y


@app.cell(hide_code=True)
def _(A, P, W, b, c, lam, y):
    def linear_programme():
        x = cp.Variable(6, name="x")
        return cp.Problem(cp.Minimize(c @ x), [A @ x == b, x >= 0])

    def lasso():
        x = cp.Variable(6, name="x")
        return cp.Problem(cp.Minimize(cp.sum_squares(A @ x - b) / 2 + lam * cp.norm1(x)))

    def least_norm():
        x = cp.Variable(6, name="x")
        return cp.Problem(cp.Minimize(cp.norm(x, 3)), [A @ x == b])

    def quadratic_programme():
        x = cp.Variable(6, name="x")
        return cp.Problem(cp.Minimize(cp.quad_form(x, P) / 2 + c @ x), [A @ x >= b])

    def maximum_entropy():
        x = cp.Variable(6, name="x")
        return cp.Problem(cp.Maximize(cp.sum(cp.entr(x))), [A @ x == b, cp.sum(x) == 1])

    def water_filling():
        x = cp.Variable(6, name="x")
        return cp.Problem(cp.Maximize(cp.sum(cp.log(c + x))), [x >= 0, cp.sum(x) == 1])

    def poisson_regression():
        w = cp.Variable(3, name="w")
        return cp.Problem(cp.Minimize(cp.sum(cp.exp(A.T @ w)) - y @ (A.T @ w)))

    def partitioning():
        X = cp.Variable((6, 6), symmetric=True, name="X")
        return cp.Problem(cp.Minimize(cp.trace(W @ X)), [cp.diag(X) == 1, X >> 0])

    def sparse_precision():
        X = cp.Variable((6, 6), symmetric=True, name="X")
        return cp.Problem(cp.Minimize(cp.trace(P @ X) - cp.log_det(X) + lam * cp.sum(cp.abs(X))))

    def nuclear_norm():
        X = cp.Variable((3, 6), name="X")
        return cp.Problem(cp.Minimize(cp.sum_squares(X - A) / 2 + lam * cp.normNuc(X)))

    classics = {
        "Linear programme": (
            linear_programme,
            "The Lagrangian is affine in $x$, so its minimum is $-\\infty$ unless its slope is "
            "zero. That condition becomes a constraint, and the dual is a linear programme too.",
        ),
        "Lasso": (
            lasso,
            "The penalty on the 1-norm becomes a bound on the ∞-norm. An entry of $x$ can be "
            "nonzero only where that bound is reached. That is why the lasso's answers are sparse.",
        ),
        "Least p-norm": (
            least_norm,
            "A norm in the objective becomes a bound on the dual norm. The dual of the $p$-norm is "
            "the $q$-norm with $1/p + 1/q = 1$, so 3 turns into 3/2.",
        ),
        "Quadratic programme": (
            quadratic_programme,
            "Stationarity can be solved for $x$, which brings in $P^{-1}$. The dual is a quadratic "
            "programme too, and it constrains only the signs of its variables.",
        ),
        "Maximum entropy": (
            maximum_entropy,
            "Entropy turns into a sum of exponentials, and the terms of that sum are the optimal "
            "probabilities. The primal maximizes, so the dual minimizes.",
        ),
        "Water filling": (
            water_filling,
            "Think of $c_i$ as the height of the ground, and pour one unit of water over it. The "
            "KKT conditions say that $c_i + x_i$ is level wherever $x_i > 0$, and that the dry "
            "ground is no lower. The level is one over the multiplier of $\\sum_i x_i = 1$.",
        ),
        "Poisson regression": (
            poisson_regression,
            "Exponentials turn into an entropy: this is maximum entropy read backwards. At the "
            "optimum the multipliers are the fitted means $\\exp(A^\\top w)$, and $A$ maps them to "
            "the same vector as it maps the counts $y$.",
        ),
        "Partitioning": (
            partitioning,
            "This relaxes the hard problem of minimizing $x^\\top Wx$ over $x_i = \\pm1$, with $X$ "
            "in place of $xx^\\top$. The dual shifts the diagonal of $W$ until the matrix is "
            "positive semidefinite. Every such shift gives a lower bound for the hard problem.",
        ),
        "Sparse precision": (
            sparse_precision,
            "Read $P$ as a sample covariance. The dual moves each of its entries by at most "
            "$\\lambda$, so as to make the determinant largest. The optimal $X$ is the inverse of "
            "the matrix that results.",
        ),
        "Nuclear norm": (
            nuclear_norm,
            "This is the lasso for singular values: a penalty on their sum becomes a bound on the "
            "largest. The optimal $X$ is $A$ with each singular value lowered by $\\lambda$, but "
            "not below zero.",
        ),
    }
    return (classics,)


@app.cell(hide_code=True)
def _(classics):
    choice = mo.ui.dropdown(list(classics), "Linear programme", label="problem")
    choice
    return (choice,)


@app.cell(hide_code=True)
def _(choice, classics):
    mo.stop(choice.value is None)
    _build, _notice = classics[choice.value]
    _code = inspect.cleandoc(inspect.getsource(_build))
    _code = _code.partition("\n")[2].replace("return ", "problem = ")
    problem = _build()
    primal, dual = lc.solve(problem), lc.solve(lc.dual(problem))
    mo.vstack(
        [
            mo.md(f"```python\n{_code}\n```"),
            lc.explain(problem),
            mo.md(f"**What to notice.** {_notice}"),
            mo.md(f"The primal's optimum is {primal.value:.6f}, and the dual's {dual.value:.6f}."),
        ]
    )


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Exercise

    Make up a convex problem from $A$, $b$ and $c$, and derive its dual on paper. To warm up, take
    $\min \frac12\lVert x\rVert^2$ subject to $Ax = b$. Then try $\lVert x\rVert_1$ in place of the
    square, add $c^\top x$, or ask for $x \ge 0$. For such problems the dual has the same optimum as
    the primal, so you can test your derivation on random data.
    """)


@app.function
def attempt(A, b, c):
    """Return your problem and your dual of it, without using lc.

    They are tried on three draws of the Parameters A (3 × 6), b (3) and c (6), whose numbers are
    in .value. Every entry is positive, and some probability vector x has Ax = b.
    """
    x, nu = cp.Variable(6, name="x"), cp.Variable(3, name="nu")
    primal = cp.Problem(cp.Minimize(cp.sum_squares(x) / 2), [A @ x == b])
    dual = cp.Problem(cp.Maximize(-b @ nu - cp.sum_squares(A.T @ nu)))
    return primal, dual


@app.cell(hide_code=True)
def _():
    marked = mark(check, attempt)
    marked.show()


@app.function(hide_code=True)
def optima(pair):
    """The optimal values of a primal and of a guess at its dual."""
    if not isinstance(pair, tuple | list) or [type(p) for p in pair] != [cp.Problem] * 2:
        raise Mistake("End `attempt` with `return primal, dual`, where each is a `cp.Problem`.")
    for name, problem in zip(("primal", "dual"), pair, strict=True):
        if not problem.variables():
            raise Mistake(f"Your {name} has no variables.")
        if not problem.is_dcp():
            raise Mistake(f"Your {name} breaks the DCP rules of lesson 1. Check its signs.")
    if type(pair[0].objective) is type(pair[1].objective):
        raise Mistake("One of the two problems must minimize, and the other maximize.")
    primal, dual = map(lc.solve, pair)
    if primal.status != "optimal":
        raise Mistake(f"Your primal is {primal.status}. Choose a problem that has an optimum.")
    if dual.status != "optimal":
        hints = {
            "unbounded": "Is a constraint missing? For which multipliers is the bound finite?",
            "infeasible": "Has a constraint the wrong sign? An equation's multiplier is free.",
        }
        raise Mistake(f"Your dual is {dual.status}. {hints.get(dual.status, dual.reason)}")
    return primal.value, dual.value


@app.function(hide_code=True)
def check(attempt):
    pairs = [unaided(attempt, *draw(seed))[0] for seed in (1, 2, 3)]
    primal, dual = np.transpose([optima(pair) for pair in pairs])
    if np.ptp(primal) < 1e-6:
        return Mark(False, "Your primal has the same optimum on each draw, which tests too little.")
    tol = 1e-5 * np.abs(primal).max()
    worst = np.abs(dual - primal).argmax()
    if abs(dual[worst] - primal[worst]) <= tol:
        return Mark(
            True,
            "The two optima agree on three draws of the data. That is good evidence, though not a "
            f"proof. Compare your steps with these:\n\n$$\n{lc.explain(pairs[0][0]).latex}\n$$",
        )
    ratio = dual @ primal / (primal @ primal)
    if np.ptp(dual - primal) <= tol:
        hint = "They differ by the same amount on every draw. Did you drop a constant?"
    elif np.abs(dual - ratio * primal).max() <= tol < np.abs(dual).max():
        hint = f"Their ratio is {ratio:.3g} on every draw. Did you lose a factor or a sign?"
    elif (dual[worst] > primal[worst]) == isinstance(pairs[0][0].objective, cp.Minimize):
        hint = "That breaks weak duality. Is a constraint or a term of the dual missing?"
    else:
        hint = "Your bound is not tight. Has the dual a constraint too many, or a wrong sign?"
    return Mark(
        False,
        f"On one draw the primal's optimum is {primal[worst]:z.5g}, but your dual's is "
        f"{dual[worst]:z.5g}. {hint}",
    )


if __name__ == "__main__":
    app.run()
