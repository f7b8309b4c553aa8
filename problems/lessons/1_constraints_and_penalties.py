import marimo

__generated_with = "0.26.1"
app = marimo.App(width="medium", app_title="Constraints and penalties", css_file="classroom.css")

with app.setup:
    import cvxpy as cp
    import marimo as mo
    import numpy as np
    from classroom import Mark, answer, mark, panels

    import lupi_cvx as lc


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # 1. Constraints and penalties

    ## Convex by construction

    CVXPY proves that a problem is convex from the way it is written. The rules are called
    *disciplined convex programming* (DCP). The main one says that $h(g(w))$ is convex if $h$ is
    convex and, in addition, one of these holds:

    - $g$ is affine;
    - $g$ is convex, and $h$ is nondecreasing;
    - $g$ is concave, and $h$ is nonincreasing.

    CVXPY takes signs into account: the square counts as nondecreasing when its argument cannot be
    negative. The first two rows below are the same function, but only one spelling is a proof.
    The fourth is not convex at all.
    """)


@app.cell(hide_code=True)
def _():
    _w = cp.Variable(2)
    _spellings = {
        "norm(w)": cp.norm(_w),
        "sqrt(sum_squares(w))": cp.sqrt(cp.sum_squares(_w)),
        "square(norm(w))": cp.square(cp.norm(_w)),
        "square(norm(w) - 1)": cp.square(cp.norm(_w) - 1),
        "square(pos(norm(w) - 1))": cp.square(cp.pos(cp.norm(_w) - 1)),
    }
    _rows = [f"| `{k}` | {'yes' if e.is_convex() else 'no'} |" for k, e in _spellings.items()]
    mo.md("\n".join(["| expression | convex by the rules? |", "|:--|:--|", *_rows]))


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Least squares in a ball

    We look for weights $w$, the *student*, that minimize $L(w) = \lVert Xw - y\rVert^2/2n$
    subject to $\lVert w\rVert \le B$.
    """)


@app.cell
def _():
    _rng = np.random.default_rng(0)
    X = _rng.standard_normal((40, 2)) @ np.array([[1.0, 0.5], [0.0, 0.6]])
    y = X @ np.array([0.3, 1.5]) + 0.3 * _rng.standard_normal(40)

    w = cp.Variable(2, name="w")
    loss = (cp.sum_squares(X @ w - y) / 80).set_label("loss")

    def in_ball(B):
        return cp.Problem(cp.Minimize(loss), [(cp.norm(w) <= B).set_label("ball")])

    return X, in_ball, loss, w, y


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    The ball's multiplier $\lambda \ge 0$ is a price: the optimum falls at the rate $\lambda$ as
    $B$ grows. Widen the ball until it stops mattering. What happens to the price?
    """)


@app.cell(hide_code=True)
def _():
    radius = mo.ui.slider(0.2, 2.0, 0.1, value=0.6, label="radius $B$", show_value=True)
    radius
    return (radius,)


@app.cell(hide_code=True)
def _(in_ball):
    radii = np.linspace(0.05, 2.05, 21)
    optima = [lc.solve(in_ball(B)).value for B in radii]
    return optima, radii


@app.cell(hide_code=True)
def _(X, in_ball, optima, radii, radius, y):
    result = lc.solve(in_ball(radius.value))
    price = float(result.multipliers["ball"])
    _figure, (_left, _right) = panels(2)
    _model = lc.ConstrainedERM(radius.value, intercept=False)
    lc.plots.search_space(lc.fit(_model, lc.Data(X, y)), _left, reach=2.2)
    _right.plot(radii, optima, label="optimum")
    _right.axline((radius.value, result.value), slope=-price, color="C1", ls="--", label="slope −λ")
    _right.plot(radius.value, result.value, "ko")
    _right.set(xlabel="radius $B$", title=f"λ = {price:.3f}", ylim=(0, None))
    _right.legend()
    mo.vstack([_figure, mo.md(str(result.shadow_price("ball", by=0.1)))])
    return price, result


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## The same answer from a penalty

    The optimum also minimizes the Lagrangian $L(w) + \lambda(\lVert w\rVert - B)$. So we can drop
    the constraint and charge its price instead. Only the right price gives the same $w$.
    """)


@app.cell(hide_code=True)
def _(loss, price, result, w):
    _rows = [("the ball", result.values["w"])]
    for _name, _share in ("λ/2", 0.5), ("λ", 1.0), ("3λ/2", 1.5):
        _penalised = cp.Problem(cp.Minimize(loss + _share * round(price, 9) * cp.norm(w)))
        _rows.append((f"a penalty of {_name} · ‖w‖", lc.solve(_penalised).values["w"]))
    _lines = [f"| {k} | {v[0]:z.3f} | {v[1]:z.3f} | {np.linalg.norm(v):.3f} |" for k, v in _rows]
    mo.md("\n".join(["| with | $w_1$ | $w_2$ | ‖w‖ |", "|:--|--:|--:|--:|", *_lines]))


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Exercise

    Ridge regression minimizes $L(w) + \frac\gamma2\lVert w\rVert^2$. Which $\gamma$ gives the same
    $w$ as a ball of radius $B$ whose multiplier is $\lambda$?
    """)


@app.function
def attempt(multiplier, B):
    """Return γ. It is tried on three radii."""
    gamma = multiplier
    return gamma


@app.cell(hide_code=True)
def _(check):
    marked = mark(check, attempt)
    marked.show()


@app.cell(hide_code=True)
def _(in_ball, loss, w):
    def check(attempt):
        for B in 0.3, 0.7, 1.2:
            multiplier = float(lc.solve(in_ball(B)).multipliers["ball"])
            gamma = float(answer(attempt(multiplier, B), gamma=())["gamma"])
            if gamma < 0:
                return Mark(False, "A negative γ makes the penalty concave, which DCP forbids.")
            ridge = lc.solve(cp.Problem(cp.Minimize(loss + gamma / 2 * cp.sum_squares(w))))
            verdict = lc.verify(in_ball(B), ridge.values, tol=1e-4)
            if verdict.status != "optimal":
                size = np.linalg.norm(ridge.values["w"])
                return Mark(
                    False,
                    f"For B = {B}, your γ = {gamma:.3g} gives ‖w‖ = {size:.3g}, which is "
                    f"{verdict.status} for the ball: γ is too {'small' if size > B else 'large'}. "
                    "At the optimum, the two penalties must have the same gradient.",
                )
        return Mark(True, "Each ridge solution is certified optimal for its ball.")

    return (check,)


if __name__ == "__main__":
    app.run()
