"""The baselines of teachers that have no path, and the box of those that have one."""

import numpy as np
import pytest

import curriculum_gym as cg
from curriculum_gym.core.parameters import TEMPERATURE
from curriculum_gym.core.team import combined_targets
from curriculum_gym.teachers.specs import as_curricula
from curriculum_gym.zoo.comparing.baselines import baseline_curricula
from curriculum_gym.zoo.config.preset_files import preset_from_data

PARAMETERS = [
    cg.Parameter("g", 0, 20, 1),
    cg.Parameter("m", 1, 16, 1, scale="log"),
    cg.Parameter("seed", 0, 999, 0, integer=True),
    TEMPERATURE,
]
TWO = [{"g": 0, "m": 16}, {"g": 8, "m": 16}]
CURROT = {"type": "CURROT", "target": TWO, "min_return": 5, "bounds": {"g": [0, 8]}}
LINE = {"path": {"type": "Line", "g": [10, 2], "m": [1, 3]}, "pace": "Constant"}
LEVELS = {"type": "LevelReplay"}


def at_a_quarter(specs):
    teachers = as_curricula(specs)
    for teacher in teachers:
        teacher.prepare(cg.Setting(PARAMETERS, 1000, has_agent=True, has_critic=True))
        teacher.update(cg.Feedback(steps=250))
    return teachers


def columns(teacher):
    return np.array([list(task.values()) for task in teacher.mix().tasks]).T


@pytest.mark.parametrize(
    ("given", "names"),
    [
        (CURROT, ["target only", "linear", "box"]),
        ({"type": "ALPGMM", "g": [2, 5]}, ["box"]),
        ({"type": "Randomize", "g": [2, 5], "start": {"g": 3}}, ["box"]),
        (LEVELS, ["box"]),
        (LINE, ["target only", "uniform", "linear", "box"]),
        ([LINE, LEVELS], ["target only", "uniform", "linear", "box"]),
    ],
)
def test_every_baseline_is_scored_on_the_teachers_own_targets(given, names):
    found = baseline_curricula(given)
    assert list(found) == names
    for specs in found.values():
        assert combined_targets(at_a_quarter(specs)) == combined_targets(at_a_quarter(given))


@pytest.mark.parametrize("kind", ["CURROT", "Pathfinder"])
def test_a_teacher_with_targets_gets_them_a_line_from_the_centre_and_its_box(kind):
    found = baseline_curricula(CURROT | {"type": kind})
    [only], [linear], [box] = map(at_a_quarter, found.values())
    assert only.mix() == (TWO, [0.5, 0.5])
    assert columns(linear) == pytest.approx(np.array([[2, 6], [8, 8]]))
    linear.update(cg.Feedback(steps=250))
    assert linear.mix() == only.mix()
    gravities, masses = columns(box)
    assert (gravities.min(), gravities.max()) == pytest.approx((0, 8), abs=0.5)
    assert np.median(masses) == pytest.approx(4, abs=1.5)
    assert [teacher.min_return for teacher in (only, linear, box)] == [5] * 3


def test_the_box_of_a_path_is_what_it_spans_and_holds_no_temperature():
    given = LINE | {"path": LINE["path"] | {"temperature": [1, 0.2]}}
    heat, box = at_a_quarter(baseline_curricula(given)["box"])
    assert heat.mix().tasks == [{"temperature": 0.5}]
    assert box.box.ranges == {"g": (2, 10), "m": (1, 3)}
    assert abs(np.corrcoef(columns(box))[0, 1]) < 0.3


def test_a_whole_box_is_its_own_box_baseline():
    given = {"type": "Randomize", "target": {"g": 3}}
    assert baseline_curricula(given)["box"] == [given]


@pytest.mark.parametrize("given", [CURROT, LINE, [LINE, LEVELS], LINE | {"sampler": "Uniform"}])
def test_only_the_linear_baseline_has_a_curriculum_to_finish(given):
    def is_stationary(curriculum, **more):
        data = {"env": "Pendulum-v1", "algorithm": "PPO", "steps": 1, "curriculum": curriculum}
        return preset_from_data(data | more, "test").is_stationary

    found = baseline_curricula(given)
    assert not is_stationary(given)
    assert [name for name, specs in found.items() if not is_stationary(specs)] == ["linear"]
    assert not is_stationary(found["box"], callbacks=["MEWCallback"])
