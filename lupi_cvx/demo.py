"""What privileged information buys: noisy digits, with the clean images known only in training."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from lupi_cvx.convex.reports.table import text_table
from lupi_cvx.data import Data
from lupi_cvx.estimators import FormulationClassifier, PrivilegedClassifier
from lupi_cvx.estimators.base import Estimator
from lupi_cvx.features import CCA, Standardize
from lupi_cvx.formulations import (
    AnchoredERM,
    ConstrainedERM,
    CoRegularization,
    RegularizedERM,
    SVMPlus,
)

LABELLED, PAIRS, SPLITS, NOISE = 40, 500, 5, 6.0


def models() -> list[tuple[str, str, Estimator]]:
    """Return each model's name, a few words on how it uses Z, and the model."""
    baseline = FormulationClassifier(RegularizedERM(1.0, "logistic"), Standardize())
    uses = {
        "CCA alone": ConstrainedERM(loss="logistic"),
        "CCA, a teacher": AnchoredERM(RegularizedERM(0.1, "logistic"), loss="logistic"),
        "CCA, a second view": CoRegularization(0.1, loss="logistic"),
        "CCA, a slack model": SVMPlus(0.1, delta=1.0),
    }
    return [
        ("RegularizedERM", "nothing (baseline)", baseline),
        *(
            (
                type(formulation).__name__,
                use,
                FormulationClassifier(formulation, CCA(n_components=10)),
            )
            for use, formulation in uses.items()
        ),
        ("PrivilegedClassifier", "a teacher it chooses", PrivilegedClassifier()),
    ]


def split(seed: int) -> tuple[list[Data], np.ndarray, np.ndarray]:
    """Return training data with the clean images as Z and with noise as Z, and the test rows."""
    clean, digit = load_digits(return_X_y=True)
    rng, y = np.random.default_rng(seed), digit % 2
    X, noise = clean + NOISE * rng.standard_normal(clean.shape), rng.standard_normal(clean.shape)
    known, rest = train_test_split(
        range(len(y)), train_size=LABELLED, stratify=y, random_state=seed
    )
    pairs, test = rest[:PAIRS], rest[PAIRS:]
    data = [
        Data(X[known], y[known], Z[known], unlabelled=(X[pairs], Z[pairs])) for Z in (clean, noise)
    ]
    return data, X[test], y[test]


def run() -> int:
    """Print the comparison. Return 0 if every fit is certified optimal, and otherwise 1."""
    print("Odd or even? X is a digit's image with noise added. Z, seen only in training, is clean.")
    print(f"{LABELLED} labels, {PAIRS} unlabelled pairs, and the mean accuracy of {SPLITS} splits.")
    print("The images are scikit-learn's digits, by E. Alpaydin and C. Kaynak.\n", flush=True)
    splits, statuses = list(map(split, range(SPLITS))), set()
    rows = [["model", "uses Z for", "clean Z", "noise as Z", "largest gap", "status"]]
    for name, use, model in models():
        scores, results = [], []
        for both, X, y in splits:
            for data in both:
                model.fit(data.X, data.y, data.Z, unlabelled=data.unlabelled)
                scores.append(model.score(X, y))
                results.append(model.result_)
        gap, ended = max(r.certificate.gap for r in results), {r.status for r in results}
        means = (f"{mean:.1%}" for mean in np.reshape(scores, (SPLITS, 2)).mean(axis=0))
        rows.append([name, use, *means, f"{gap:.0e}", ", ".join(sorted(ended))])
        statuses |= ended
    print(text_table(rows, ["left", "left", "right", "right", "right", "left"]))
    print("\nThe gap bounds how far each objective is from its optimum, relative to it.")
    print("Z helps only if it says something: CCA with noise keeps the wrong directions of X.")
    print("PrivilegedClassifier tests Z first. For your own data, lupi_cvx.study gives intervals.")
    return int(statuses != {"optimal"})
