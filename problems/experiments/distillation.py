"""The four synthetic experiments of Lopez-Paz, Bottou, Schölkopf and Vapnik (2016)."""

from dataclasses import replace
from functools import partial

import numpy as np

import lupi_cvx as lc
from lupi_cvx import datasets
from problems.experiments import report

TRAIN, TEST = 200, 5000
GAMMA = 1 / TRAIN
COLUMNS = ("teacher", "plain", "distilled")


def moved_for_testing(n, random_state):
    """The fourth as its authors coded it: one J for the training rows, another for the rest."""
    rows = datasets.make_relevant_features(n, random_state=random_state)
    X = np.r_[rows.X[:TRAIN], random_state.permutation(rows.X[TRAIN:], axis=1)]
    return replace(rows, X=X)


def rowwise(privileged):
    return partial(datasets.make_rowwise_features, privileged=privileged)


EXPERIMENTS = {
    "1. clean labels": datasets.make_clean_labels,
    "2. clean features": datasets.make_clean_features,
    "3. relevant features": datasets.make_relevant_features,
    "4. z = three values": rowwise("values"),
    "4. z = x masked": rowwise("masked"),
    "4. z = three terms": rowwise("terms"),
    "4. new J for testing": moved_for_testing,
}
PUBLISHED = {1: (96, 88, 95), 2: (90, 68, 70), 3: (98, 89, 97), 4: (96, 55, 56)}


def trial(rng, generator):
    rows = generator(TRAIN + TEST, random_state=rng)
    train, test = rows[:TRAIN], rows[TRAIN:]
    fit = partial(lc.fit, features=lc.Standardize())
    logistic = lc.RegularizedERM(GAMMA, "logistic")
    teacher = fit(logistic, lc.Data(train.Z, train.y))
    plain = fit(logistic, lc.Data(train.X, train.y))
    student = lc.GeneralizedDistillation(teacher, temperature=1.0, imitation=1.0, gamma=GAMMA)
    distilled = fit(student, lc.Data(train.X, train.y, train.Z))
    predictions = teacher.predict(test.Z), plain.predict(test.X), distilled.predict(test.X)
    return [100 * np.mean(labels == test.y) for labels in predictions]


def run(runs, quick):
    accuracy = report.Table("Test accuracy in percent", "experiment", COLUMNS)
    gain = report.Table("Distilled minus plain, on the same rows", "experiment", ("gain",))
    for name, generator in EXPERIMENTS.items():
        figures = np.array(report.repeat(trial, runs, (7, int(name[0])), generator))
        accuracy.add(name, figures)
        gain.add(name, np.diff(figures[:, 1:]))
    published = report.Table("Published accuracy in percent", "experiment", COLUMNS)
    for number, figures in PUBLISHED.items():
        published.add(number, [figures])
    return {"accuracy": accuracy, "gain": gain, "published": published}


def plot(figure, tables):
    axes = figure.subplots()
    report.bars(axes, tables["accuracy"], COLUMNS, "Generalized distillation", "test accuracy, %")
    axes.set_xlim(45, 100)
    figure.set_figheight(4.2)


def main(argv=None):
    return report.main(__doc__, run, plot, runs=100, quick_runs=10, argv=argv)


if __name__ == "__main__":
    main()
