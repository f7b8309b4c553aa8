"""The MNIST+ learning curve: SVM against SVM+ on 40 to 90 digits.

    python -m problems.experiments.mnist_plus mnist_plus.npz --figure curve.png
    python -m problems.experiments.mnist_plus --quick

MNIST+ is from Vapnik and Vashist (2009), with images from MNIST (LeCun, Cortes and Burges). The
task is 5 against 8 from 10×10 pixels, and Z holds 21 features of a poetic description of each
training image. The file holds X_train, Xstar_train, y_train, X_val, y_val, X_test and y_test.
"""

import argparse
import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from sklearn.preprocessing import normalize
from tqdm import tqdm

import lupi_cvx as lc

# Mean errors on the 1866 test rows, read off figure 5a of the paper: n -> (SVM, SVM+).
PUBLISHED = {
    40: (285, 261),
    50: (202, 191),
    60: (209, 187),
    70: (180, 165),
    80: (174, 153),
    90: (153, 139),
}


@dataclass(frozen=True)
class Grid:
    """The values to try. Kernel coefficients are multiples of scikit-learn's "scale"."""

    kernel: tuple[float, ...] = (0.25, 0.5, 0.7, 1, 1.4, 2, 2.8)
    C: tuple[float, ...] = (0.1, 0.3, 1, 3, 10, 100)
    privileged_kernel: tuple[float, ...] = (1 / 64, 1 / 16, 1 / 4, 1, 4)
    gamma: tuple[float, ...] = (0.001, 0.01, 0.1, 1, 10, 100)


QUICK_GRID = Grid((0.25, 1), (1, 10), (0.25,), (0.01, 1))


def rbf(rows: np.ndarray, multiple: float) -> lc.Kernel:
    return lc.Kernel("rbf", gamma=multiple / (rows.shape[1] * rows.var())).fit(rows)


def errors(fit: lc.Fit, features: np.ndarray, y: np.ndarray) -> int:
    return int(np.sum(fit.predict(features) != y))


def one_draw(
    digits: Mapping[str, np.ndarray], rows: np.ndarray, grid: Grid
) -> tuple[tuple[int, int], Counter[str]]:
    """Tune both models on the validation rows. Return their test errors and all fits' statuses."""
    X, Z, y = (digits[key][rows] for key in ("X_train", "Xstar_train", "y_train"))
    kernels = {multiple: rbf(X, multiple) for multiple in grid.kernel}
    train = {multiple: kernel.transform(X) for multiple, kernel in kernels.items()}
    validation = {
        multiple: kernel.transform(digits["X_val"]) for multiple, kernel in kernels.items()
    }
    privileged = {multiple: rbf(Z, multiple).transform(Z) for multiple in grid.privileged_kernel}
    statuses: Counter[str] = Counter()

    @cache
    def fitted(student: tuple[float, float], teacher: tuple[float, float] | None) -> lc.Fit:
        multiple, C = student
        if teacher is None:
            fit = lc.fit(lc.SVM(C), lc.Data(train[multiple], y))
        else:
            data = lc.Data(train[multiple], y, privileged[teacher[0]])
            fit = lc.fit(lc.SVMPlus(C, gamma=teacher[1]), data)
        statuses.update([fit.result.status, *(finding.code for finding in fit.findings)])
        return fit

    def validation_errors(student: tuple[float, float], teacher: tuple[float, float] | None) -> int:
        return errors(fitted(student, teacher), validation[student[0]], digits["y_val"])

    def test_errors(student: tuple[float, float], teacher: tuple[float, float] | None) -> int:
        features = kernels[student[0]].transform(digits["X_test"])
        return errors(fitted(student, teacher), features, digits["y_test"])

    students = list(product(grid.kernel, grid.C))
    teachers = list(product(grid.privileged_kernel, grid.gamma))
    with warnings.catch_warnings(action="ignore", category=lc.FitWarning):  # counted instead
        alone = student = min(students, key=lambda s: validation_errors(s, None))
        # The SVM has had its whole grid. SVM+ starts there, and searches each half of its own.
        teacher = min(teachers, key=lambda t: validation_errors(student, t))
        student = min(students, key=lambda s: validation_errors(s, teacher))
        teacher = min(teachers, key=lambda t: validation_errors(student, t))
    return (test_errors(alone, None), test_errors(student, teacher)), statuses


def draw(y: np.ndarray, n: int, seed: int) -> np.ndarray:
    """Return n training rows, half from each class."""
    rng = np.random.default_rng([n, seed])
    halves = [
        rng.choice(np.flatnonzero(y == label), n // 2, replace=False) for label in np.unique(y)
    ]
    return np.concatenate(halves)


def curve(
    digits: Mapping[str, np.ndarray], sizes: list[int], draws: int, grid: Grid, n_jobs: int = 1
) -> tuple[np.ndarray, Counter[str]]:
    """Return test errors of shape (sizes, draws, 2), SVM first, and the statuses of all fits."""
    samples = [draw(digits["y_train"], n, seed) for n in sizes for seed in range(draws)]
    jobs = Parallel(n_jobs, return_as="generator")(
        delayed(one_draw)(digits, rows, grid) for rows in samples
    )
    counts, statuses = zip(*tqdm(jobs, total=len(samples), disable=None), strict=True)
    return np.reshape(counts, (len(sizes), draws, 2)), sum(statuses, Counter())


def read(path: Path) -> dict[str, np.ndarray]:
    """Load the file, and divide each row of both views by its sum."""
    digits = dict(np.load(path))
    views = "Xstar_train", "X_train", "X_val", "X_test"
    return digits | {key: normalize(digits[key].astype(float), "l1") for key in views}


def made_up() -> dict[str, np.ndarray]:
    """Noisy linear labels in the file's layout, where Z is each row's slack under the true rule."""
    rng, digits = np.random.default_rng(0), {}
    for part, count in ("train", 120), ("val", 500), ("test", 1866):
        X = digits[f"X_{part}"] = rng.standard_normal((count, 10))
        digits[f"y_{part}"] = np.where(X[:, 0] + 0.5 * rng.standard_normal(count) > 0, 8, 5)
    margin = np.where(digits["y_train"] == 8, 1, -1) * digits["X_train"][:, 0]
    return digits | {"Xstar_train": np.maximum(0, 1 - 2 * margin)[:, None]}


def mean_and_error(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean over draws, and its standard error."""
    return counts.mean(axis=1), counts.std(axis=1, ddof=1) / np.sqrt(counts.shape[1])


def report(sizes: list[int], counts: np.ndarray, published: Mapping[int, tuple[int, int]]) -> None:
    """Print our test errors beside the published ones."""
    mean, error = mean_and_error(counts)
    gain, gain_error = mean_and_error(counts[..., 0] - counts[..., 1])
    print(f"{'n':>3}{'SVM':>15}{'SVM+':>15}{'errors saved':>15}")
    for i, n in enumerate(sizes):
        cells = [*zip(mean[i], error[i], strict=True), (gain[i], gain_error[i])]
        line = f"{n:>3}" + "".join(f"{f'{m:.1f} ± {e:.1f}':>15}" for m, e in cells)
        if n in published:
            line += f"   published {published[n][0]} and {published[n][1]}"
        print(line)


def plot(
    path: Path, sizes: list[int], counts: np.ndarray, published: Mapping[int, tuple[int, int]]
) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    ax, (mean, error) = figure.subplots(), mean_and_error(counts)
    for k, name in enumerate(["SVM", "SVM+"]):
        ax.plot(sizes, mean[:, k], "o-", color=f"C{k}", label=name)
        low, high = mean[:, k] - error[:, k], mean[:, k] + error[:, k]
        ax.fill_between(sizes, low, high, color=f"C{k}", alpha=0.15, linewidth=0)
        if published:
            reference = [published[n][k] for n in sizes]
            ax.plot(sizes, reference, "s:", color=f"C{k}", mfc="white", label=f"{name}, published")
    ax.set(xlabel="training rows", ylabel="test errors", xticks=sizes)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    figure.savefig(path, dpi=110)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("path", type=Path, nargs="?", help="the MNIST+ file")
    parser.add_argument("--quick", action="store_true", help="a small run on made-up data")
    parser.add_argument("--figure", type=Path, metavar="PATH", help="save the plot here")
    parser.add_argument("--jobs", type=int, default=1, help="the number of processes")
    arguments = parser.parse_args(argv)
    if arguments.quick:
        print("Made-up data, so there is no published figure to compare with.")
        digits, sizes, draws, grid, published = made_up(), [40, 60], 4, QUICK_GRID, {}
    elif arguments.path is None or not arguments.path.is_file():
        parser.error("give the path of the MNIST+ file, or --quick")
    else:
        digits = read(arguments.path)
        sizes, draws, grid, published = list(PUBLISHED), 12, Grid(), PUBLISHED
    counts, statuses = curve(digits, sizes, draws, grid, arguments.jobs)
    report(sizes, counts, published)
    print("fits:", ", ".join(f"{count} {word}" for word, count in statuses.most_common()))
    if arguments.figure:
        plot(arguments.figure, sizes, counts, published)


if __name__ == "__main__":
    main()
