"""A study finds the rows that it recorded, so that it repeats no run."""

import runpy
from pathlib import Path

import pytest

STUDY = Path(__file__).parents[1] / "benchmarks" / "_study.py"


@pytest.mark.parametrize(("value", "cell"), [(0.0, "0"), (1 / 3, "0.333333"), (None, ""), (7, "7")])
def test_a_row_is_found_by_the_value_that_was_recorded(value, cell, tmp_path):
    study = runpy.run_path(str(STUDY))["Study"]("pathfinder/presets")
    study.folder = tmp_path
    study.record({"seed": 0, "setting": value})
    study.record({"seed": 1, "setting": 0.5})
    assert study.rows(setting=value) == [{"seed": "0", "setting": cell}]
