"""Small problems made of random CVXPY expressions, each with a strictly feasible point."""

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

SHAPES = [(), (3,), (4,), (3, 3), (3, 4), (4, 3), (1, 3), (3, 1), (2, 2, 3)]
NAMES = ["A", "B", "c", "d", "lambda", "mu", "gamma_v", "rate", "P1", "Delta", "x_0", "q"]


class Generator:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.variables = [
            cp.Variable(name="z"),
            cp.Variable(3, name="x", nonneg=self.pick([False, False, True])),
            cp.Variable(4),
            cp.Variable((3, 4), name="W"),
            cp.Variable((3, 3), name="S", symmetric=True),
        ]
        for variable in self.variables:
            value = self.rng.uniform(0.2, 1, variable.shape)
            variable.value = value + value.T if variable.is_symmetric() else value

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def constant(self, shape, low=-2.0):
        value = np.round(self.rng.uniform(low, 2, shape), 1) + 0.05
        kind = self.rng.integers(6)
        if kind == 0:
            return cp.Parameter(shape, name=self.pick(NAMES), value=value, nonneg=low >= 0)
        if kind == 1:
            return cp.Constant(value, name=self.pick(NAMES))
        if kind == 2 and len(shape) == 2 and low < 0:
            return cp.Constant(sp.csr_array(value * (value > 0)))
        return cp.Constant(np.full(shape, 0.5) if kind == 3 else value)

    def affine(self, shape, depth=2):
        """An affine expression of that shape."""

        def of(*shape):
            return self.affine(shape, depth - 1)

        def c(*shape):
            return self.constant(shape)

        size = int(np.prod(shape))
        if depth <= 0:
            if own := [v for v in self.variables if v.shape == shape]:
                return self.pick(own)
            return cp.reshape(cp.vec(self.variables[3], "C")[:size], shape, self.pick("CF"))
        ways = [
            lambda: self.affine(shape, 0),
            lambda: of(*shape) + c(*shape),
            lambda: of(*shape) - of(*shape),
            lambda: c() * of(*shape) + of(),
            lambda: cp.multiply(c(*shape), of(*shape)) - c(),
            lambda: of(*shape) / self.constant(self.pick([shape, ()]), 0.3),
            lambda: of() * self.constant(shape, 0.3),
        ]
        if not shape:
            ways += [
                lambda: c(3) @ of(3),
                lambda: cp.sum(of(*self.pick(SHAPES))),
                lambda: cp.mean(of(3, 4)),
                lambda: cp.trace(c(3, 3) @ of(3, 3)),
                lambda: of(3, 4)[1, 2] + of(4)[-1],
                lambda: cp.vdot(self.constant((3, 4), 0.0), of(3, 4)),
                lambda: c(3) @ of(3, 4) @ c(4),
            ]
        elif len(shape) == 1:
            ways += [
                lambda: c(size, 4) @ of(4),
                lambda: of(3) @ c(3, size),
                lambda: of(size, 3) @ c(3),
                lambda: cp.sum(of(3, size), axis=0) + cp.sum(of(size, 3), axis=1),
                lambda: cp.hstack([of(), of(size)[1:]]),
                lambda: cp.hstack([of() + c() for _ in range(size)]),
                lambda: cp.cumsum(of(size)[::-1]),
                lambda: of(3, 4)[0] if size == 4 else cp.diag(of(3, 3)),
                lambda: of(4)[self.rng.integers(4, size=size)],
            ]
        elif len(shape) == 2:
            m, n = shape
            ways += [
                lambda: c(m, 3) @ of(3, n),
                lambda: of(m, 3) @ c(3, n),
                lambda: of(n, m).T,
                lambda: of(m, n) + of(n) - of(m, 1),
                lambda: cp.outer(c(m), of(n)),
                lambda: (
                    cp.vstack([of(m, n)[1:], cp.reshape(of(n), (1, n), "C")])
                    if m > 1
                    else of(n)[None]
                ),
                lambda: cp.hstack([of(m, 1), of(m, n)[:, 1:]]) if n > 1 else of(m)[:, None],
                lambda: cp.diag(of(m)) + np.eye(m) if m == n else of(m, n)[::-1],
                lambda: cp.reshape(of(n, m), shape, self.pick("CF")),
            ]
        else:
            ways += [lambda: of(*shape) + of(2, 3), lambda: cp.swapaxes(of(*shape), 0, 1)]
        return self.pick(ways)()

    def positive(self, shape):
        t = self.affine(shape, 1)
        return t + np.ceil(1 - np.min(t.value))

    def convex(self, depth=1):
        """A convex scalar."""
        shape = self.pick(SHAPES)
        t, M, v = self.affine(shape), self.affine((3, 4), 1), self.affine((3,), 1)
        S, F = self.affine((3, 3), 1), self.rng.standard_normal((self.pick([2, 5]), 3))
        entrywise = [
            *(cp.abs, cp.pos, cp.neg, cp.square, cp.logistic),
            lambda t: cp.huber(t, self.constant((), 0.3)),
            lambda t: cp.square(cp.pos(t)),
            lambda t: cp.exp(t / 4),
            lambda t: cp.power(cp.abs(t), 1.5),
            lambda t: cp.power(t / 2, 4),
            lambda t: cp.pos(cp.abs(t) - 0.5),
            lambda t: cp.maximum(t, 1),
            lambda _: cp.power(self.positive(shape), self.pick([3, 1.7, -1, -0.5])),
            lambda _: -self.pick([cp.log, cp.entr, cp.sqrt, cp.log1p])(self.positive(shape)),
            lambda _: self.pick([cp.kl_div, cp.rel_entr])(*self.two_positive(shape)),
        ]
        axis = self.pick([0, 1])
        ways = [
            *[lambda: cp.sum(self.pick(entrywise)(t))] * 4,
            *[lambda: cp.sum(cp.multiply(self.constant(shape, 0), self.pick(entrywise)(t)))] * 2,
            lambda: self.pick([cp.sum_squares, cp.norm1, cp.log_sum_exp, cp.max])(t),
            lambda: cp.norm(v, self.pick([1, 2, 3, 1.5, "inf"])),
            lambda: cp.norm(M, self.pick(["fro", "nuc", 2])),
            lambda: cp.sum(self.pick([cp.log_sum_exp, cp.norm, cp.sum_squares])(M, axis=axis)),
            lambda: self.constant((4 - axis,), 0) @ cp.norm(M, 2, axis=axis),
            lambda: cp.mixed_norm(M, 2, 1),
            lambda: cp.quad_form(v, F.T @ F),
            lambda: -cp.log_det((S + S.T) / 2 + np.ceil(1 + np.abs(S.value).sum()) * np.eye(3)),
            lambda: cp.lambda_max((S + S.T) / 2),
            lambda: cp.quad_over_lin(v, self.constant((), 0.3)),
            lambda: sum(cp.pos(self.affine((), 1)) for _ in range(10)),
        ]
        if depth:
            ways += [
                lambda: cp.square(cp.pos(self.convex(0) / 5)),
                lambda: cp.logistic(self.convex(0)),
            ]
        return self.pick(ways)()

    def two_positive(self, shape):
        pair = [self.positive(shape), self.pick([self.positive(shape), self.constant(shape, 0.3)])]
        return pair[:: self.pick([1, -1])]

    def constraints(self):
        t, f, S = self.affine(self.pick(SHAPES)), self.convex(), self.affine((3, 3), 1)
        rows, e = [self.affine((), 1) for _ in range(7)], self.affine(self.pick(SHAPES[:3]), 1)
        return self.pick(
            [
                [t <= np.ceil(t.value) + 0.25],
                [e == e.value],
                [f <= np.ceil(f.value) + 0.5],
                [f <= np.ceil(f.value) + 0.5],
                [S >> -np.ceil(1 + np.linalg.norm(S.value)) * np.eye(3)],
                [row >= np.floor(row.value) - 0.25 for row in rows],
            ]
        )


def problem(seed):
    g = Generator(seed)
    cost = sum(g.constant((), 0.3) * g.convex() for _ in range(g.pick([1, 2]))) + g.affine(())
    constraints = [c for _ in range(g.pick([0, 1, 2])) for c in g.constraints()]
    for variable in cp.Problem(cp.Minimize(cost), constraints).variables():
        cost += cp.sum_squares(variable - g.pick([0, 1]))
    return cp.Problem(g.pick([cp.Minimize(cost), cp.Maximize(-cost)]), constraints)
