import re
from pathlib import Path

import numpy as np
import pytest

from lupi_cvx.cli import main


def test_the_demo_shows_certified_gains_as_the_readme_does(capsys):
    assert main(["demo"]) == 0
    row = r"^ *(\w+)  .* ([\d.]+)% +([\d.]+)% +(\S+) +optimal$"
    rows = re.findall(row, capsys.readouterr().out, re.M)
    clean, noise, gaps = np.array([numbers for _, *numbers in rows], float).T
    assert len(rows) == 6 and (gaps < 1e-6).all()
    assert (clean[1:] > clean[0] + 1).all() and noise[-1] > noise[0] - 1.5
    shown = re.findall(row, (Path(__file__).parents[1] / "README.md").read_text("utf-8"), re.M)
    assert [float(each[1]) for each in shown] == pytest.approx(clean, abs=0.3)


def test_no_command_prints_the_usage(capsys):
    with pytest.raises(SystemExit, match="2"):
        main([])
    assert "usage: lupi-cvx" in capsys.readouterr().err
