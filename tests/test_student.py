"""The student alone: what it holds, its file, and the pickled state of all that hold one."""

import json
import pickle
import pickletools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import SVC

import lupi_cvx as lc
from lupi_cvx.cli import main
from lupi_cvx.convex.storage import archive
from tests.samples import GROUPS, every_formulation, name, views

X, Z, y, target = views()
NEW, _, NEW_Y, NEW_TARGET = views(25, seed=5)
STAGES = [None, lc.CCA(), [lc.Standardize(), lc.Kernel()], [lc.Kernel("poly", degree=2), lc.CCA()]]


def holds_Z(content):
    scaled = (Z - Z.mean(axis=0)) / Z.std(axis=0)
    secrets = np.r_[Z.ravel(), scaled.ravel(), Z.mean(axis=0), 1 / Z.std(axis=0)]
    # The leading six bytes of each number, so that its last digits may differ.
    return any(number.tobytes()[2:] in content for number in secrets)


@pytest.mark.parametrize(
    "estimator",
    [
        lc.SVMPlusClassifier(),
        lc.SVMPlusClassifier(kernel="linear", standardize=False),
        lc.FormulationClassifier(lc.CoRegularization(), lc.Kernel()),
        lc.FormulationClassifier(lc.MarginTransfer(), [lc.Standardize(), lc.Kernel()]),
        lc.FormulationRegressor(lc.SVRPlus(), lc.Standardize()),
    ],
    ids=lambda estimator: name(getattr(estimator, "formulation", None)),
)
def test_an_estimator_keeps_Z_only_when_asked(estimator):
    labels = (
        target if isinstance(estimator, lc.FormulationRegressor) else np.digitize(target, [-1, 1])
    )
    slim, whole = (
        clone(estimator).set_params(keep_fits=k).fit(X, labels, Z=Z) for k in (False, True)
    )
    assert not holds_Z(pickle.dumps(slim)) and holds_Z(pickle.dumps(whole))
    assert not hasattr(slim, "fits_") and not hasattr(np.ravel(slim.result_)[0], "values")
    for original in slim, whole:
        restored = pickle.loads(pickle.dumps(original))
        assert_array_equal(restored.predict(NEW), whole.predict(NEW))
        assert restored.certificate_ == whole.certificate_
    assert restored.fits_[0].result.values.keys() == whole.fits_[0].result.values.keys()
    assert not holds_Z(pickle.dumps(whole.set_params(keep_fits=False).fit(X, labels, Z=Z)))


def test_a_kernel_estimator_is_about_the_size_of_an_svc():
    X, Z, y, _ = views(300)
    ours, peer = lc.SVMPlusClassifier().fit(X, y, Z=Z), SVC().fit(X, y)
    assert len(pickle.dumps(ours)) < 3 * len(pickle.dumps(peer))
    with pytest.raises(AttributeError, match="keep_fits=True"):
        ours.result_.save("run.npz")


def test_an_estimator_refuses_corrections_that_read_Z():
    with pytest.raises(ValueError, match="view='X'"):
        lc.FormulationClassifier(lc.SVMPlusMTL()).fit(X, y, Z=Z, groups=GROUPS)


def saved(model, path):
    model.save(path)
    return lc.load(path)


@pytest.mark.parametrize(("formulation", "data"), every_formulation(), ids=name)
def test_every_student_holds_nothing_of_Z_and_survives_its_file(formulation, data, tmp_path):
    if hasattr(formulation, "agreement_radius"):
        formulation = replace(formulation, agreement_radius="auto")
    fit, path = lc.fit(formulation, data, STAGES[2]), tmp_path / "student"
    assert type(fit.student) is lc.Model
    assert_array_equal(saved(fit.student, path).predict(NEW), fit.shared.predict(NEW))
    assert not holds_Z(path.read_bytes() + pickle.dumps(fit.student))


@pytest.mark.parametrize("features", STAGES, ids=str)
@pytest.mark.parametrize(
    "pair",
    [
        (False, True),
        ("né", "oui"),
        (b"a", b"\xff"),
        np.uint8([3, 200]),
        np.float32([0.1, 2]),
        np.array(["2020", "2021"], "M8[D]"),
    ],
    ids=str,
)
def test_labels_names_and_groups_survive_the_file(features, pair, tmp_path):
    frame = pd.DataFrame(X, columns=pd.MultiIndex.from_product([["a", "b"], [1, 2]]))
    data = lc.Data(frame, np.asarray(pair)[(y > 0) * 1], Z, groups=GROUPS)
    fit = lc.fit(lc.SVMPlusMTL(view="X"), data, features)
    student = saved(fit.student, tmp_path / "student.npz")
    assert_array_equal(student.decision_function(X, GROUPS), fit.decision_function(X, GROUPS))
    assert_array_equal(student.classes, data.y[[y.argmin(), y.argmax()]], strict=True)
    with pytest.raises(ValueError, match="another order"):
        student.predict(frame.iloc[:, ::-1], GROUPS)


def test_what_cannot_be_saved_is_refused_and_nothing_is_lost(tmp_path, capsys):
    path, fit = tmp_path / "student.npz", lc.fit(lc.SVM(), lc.Data(X, y))
    fit.student.save(path)
    own = lc.fit(lc.SVM(), lc.Data(X, y), lc.Kernel(lambda A, B: A @ B.T))
    for model, message in (own.student, "function of your own"), (fit, r"fit\.student\.save"):
        with pytest.raises(ValueError, match=message):
            model.save(path)
    assert_array_equal(lc.load(path).coef, fit.coef)
    assert main(["check", str(path)]) == 2 and "holds a model" in capsys.readouterr().err


def rewritten(path, change):
    arrays = archive.read(str(path))
    header = json.loads(arrays["model"].tobytes())
    change(header, arrays)
    with open(path, "w+b") as file:
        archive.write(
            file, arrays | {"model": np.frombuffer(json.dumps(header).encode(), np.uint8)}
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda h, a: a.update(version=np.array(4)), "newer"),
        (lambda h, a: h.update(width=5), "does not fit"),
        (lambda h, a: h.update(weights="absent"), "is missing"),
        (lambda h, a: h.update(link="probit"), "link is unknown"),
        (lambda h, a: h["maps"][1].update(kind="function"), "unknown kind"),
        (lambda h, a: h["maps"][1].update(gamma=-1.0), "out of range"),
        (lambda h, a: h["classes"].update(type="object"), "known type"),
        (lambda h, a: h["classes"].update(values=[1.0]), "classes do not fit"),
        (lambda h, a: h.update(corrections=[{"group": 1, "model": dict(h)}]), "corrections"),
        (lambda h, a: a.update({h["intercept"]: np.array([np.nan])}), "NaN"),
    ],
)
def test_a_bad_file_is_refused_by_name(change, message, tmp_path):
    lc.fit(lc.SVM(), lc.Data(X, y), STAGES[2]).student.save(path := tmp_path / "student.npz")
    rewritten(path, change)
    with pytest.raises(ValueError, match=f"student.npz.*{message}"):
        lc.load(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="truncated"):
        lc.load(path)


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("indices", lambda a: a + 1, "indices"),
        ("indices", lambda a: a / 2, "indices"),
        ("indptr", lambda a: a[::-1], "indices"),
        ("data", lambda a: a[1:], "indices"),
        ("data", lambda a: a[None], "vector"),
        ("triangle", lambda a: a.T, "Cholesky"),
        ("triangle", lambda a: 0 * a, "Cholesky"),
    ],
)
def test_bad_sparse_rows_and_triangles_are_refused(member, change, message, tmp_path):
    def spoil(header, arrays):
        name = (header["maps"][0] | header["maps"][0]["rows"])[member]
        arrays[name] = np.ascontiguousarray(change(arrays[name]))

    fit = lc.fit(lc.RegularizedERM(), lc.Data(sparse.csr_array(X), y), [lc.Kernel(), lc.Kernel()])
    fit.student.save(path := tmp_path / "student.npz")
    rewritten(path, spoil)
    with pytest.raises(ValueError, match=message):
        lc.load(path)


@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_and_scores_are_scikit_learns(classes):
    labels, truth = (np.digitize(t, [0, 1][: classes - 1]) for t in (target, NEW_TARGET))
    fit = lc.fit(lc.SoftmaxRegression(1 / 60), lc.Data(X, labels))
    peer, weights = LogisticRegression(tol=1e-12).fit(X, labels), np.arange(25)
    for model in fit, fit.student:
        assert_allclose(model.predict_proba(NEW), peer.predict_proba(NEW), atol=1e-5)
        assert model.score(NEW, truth, weights) == pytest.approx(peer.score(NEW, truth, weights))
    with pytest.raises(ValueError, match="none of the model's classes"):
        fit.score(NEW, truth.astype(str))


def test_a_regression_scores_r2_and_only_a_link_gives_probabilities():
    fit = lc.fit(lc.RegularizedERM(1 / 60), lc.Data(X, target))
    assert fit.score(NEW, NEW_TARGET) == pytest.approx(
        Ridge().fit(X, target).score(NEW, NEW_TARGET)
    )
    svm = lc.fit(lc.SVM(), lc.Data(X, y))
    assert not any(hasattr(model, "predict_proba") for model in (fit, svm, svm.student))
    assert_array_equal(pd.DataFrame(svm.kkt())["alpha"], svm.kkt()["alpha"])


def modules_named(thing):
    names = (arg for _, arg, _ in pickletools.genops(pickle.dumps(thing)) if isinstance(arg, str))
    return {
        name for name in names if name.startswith(("lupi_cvx", "scipy", "sklearn", "functools"))
    }


@pytest.mark.parametrize("features", STAGES, ids=str)
def test_a_pickle_names_only_its_own_class_and_opens_whole(features):
    fit = lc.fit(lc.MarginTransfer(), lc.Data(X, y, Z), features)
    assert modules_named(fit) == {"lupi_cvx.fitting"}
    assert modules_named(fit.student) == {"lupi_cvx.model"}
    assert modules_named(fit.result) == {"lupi_cvx.convex.result"}
    assert modules_named(lc.SVMPlusClassifier(keep_fits=True).fit(X, y, Z=Z)) == {
        "lupi_cvx.estimators.svm_plus"
    }
    restored = pickle.loads(pickle.dumps(fit))
    assert str(restored) == str(fit) and restored.privileged is restored.teacher
    assert restored.result.at(restored.result.values).status == "optimal"
    assert_array_equal(restored.teacher.predict(Z), fit.teacher.predict(Z))
    for new, old in zip(restored.features[:1], fit.features, strict=False):
        assert_array_equal(new.transform_privileged(Z), old.transform_privileged(Z))
    with pytest.raises(ValueError, match="newer"):
        restored.__setstate__(fit.__getstate__() | {"version": 4})
