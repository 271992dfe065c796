"""Every teacher takes choices by name, and handles unordered ones or says why it cannot."""

import numpy as np
import pytest

import curriculum_gym as cg
from curriculum_gym.core.parameters import declare, format_task
from curriculum_gym.teachers.baseline import Baseline

PARAMETERS = {
    "terrain": {"choices": ["flat", "gaps", "stairs"], "ordered": False},
    "size": {"choices": ["small", "medium", "large"]},
    "g": (1, 12),
}


def first_tasks(teacher, name):
    return set(cg.Driver(teacher, PARAMETERS, 64, horizon=1000).ask(range(64))[name].tolist())


class Stairs(cg.Teacher):
    names, targets = ("terrain",), [{"terrain": "stairs"}]

    def update(self, feedback):
        pass

    def mix(self):
        return cg.Mix([{"terrain": "stairs"}], [1.0])


@pytest.mark.parametrize(
    ("teacher", "name", "drawn"),
    [
        (cg.Randomize(terrain=["flat", "gaps", "stairs"]), "terrain", {0, 1, 2}),
        (cg.Randomize(terrain=["stairs", "gaps"]), "terrain", {1, 2}),
        (cg.Randomize(target={"terrain": "gaps"}), "terrain", {0, 1, 2}),
        (cg.Randomize(size=("small", "large"), start={"size": "medium"}), "size", {1}),
        (cg.ALPGMM(size=("medium", "large")), "size", {1, 2}),
        (cg.CURROT({"size": "large"}, min_return=1), "size", {0, 1, 2}),
        (cg.LevelReplay("learnability", "terrain"), "terrain", {0, 1, 2}),
        (cg.Curriculum(cg.Line(size=("large", "small")), cg.Stages(3)), "size", {2}),
        (cg.Curriculum(cg.TaskList({"terrain": ["stairs", "flat"]}), cg.Stages(2)), "terrain", {2}),
        (
            cg.Curriculum(cg.Line(terrain=("flat", "stairs")), sampler=cg.Uniform()),
            "terrain",
            {0, 1, 2},
        ),
        (Baseline("linear", cg.Randomize(target={"terrain": "flat", "g": 9})), "terrain", {0}),
        (Stairs(), "terrain", {2}),
    ],
)
def test_choices_go_by_name(teacher, name, drawn):
    assert first_tasks(teacher, name) == drawn
    assert all(type(target[name]) is int for target in teacher.targets)


def test_a_users_teacher_that_names_choices_is_logged_by_index():
    driver = cg.Driver(Stairs(), PARAMETERS)
    assert (driver.logs(), driver.teachers[0].obstacle()) == ({"curriculum/terrain": 2}, None)


@pytest.mark.parametrize(
    ("teacher", "message"),
    [
        (cg.Curriculum(cg.Line(terrain=("flat", "stairs")), cg.Stages(3)), "TaskList"),
        (cg.CURROT({"terrain": "stairs"}, min_return=1), "have no order"),
        (cg.ALPGMM(terrain=(0, 2)), "have no order"),
        (cg.Randomize(g=(1, 12), terrain=(0, 2), start={"g": 1}), "have no order"),
        (cg.Randomize(terrain=("flat", "stairs")), "cannot skip"),
        (cg.Randomize(target={"terrain": "stair"}), "Did you mean 'stairs'"),
        (cg.Randomize(size=("small", "medium"), target={"size": "large"}), "out of bounds"),
        (cg.Curriculum(cg.Line(g=("low", "high")), cg.Stages(3)), "g must be a finite number"),
    ],
)
def test_what_has_no_meaning_is_refused(teacher, message):
    with pytest.raises(cg.CurriculumError, match=message):
        cg.Driver(teacher, PARAMETERS, horizon=1000)


@pytest.mark.parametrize(
    "teacher",
    [
        cg.LevelReplay("learnability", "terrain"),
        cg.Curriculum(cg.Line(terrain=("flat", "stairs")), sampler=cg.Learnability()),
    ],
)
def test_an_unsolved_choice_blocks_no_other(teacher):
    driver, rng, played = cg.Driver(teacher, PARAMETERS, 8), np.random.default_rng(0), []
    for _ in range(100):
        played += (terrain := driver.ask(range(8))["terrain"]).tolist()
        won = (terrain != 1) & (rng.random(8) < 0.5)
        driver.tell(range(8), returns=won, lengths=[1] * 8, success=won)
    flat, gaps, stairs = np.bincount(played)
    assert min(flat, stairs) > gaps


def test_messages_name_the_choice():
    parameters = [declare(name, spec) for name, spec in PARAMETERS.items()]
    assert format_task({"terrain": 2, "g": 1.5}, parameters) == "terrain=stairs, g=1.5"


@pytest.mark.parametrize(
    "spec", [{"choices": []}, {"choices": "ab"}, {"choices": ["a"], "low": 0}, {"ordered": False}]
)
def test_a_malformed_choice_is_refused(spec):
    with pytest.raises(cg.CurriculumError):
        declare("terrain", spec)


def test_true_and_false_name_their_choices_in_any_order():
    flag = declare("hard", {"choices": [True, False]})
    assert [flag.check(value) for value in (True, False, 0, 1)] == [0, 1, 0, 1]
    assert format_task({"hard": 0}, [flag]) == "hard=True"
