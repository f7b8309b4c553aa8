"""The built manual: what its API reference shows, and that it needs no other host."""

import html
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import lupi_cvx as lc

ROOT = Path(__file__).parents[1]
ESTIMATOR = ["fit", "predict", "score", "set_params"]
STAGE = ["fit", "transform", "transform_privileged"]
METHODS = {
    "Fit": ["predict", "decision_function", "predict_proba", "score"],
    "SVMPlusClassifier": [*ESTIMATOR, "decision_function"],
    "FormulationClassifier": [*ESTIMATOR, "decision_function", "predict_proba"],
    "FormulationRegressor": ESTIMATOR,
    "SVMPlus": ["build", "baseline"],
    **dict.fromkeys(["CCA", "Kernel", "Standardize"], STAGE),
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    pytest.importorskip("sphinx")
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "sphinx", "-q", "-W", "docs", folder]
    subprocess.run(command, cwd=ROOT, check=True)
    return folder


def test_the_reference_shows_what_is_public_and_formulas_need_no_network(site):
    # One test, so that parallel workers do not each build the site.
    pages = {page: page.read_text(encoding="utf-8") for page in site.rglob("*.html")}

    entries = re.findall(
        r'<dt class="sig[^>]* id="([^"]+)">(.*?)</dt>', "".join(pages.values()), re.S
    )
    shown = {name: html.unescape(re.sub("<[^>]+>", "", text)) for name, text in entries}
    public = [name for name in lc.__all__ if not inspect.ismodule(getattr(lc, name))]
    public += [f"{owner}.{method}" for owner, methods in METHODS.items() for method in methods]
    assert [name for name in public if f"lupi_cvx.{name}" not in shown] == []
    private = re.compile(r"[( ](_\w+|maps|outcome|form|user|\*args)[=,)]")
    assert [text for text in shown.values() if private.search(text)] == []

    loaded = {
        (page.parent, address)
        for page, text in pages.items()
        for address in re.findall(r'<(?:script|link|img)\b[^>]*?(?:src|href)="([^"?#]+)', text)
    }
    assert any("mathjax" in address for _, address in loaded)
    assert [address for folder, address in loaded if not (folder / address).is_file()] == []
