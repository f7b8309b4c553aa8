"""Every enclosure of a sum or a product, against fractions."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse as sp

from lupi_cvx.convex.certificates import dependence, matrix
from lupi_cvx.convex.certificates.matrix import Matrix, Sparse
from lupi_cvx.convex.intervals import Interval, length, total
from lupi_cvx.convex.linalg import maps
from lupi_cvx.convex.linalg.maps import LinearMap, Panel
from lupi_cvx.convex.proof.matrix import ExactMatrix
from lupi_cvx.convex.proof.rationals import exact

EPS = np.finfo(float).eps


def holds(box, truth):
    return all(abs(t - m) <= r for t, m, r in zip(truth, *map(exact, box), strict=True))


def wild(rng, *shape, spread=30):
    return rng.standard_normal(shape) * 2.0 ** rng.integers(-spread, spread + 1, shape)


def in_sparse(M):
    return LinearMap(sp.csr_array(M))


def in_panel(M):
    panel = Panel(sp.eye_array(len(M), format="csr"), M, np.arange(M.shape[1]))
    return LinearMap(sp.csr_array(M.shape), (panel,))


def in_left(M):
    panel = Panel(sp.csr_array(M), np.eye(M.shape[1]), np.arange(M.shape[1]))
    return LinearMap(sp.csr_array(M.shape), (panel,))


def every_product(A, x, offset=None):
    """Each way to enclose Ax + offset, and its true value."""
    offset = np.zeros(A.shape[0]) if offset is None else offset
    M, truth = Matrix.of(A), ExactMatrix.of_map(A).matvec(exact(x)) + exact(offset)
    quick = M.times(Interval.exact(x))[0].plus(Interval.exact(offset))
    return [quick, M.exactly(x, offset, dense=False), M.exactly(x, offset)], truth


@pytest.fixture(params=["multiplied out", "kept apart"])
def either_size(request, monkeypatch):
    monkeypatch.setattr(maps, "SMALL", maps.SMALL if request.param == "multiplied out" else 0)


every_store = pytest.mark.parametrize("store", [in_sparse, in_panel, in_left])


@pytest.mark.parametrize("spread", [0, 30, 200])
@pytest.mark.parametrize("seed", range(4))
def test_products_hold_the_truth_and_exact_ones_are_tight(seed, spread, either_size):
    rng = np.random.default_rng(seed)
    left, S = (wild(rng, 12, k, spread=spread) * (rng.random((12, k)) < 0.4) for k in (9, 8))
    panel = Panel(sp.csr_array(left), wild(rng, 9, 5, spread=spread), np.array([6, 0, 3, 2, 7]))
    A, x = LinearMap(sp.csr_array(S), (panel,)), wild(rng, 8, spread=spread)
    boxes, truth = every_product(A, x, -A.matvec(x))  # all but the rounding cancels
    assert all(holds(box, truth) for box in boxes)
    assert (boxes[2].radius <= 1e-29 * A.abs_matvec(x)).all()

    u, rows, transposed = wild(rng, 12), np.array([7, 2, 3]), ExactMatrix.of_map(A).T
    part, truth = Matrix.of(A).T[rows], transposed.matvec(exact(u))[rows]
    assert holds(part.exactly(u, np.zeros(3)), truth)
    assert holds(part.times(Interval.exact(u))[0], truth)


@every_store
@pytest.mark.parametrize("rows", [1, 3000])
def test_a_long_sum_that_rounds_the_same_way_each_time(store, rows, either_size):
    n = 400 if rows == 1 else 40
    M = np.tile(np.append(1.0, np.full(n, 0.49 * EPS)), (min(rows, 50), 1))
    boxes, truth = every_product(store(M), np.ones(n + 1))
    assert all(holds(box, truth) for box in boxes)


def test_a_long_sum_inside_one_entry(either_size):
    left = sp.csr_array(np.append(1.0, np.full(400, 0.49 * EPS))[None])
    A = LinearMap(sp.csr_array((1, 1)), (Panel(left, np.ones((401, 1)), np.arange(1)),))
    boxes, truth = every_product(A, np.ones(1))
    assert all(holds(box, truth) for box in boxes)


@every_store
@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize("size", [1e-200, 1.1e-152])
def test_products_that_underflow_are_not_taken_for_exact(store, width, size, either_size):
    boxes, truth = every_product(store(np.full((1, width), size)), np.full(width, size))
    assert all(holds(box, truth) for box in boxes)


@pytest.mark.parametrize(("left", "dense", "x"), [(1e-200, 1e-200, 1e200), (1e200, 1e-200, 1e-200)])
def test_underflow_within_a_panel(left, dense, x, either_size):
    panel = Panel(sp.csr_array([[left]]), np.array([[dense]]), np.arange(1))
    boxes, truth = every_product(LinearMap(sp.csr_array((1, 1)), (panel,)), np.array([x]))
    assert all(holds(box, truth) for box in boxes)


def test_the_low_half_of_a_small_product_underflows_first():
    for a, x in np.random.default_rng(0).uniform(1, 2, (20, 2)) * 2.0**-505:
        boxes, truth = every_product(in_sparse(np.array([[a]])), np.array([x]), np.array([-a * x]))
        assert all(holds(box, truth) for box in boxes)


def test_terms_too_far_apart_to_add_exactly():
    x = 2.0 ** np.array([400, 300, 200, 100, 0])
    boxes, truth = every_product(in_sparse(np.ones((1, 8))), np.append(x, -x[:3]))
    assert all(holds(box, truth) for box in boxes)


@np.errstate(all="ignore")
def test_sizes_that_overflow_give_no_enclosure():
    box = Matrix.of(in_sparse(np.array([[1e154, 1, -1e154]]))).exactly(
        np.array([1.2e154, 1, 1.2e154]), np.zeros(1)
    )
    assert np.isnan(box.mid + box.radius).all()


@every_store
def test_what_cancels_exactly_is_exactly_zero(store):
    M, x = np.array([[0.1, 0.7, -0.1, -0.7]]), np.array([0.3, 0.9, 0.3, 0.9])
    assert Matrix.of(store(M)).exactly(x, np.zeros(1)).size == 0


@every_store
def test_a_radius_is_carried_through(store, either_size):
    box = Matrix.of(store(np.array([[3.0, -5.0]]))).times(Interval(np.ones(2), np.ones(2) / 8))[0]
    assert holds(box, [-1]) and holds(box, [-3])


def test_intervals_round_outward():
    one, speck = np.ones(1), np.full(1, 1e-30)
    assert holds(Interval.exact(one).plus(Interval.exact(speck)), [1 + Fraction(1e-30)])
    assert holds(Interval(0 * one, one).plus(Interval(0 * one, speck)), [1 + Fraction(1e-30)])
    low, high = Interval(one, speck).ends
    assert low < 1 < high
    assert Interval.exact(one).ends == (1, 1)


def test_a_total_does_not_lose_more_as_it_grows():
    x = np.append(np.ones(8), np.full(120, 0.49 * EPS))
    assert abs(Fraction(total(x)) - sum(exact(x))) <= EPS * 8 / 2


@pytest.mark.parametrize("size", [1e-300, 1e300])
def test_a_length_neither_overflows_nor_underflows(size):
    assert length(np.array([3.0, 4.0]) * size) == pytest.approx(5 * size, rel=2 * EPS, abs=0)


def test_random_primes_are_primes_and_vary():
    primes = {dependence.random_prime(np.random.default_rng(seed)) for seed in range(20)}
    assert len(primes) == 20
    assert all(2**30 < p < 2**31 and (p % np.arange(2, 50_000)).all() for p in primes)

    class Loaded:  # its first draw passes Fermat's test, and is not a prime
        draws = iter([23497 * 46993 // 2, 2147483629 // 2])

        def integers(self, low, high):
            return next(self.draws)

    assert pow(2, 23497 * 46993 - 1, 23497 * 46993) == 1
    assert dependence.random_prime(Loaded()) == 2147483629


def test_the_checkers_matrix_survives_a_sort_of_scipys():
    M = sp.csr_array(([2.0, 1.0], [1, 0], [0, 2]), shape=(1, 2))
    held = Sparse.of(M)
    M.sort_indices()
    assert held.tocsr().toarray().tolist() == [[1.0, 2.0]]


@pytest.mark.parametrize("zeros", [0, 0.5, 0.99])
@pytest.mark.parametrize("size", [1.0, 1e-200])
def test_scipys_products_hold_the_truth(zeros, size, monkeypatch):
    monkeypatch.setattr(matrix, "MANY", 0)
    rng = np.random.default_rng(0)
    M = size * wild(rng, 40, 200, spread=3) * (rng.random((40, 200)) < 0.1)
    x = size * wild(rng, 200, spread=3) * (rng.random(200) >= zeros)
    for A in (Matrix.of(in_sparse(M)), Matrix.of(in_sparse(M.T)).T):
        box = A.times(Interval.exact(x))[0]
        assert A.sparse.packed and holds(box, ExactMatrix.of_floats(M).matvec(exact(x)))
        assert ((box.size == 0) == ((M != 0) @ (x != 0) == 0)).all()


def test_a_very_long_sum_is_tight_and_carries_its_radius():
    x = np.append(1.0, np.full(2000, 0.49 * EPS))
    A = Matrix.of(in_sparse(np.ones((1, len(x)))))
    box = A.times(Interval.exact(x))[0]
    assert holds(box, [sum(exact(x))]) and box.radius < 8 * EPS
    assert holds(A.times(Interval(0 * x, x))[0], [sum(exact(x))])


@pytest.mark.parametrize("rows", [np.arange(12), np.array([7, 2])])
def test_panels_that_share_a_matrix_are_read_together(rows, monkeypatch):
    monkeypatch.setattr(maps, "SMALL", 0)
    rng = np.random.default_rng(0)
    shared, lefts = wild(rng, 30, 4), wild(rng, 3, 12, 30) * (rng.random((3, 12, 30)) < 0.05)
    panels = (Panel(sp.csr_array(L), shared, rng.permutation(9)[:4]) for L in lefts)
    A = LinearMap(sp.csr_array((12, 9)), tuple(panels))
    part, truth, x = Matrix.of(A)[rows], ExactMatrix.of_map(A.take(rows)), wild(rng, 9, 2)
    assert len(part.panels) == 1
    both = part.times(Interval.exact(x))[0]
    assert all(holds(both.at((..., j)), truth.matvec(exact(x[:, j]))) for j in (0, 1))
    u = wild(rng, len(rows))
    for box in (part.T.times(Interval.exact(u))[0], part.T.exactly(u, np.zeros(9))):
        assert holds(box, truth.T.matvec(exact(u)))
    np.testing.assert_allclose(part.multiplied_out(), A.toarray()[rows])
