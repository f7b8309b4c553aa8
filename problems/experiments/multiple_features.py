"""Does one view of a handwritten digit help to learn from another?

    python -m problems.experiments.multiple_features mfeat.npz --figure curves.png
    python -m problems.experiments.multiple_features --quick

The Multiple Features digits are by R. Duin, from the UCI Machine Learning Repository. The file
holds the digits y and the views fou, fac, kar, pix, zer and mor, each of 2000 rows. The task is
odd against even, with linear models. A quarter of the rows serve as unlabelled pairs.
"""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import train_test_split

import lupi_cvx as lc
from lupi_cvx.studies import Method, Study, study
from lupi_cvx.studies.methods import default_formulations

# (X, Z): a weak student with a rich teacher, and a rich student with a compact teacher.
VIEWS = [("zer", "fac"), ("kar", "mor")]
FULL: dict[str, Any] = {"sizes": [50, 100, 200]}
QUICK: dict[str, Any] = {"sizes": [24], "inner_cv": 2}


def methods(quick: bool) -> list[Method]:
    """The default formulations, and ConstrainedERM, which sees Z only through CCA coordinates."""
    constrained = lc.ConstrainedERM(3.0, "logistic")
    if quick:
        teacher = lc.RegularizedERM(0.03, "logistic")
        return [
            Method(formulation, {}, baseline_grid={}, features=features)
            for formulation, features in [
                (constrained, lc.CCA(n_components=2)),
                (lc.AnchoredERM(teacher, radius=3.0, loss="logistic"), None),
                (lc.CoRegularization(loss="logistic"), None),
                (lc.SVMPlus(delta=0.1), None),
            ]
        ]
    radii = [3, 0.9, 9]
    # Without Z, CCA only whitens X, so the baseline chooses among principal components.
    grid = {"radius": radii, "features__n_components": [None, 20, 6]}
    return [
        Method(constrained, grid, features=lc.CCA()),
        *default_formulations("classification", None),
    ]


def run(digits: Mapping[str, np.ndarray], quick: bool, n_jobs: int = 1) -> dict[str, Study]:
    """Return one study for each pair of views."""
    y = digits["y"]
    labelled, rest = train_test_split(np.arange(len(y)), test_size=0.25, stratify=y, random_state=0)
    studies = {}
    for student, teacher in VIEWS:
        X, Z = digits[student], digits[teacher]
        studies[f"X = {student}, Z = {teacher}"] = study(
            X[labelled],
            np.where(y[labelled] % 2, "odd", "even"),
            Z[labelled],
            methods(quick),
            unlabelled=(X[rest], Z[rest]),
            n_jobs=n_jobs,
            **(QUICK if quick else FULL),
        )
    return studies


def made_up() -> dict[str, np.ndarray]:
    """Views in the file's layout: fac is a clean teacher for zer, and mor is pure noise."""
    rng, y = np.random.default_rng(0), np.repeat(np.arange(10), 120)
    signal = 2.0 * (y % 2) - 1
    views = {"zer": (30, 1.5), "fac": (2, 3.0), "kar": (30, 1.5), "mor": (2, 0.0)}
    digits = {"y": y}
    for name, (width, strength) in views.items():
        digits[name] = rng.standard_normal((len(y), width))
        digits[name][:, 0] += strength * signal
    return digits


def report(title: str, result: Study) -> None:
    print(f"\n{title}\n{result}\nGain in points, by training rows:")
    for method in result.scores:
        gains = (result.gain(method, size) for size in range(len(result.sizes)))
        cells = (
            f"{n}: {100 * gain.mean:+.1f} ± {100 * gain.error:.1f}"
            for n, gain in zip(result.sizes, gains, strict=True)
        )
        print(f"  {method:<18}" + "".join(f"{cell:<20}" for cell in cells).rstrip())


def plot(path: Path, studies: Mapping[str, Study]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.9), layout="constrained")
    for ax, (title, result) in zip(figure.subplots(1, len(studies)), studies.items(), strict=True):
        result.plot(ax).set_title(title)
        ax.get_legend().remove()
    legend = ax.get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=4, frameon=False, fontsize="small")
    figure.savefig(path, dpi=80)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("path", type=Path, nargs="?", help="the Multiple Features file")
    parser.add_argument("--quick", action="store_true", help="a small run on made-up data")
    parser.add_argument("--figure", type=Path, metavar="PATH", help="save the plot here")
    parser.add_argument("--jobs", type=int, default=1, help="the number of processes")
    arguments = parser.parse_args(argv)
    if arguments.quick:
        print("Made-up data.")
    elif arguments.path is None or not arguments.path.is_file():
        parser.error("give the path of the Multiple Features file, or --quick")
    digits = made_up() if arguments.quick else dict(np.load(arguments.path))
    studies = run(digits, arguments.quick, arguments.jobs)
    for title, result in studies.items():
        report(title, result)
    if arguments.figure:
        plot(arguments.figure, studies)


if __name__ == "__main__":
    main()
