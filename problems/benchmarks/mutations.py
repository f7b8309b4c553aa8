"""Weaken each constant and safeguard of the checker in turn, and see that a test fails.

Run as ``python -m problems.benchmarks.mutations [WORD]``. It works on a copy of the checkout.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
CHECKER = Path("lupi_cvx/convex/certificates")

# For each file, what it says and a weaker thing to say.
MUTATIONS = {
    "constants.py": [
        ("ULPS = 4", "ULPS = 5"),
        ("NEAR = 256", "NEAR = 512"),
        ("LEVEL = 64", "LEVEL = 128"),
        ("REACH = 1024", "REACH = 2048"),
        ("PROBES = 8", "PROBES = 7"),
        ("OVERLAP = 1 / 32", "OVERLAP = 1 / 16"),
        ("PRIMES = 3", "PRIMES = 2"),
    ],
    "../intervals.py": [
        ("EVALUATION = 8", "EVALUATION = 4"),
        ("TINY = 2.0**-960", "TINY = 2.0**-1022"),
        (" + np.abs(lost))", ")"),
        (" * (1 + 2 * EPS))", ")"),
        (" + (self.radius > 0) * EPS * self.size", ""),
        ("np.abs(self.mid) + self.radius", "np.abs(self.mid)"),
        ("np.ldexp(4.0,", "np.ldexp(0.25,"),
        (" + 0 * bound", ""),
        ("high.sum(axis=-1) + (x - high).sum(axis=-1)", "x.sum(axis=-1)"),
        ("np.abs(x).max(axis=-1, initial=0.0)", "np.ones(x.shape[:-1])"),
    ],
    "matrix.py": [
        ("count * (EPS * size + TINY)", "EPS * size + count * TINY"),
        ("count * (EPS * size + TINY)", "count * EPS * size"),
        ("sum(axis=1) + depth", "sum(axis=1)"),
        (" and (np.abs(self.values) == 1).all())", ")"),
        ("self.counts.max(initial=0) <= 1 and ", ""),
        ("np.abs(F.values) != 1", "np.abs(F.values) > 1"),
        ("F.times(1.0 * used, absolute=True) != 0", "size != 0"),
        ("total(values * x.mid[columns])", "mid[i]"),
        ("len(values) * (2 * EPS * radius[i] + TINY)", "len(values) * TINY"),
        ("F.sums(radius))", "0 * result.high)"),
        (" + depth * TINY * reach.sum(axis=0)", ""),
        ("sizes @ x.radius + ", ""),
        ("F.times(x.radius, absolute=True)", "0 * mid"),
        ("absolute.dot(radius[at])", "0 * y"),
        ("size + count * TINY", "size"),
        ("uses[right.columns] = 2", "pass"),
        ("2 * EPS * np.abs(terms).sum(axis=1) + ", ""),
        (" + F.shape[1] * TINY", ""),
        (" + 2 * left", ""),
        ("left + TINY * underflows", "left"),
        (", TINY * underflows)", ", 0 * underflows)"),
        ("result.low = _rounded(F, self.low, self.low.size)[0]", "pass"),
    ],
    "dependence.py": [
        ("range(PRIMES)", "range(1)"),
        ("pivots is None or len(pivots) >", "pivots is not None and len(pivots) >"),
        ("> k - count", "> k - count + 1"),
        ("_sum([constants, M], p)", "M"),
        ("at = np.flatnonzero(x)", "at = np.arange(0)"),
        (" and (n % np.arange(3, 46_341, 2)).all()", ""),
    ],
    "equations.py": [
        ("np.where(size > 0,", "np.where(size >= 0,"),
        ("np.where(self.one_sided, 0.0, -low)", "0.0"),
        ("self.E.uses == 1", "self.E.uses >= 1"),
        ("(residual.radius + np.abs(tau)", "(np.abs(tau)"),
        (" + np.abs(tau) * slope.radius", ""),
        ("is_open | (E.T[np.flatnonzero(few)].uses > 0)", "is_open | is_touched"),
        ("residual.plus(self.E.times(step)[0]).at(rows)", "residual.at(rows)"),
        ("left.radius + 2 * EPS * left.size", "left.radius"),
        ("left.radius + 2 * EPS * left.size", "2 * EPS * left.size"),
        (" + TINY * (left.size > 0)", ""),
        (".plus(Interval.exact(-found.target))", ""),
        ("residual.plus(E.times(Interval(0 * radius, radius))[0])", "residual"),
        ("drift[basis] = np.abs(found.target)", "drift[basis] = 0"),
        (" * (found.target == 0)", ""),
        ("if not are_implied(", "if False and are_implied("),
        ("if not (drift <= self.allowed).all():", "if False:"),
        ("<= OVERLAP / 4", "<= OVERLAP"),
        (" and metric.min() > 0", ""),
        ("inverse_sigma = 2 *", "inverse_sigma = 1 *"),
        (".max() / OVERLAP", ".max()"),
        ("system.metric + TINY", "system.metric"),
    ],
    "../atoms/base.py": [
        ("np.maximum(f(low), f(high))", "f(high)"),
        ("value + EVALUATION * np.abs(value)", "value"),
        ("TINY * underflow", "TINY"),
        ("for end in u.ends", "for end in u.ends[:1]"),
        ("(np.abs(end * t) + size)", "size"),
        ("(np.abs(end * t) + size)", "np.abs(end * t)"),
        ("((t != 0) | is_curved)", "(t != 0)"),
        ("((t != 0) | is_curved)", "is_curved"),
        ("(least <= low) & (high <= most)", "least <= low"),
        ("(least <= low) & (high <= most)", "high <= most"),
    ],
    "../atoms/piecewise.py": [
        ("(1 + np.abs(self.weight)) * (t.size > 0)", "0"),
        ("(lost >= 0) & (edge > TINY)", "edge > TINY"),
        ("(lost >= 0) & (edge > TINY)", "lost >= 0"),
        ("t.ends[1] <= 0", "t.ends[0] <= 0"),
        ("t.size == 0", "t.ends[1] <= 0"),
    ],
    "../atoms/entropic.py": [
        ("t, 1 + self.weight)", "t, 0)"),
        ("high = t.ends[1]", "high = t.ends[0]"),
        (" + self.weight * (1 + np.abs(self._table(high).max(axis=1)))", ""),
        ("value + EVALUATION * size", "value"),
    ],
    "../atoms/separable.py": [
        ("t.ends[0] >= 0", "t.ends[1] >= 0"),
        ("(1 + self.weight) * (t.size > 0)", "0"),
        ("t, 1 + self.weight)", "t, 0)"),
        ("np.abs(own) + np.abs(weighted) + u", "0"),
        ("s * (np.abs(logs[0]) + np.abs(logs[1]) + 1)", "0"),
        ("(2 + np.abs(u / self.weight))", "1"),
        (" + underflow", ""),
    ],
    "../atoms/powers.py": [
        ("2 * EVALUATION * terms", "EVALUATION"),
    ],
    "../atoms/divergence.py": [
        ("np.maximum(x / np.abs(y), TINY)", "x / np.abs(y)"),
        ("value + EVALUATION * size", "value"),
        ("(low >= 0).all", "(high >= 0).all"),
        ("u.ends[1]", "u.mid"),
        ("second <= edge - error", "second <= edge"),
    ],
    "../atoms/ball.py": [
        ("length(u.size) * (1 + EVALUATION)", "length(u.size)"),
        ("length(u.size) * (1", "length(u.mid) * (1"),
        (" + TINY * u.size.any()", ""),
        ("(0.0, t.radius)", "(0.0, 0 * t.radius)"),
    ],
    "../atoms/cones.py": [
        ("u.radius * signs", "u.radius"),
        ("EVALUATION * (np.abs(mid) + radius) + ", ""),
        (" + TINY * (np.abs(mid) + radius > 0)", ""),
        ("s.ends[0][:, 0], length", "s.mid[:, 0], length"),
        ("tail * (1 + EVALUATION)", "tail"),
        (" + TINY * (tail > 0)", ""),
        (" & ~s.radius.any(axis=1)", ""),
        ("inside[k] = sum(rest) <= first", "inside[k] = True"),
        ("((S != 0) | (R != 0))", "(S != 0)"),
        ("(self.order + 2) * EPS", "0"),
        ("2 * total(R)", "0 * total(R)"),
        ("logs - EVALUATION * np.abs(logs)", "logs"),
    ],
    "../atoms/norms.py": [
        ("np.maximum(*np.abs(x.ends))", "np.abs(x.mid)"),
        ("norm * (1 + error)", "norm"),
        ("(0 * self.weight, u.radius)", "(0 * self.weight, 0 * u.radius)"),
    ],
    "../atoms/spectral.py": [
        (" + T.radius", ""),
        ("np.abs(T.mid - scaled @ Vt) + ", ""),
        ("stretch[:, None] * sigma", "sigma"),
    ],
    "../atoms/nonsymmetric.py": [
        ("for y in (y_low, y_high)", "for y in (y_low,)"),
        ("for y in (y_low, y_high)", "for y in (y_high,)"),
        ("logs[0] - logs[1] - error", "logs[0] - logs[1]"),
        ("x + TINY <=", "x <="),
        ("(x <= 0) & (y_low >= 0)", "(y_low >= 0)"),
        (" & (y_low >= 0) & (y_high <= z)", " & (y_high <= z)"),
        (" & (y_high <= z)", ""),
        ("room >= error", "room >= 0"),
        (" & (x >= 0) & (y >= 0)", " & (x >= 0)"),
        (" & (x >= 0) & (y >= 0)", " & (y >= 0)"),
    ],
    "check.py": [
        (" * self.form.mask(LinearConstraint)", ""),
        ("np.abs(cost.mid) - cost.radius", "np.abs(cost.mid)"),
        ("near.size * t.radius, ", ""),
        (", np.abs(point.theta) * drift", ""),
        ("(t.at(held).ends[1] <= 0).all()", "True"),
        ("<= NEAR * size[at]", "<= size[at]"),
        ("t.plus(self.A.times(step)[0])", "t"),
        ("near.plus(step), ", "near, "),
        ("if not all(atom.contains(", "if False and all(atom.contains("),
        ("if not all(atom.admits(", "if False and all(atom.admits("),
        ("if len(form.totals):", "if False:"),
        (" + 2 * EPS * np.abs(flat).sum()", ""),
        ("bound if np.isfinite(bound) else np.inf", "bound"),
    ],
    "rays.py": [
        ("> side.near.size @ feasibility.allowed_rows", "> 0"),
        ("< -side.near.size @ recession.allowed_costs", "< 0"),
    ],
    "level.py": [
        ("np.fmin(point.size, ", "np.fmax(point.size, "),
        ("np.minimum(atom.envelope(u[rows]), dearest[rows])", "atom.envelope(u[rows])"),
        ("np.minimum(atom.envelope(u[rows]), dearest[rows])", "dearest[rows]"),
        ("min(2 * own, excused)", "excused"),
        ("min(2 * own, excused)", "2 * own"),
        ("np.fmin(slopes[rows], chord)", "slopes[rows]"),
        ("min(excused, dearest[rows] @ error[rows])", "excused"),
        ("if np.isfinite(level) else 0.0", ""),
        ("LEVEL * sum(squares)", "1024 * LEVEL * sum(squares)"),
        ("posinf=0.0", "posinf=np.inf"),
    ],
    "bounds.py": [
        ("max(self.lower, -self.upper, 0.0)", "max(abs(self.lower), abs(self.upper))"),
        ("width < np.inf and ", ""),
        ("lower.near.size @ upper.drift + ", ""),
        (" + upper.near.size @ lower.drift", ""),
        ("min(low - drift, value)", "low - drift"),
        ("max(high + drift, value)", "high + drift"),
        ("min(self.lower - error, audit.value)", "min(self.lower, audit.value)"),
        ("min(self.lower - error, audit.value)", "self.lower - error"),
        ("max(self.upper, audit.value) + error", "self.upper + error"),
        ("max(self.upper, audit.value) + error", "max(self.upper, audit.value)"),
        ("min(floor + 2 * widening, ", "max(floor + 2 * widening, "),
        (" if self.certificate.is_zero else 0.0", ""),
        ("if not self.lower <= self.upper:", "if False:"),
    ],
    "../storage/recheck.py": [
        ("seed=None", "seed=0"),
        ("floor=min(said.floor, own.floor)", "floor=said.floor"),
        ("agree and both_close", "both_close"),
        ("feasibility.upper(feasibility.point(theta)).bound == np.inf", "False"),
    ],
}


def main(word=""):
    survivors = count = 0
    with tempfile.TemporaryDirectory() as copy:
        for folder in ("lupi_cvx", "problems", "tests"):
            shutil.copytree(ROOT / folder, Path(copy, folder))
        shutil.copy(ROOT / "pyproject.toml", copy)
        for name, changes in MUTATIONS.items():
            path = Path(copy, CHECKER, name)
            source = path.read_text()
            for strong, weak in (change for change in changes if word in name + change[0]):
                path.write_text(source.replace(strong, weak, 1))
                shutil.rmtree(path.parent / "__pycache__", ignore_errors=True)
                command = [sys.executable, "-m", "pytest", "-xq", "tests/convex/checker"]
                command += ["-k", "not listed_weakening"]
                count += 1
                if subprocess.run(command, cwd=copy, capture_output=True).returncode != 1:
                    survivors += 1
                    print(f"no test fails: {name}: {strong!r} → {weak!r}", flush=True)
            path.write_text(source)
    print(f"{count} weakenings, {survivors} unnoticed")


if __name__ == "__main__":
    main(*sys.argv[1:])
