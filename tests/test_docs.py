import re
from pathlib import Path

import pytest

from lupi_cvx.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_the_code_runs_and_the_links_lead_somewhere(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for name, content in re.findall(r"as `([\w.]+)`:\n\n```text\n(.*?)^```", text, re.M | re.S):
        Path(name).write_text(content, encoding="utf-8")
    for command, shown in re.findall(
        r"^```console\n\$ lupi-cvx (.*?)\n(.*?)^```", text, re.M | re.S
    ):
        main(command.split())
        assert re.fullmatch(
            ".*".join(map(re.escape, shown.split("...\n"))), capsys.readouterr().out, re.S
        )
    for block in re.findall(r"^```python\n(.*?)^```", text, re.M | re.S):
        exec(compile(block, str(page), "exec"), namespace)
    links = re.findall(r"\]\(([\w./-]+\.(?:md|py))[#)]", text)
    assert [link for link in links if not (page.parent / link).exists()] == []
