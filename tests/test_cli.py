import re

import pytest

from lupi_cvx.cli import main


def test_the_demo_certifies_five_fits_that_classify_well(capsys):
    assert main(["demo"]) == 0
    rows = re.findall(r"^(\w+) .* ([\d.]+)% +(\S+) +optimal$", capsys.readouterr().out, re.M)
    assert len(rows) == 5
    assert all(float(accuracy) > 88 and float(gap) < 1e-6 for _, accuracy, gap in rows)


def test_no_command_prints_the_usage(capsys):
    with pytest.raises(SystemExit, match="2"):
        main([])
    assert "usage: lupi-cvx" in capsys.readouterr().err
