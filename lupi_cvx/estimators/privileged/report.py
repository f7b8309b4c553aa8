"""What a search chose, as plain numbers and in words."""

from typing import Any

import numpy as np

from lupi_cvx.estimators.privileged.ridges import EVIDENCE
from lupi_cvx.estimators.privileged.search import FEWEST_WITH_Z, Search, Student


def choice(search: Search, student: Student) -> dict[str, Any]:
    """The ``choice_`` of an estimator. It holds no column of Z, and nothing of any row."""
    teacher = student.trial and student.trial.teacher
    errors = {"student": student.errors, "no teacher": search.untaught.errors}
    if search.can_judge_Z:
        errors["teacher on XZ"] = search.on_both.errors
        errors["teacher on X"] = search.on_X.errors[search.data.has_Z]
    uses_Z, share = bool(teacher and teacher.view == "XZ"), 0.0
    if teacher and uses_Z:
        view = search.data.joint_view()
        share = teacher.columns.shares(np.asarray(view.X), view.y)[search.X.shape[1] :].sum()
    return {
        "uses_Z": uses_Z,
        "teacher_view": teacher.view if teacher else None,
        "Z_share": float(share),
        "trust": float(student.trust),
        "kernel": "linear" if student.tuned.width is None else "rbf",
        "width": student.tuned.width,
        "ridge": student.tuned.ridge,
        "Z_lead": search.Z_lead,
        "errors": {name: float(np.mean(each)) for name, each in errors.items()},
    }


def reason(search: Search, student: Student, chosen: dict[str, Any]) -> str:
    """The ``reason_`` of an estimator, whose ``choice_`` is ``chosen``."""
    errors, has_pairs = chosen["errors"], search.data.Z_unlabelled is not None
    if not search.can_judge_Z:
        lines = [f"Z is not used: judging it takes {FEWEST_WITH_Z} labelled rows with Z."]
    else:
        if chosen["uses_Z"]:
            verdict = "Z is used."
        elif search.Z_lead <= EVIDENCE:
            verdict = "Z is not used: the evidence that it makes a better teacher is weak."
        else:
            verdict = "Z is not used: it makes a better teacher, but no clearly better student."
        lines = [
            verdict,
            f"The best teacher on X and Z has a held-out error of {errors['teacher on XZ']:.3g}, "
            f"against {errors['teacher on X']:.3g} on X alone: a lead of {search.Z_lead:.1f} "
            "standard errors.",
            *["Gains from Z usually need unlabelled pairs, and there are none."] * (not has_pairs),
        ]
    if student.trial is not None:
        teacher = student.trial.teacher
        focus = " on the most relevant columns" if teacher.columns.focus else ""
        lines.append(
            f"The teacher has {_model(teacher.width, teacher.ridge)}{focus}, and Z has "
            f"{chosen['Z_share']:.0%} of its input's variance. Each of its scores has a weight of "
            f"{student.trust:.2g}, and each label of 1."
        )
    taught = f", against {errors['no teacher']:.3g} with" if student.trust else ", and it has"
    lines.append(
        f"The student has {_model(student.tuned.width, student.tuned.ridge)}. Its held-out error "
        f"is {errors['student']:.3g}{taught} no teacher."
    )
    return "\n".join(lines)


def _model(width: float | None, ridge: float) -> str:
    kernel = "a linear kernel" if width is None else f"an RBF kernel of γ = {width:g}"
    return f"{kernel} and a ridge of {ridge:.3g}"
