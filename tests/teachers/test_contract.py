"""What every teacher promises. A new one gets a line in ``MAKERS``, and must pass all of this."""

import json

import numpy as np
import pytest

import curriculum_gym as cg
from curriculum_gym.core.assignment import check_mix
from curriculum_gym.teachers.baseline import Baseline
from curriculum_gym.teachers.specs import SHIPPED

PARAMETERS = [
    cg.Parameter("g", 1, 12, 10),
    cg.Parameter("mass", 0.1, 10, 1, scale="log"),
    cg.Parameter("seed", 0, 49_999, 0, integer=True),
]


class Harder(cg.Teacher):
    names, targets, state = ("g",), [{"g": 12.0}], ("g",)
    g = 2.0

    def update(self, feedback):
        self.g = min(12.0, self.g + 0.01 * sum(e.total_reward > 0.5 for e in feedback.episodes))

    def mix(self):
        return cg.Mix([{"g": self.g}], [1.0])


def harder(edited):
    teacher = Harder()
    teacher.targets = [{"g": 12.0 - edited}]
    return teacher


# Each makes a teacher or, given 1, the same teacher with other tasks.
MAKERS = {
    "Harder": harder,
    "Curriculum": lambda edited: cg.Curriculum(
        cg.Line(g=(1, 12 - edited), mass=(0.1, 10)),
        cg.Stages(12, halve_after=200),
        [cg.SuccessGate(0.6, min_episodes=5, timeout=1500)],
        cg.Learnability(frontier=0.5),
    ),
    "Curriculum of many levels": lambda edited: cg.Curriculum(
        cg.Line(seed=(edited, 2999 + edited)), sampler=cg.LearningProgress()
    ),
    "Pathfinder": lambda edited: cg.Pathfinder({"g": 12 - edited, "mass": 10, "seed": 40_000}),
    "CURROT": lambda edited: cg.CURROT({"g": 12 - edited, "mass": 10}, min_return=0.5),
    "ALPGMM": lambda edited: cg.ALPGMM(g=(1, 12 - edited), mass=(0.1, 10), every=100, components=3),
    "Randomize": lambda edited: cg.Randomize(g=(1, 12 - edited), seed=(0, 49_999)),
    "Randomize by success": lambda edited: cg.Randomize(
        g=(1, 12), mass=(0.1, 10), start={"g": 2 + edited}
    ),
    "LevelReplay": lambda edited: cg.LevelReplay(capacity=100 + edited),
    "LevelReplay by learnability": lambda edited: cg.LevelReplay(
        "learnability", capacity=100 + edited
    ),
    "Baseline": lambda edited: Baseline("linear", harder(edited)),
    "Baseline of a box": lambda edited: Baseline("box", cg.LevelReplay(capacity=100 + edited)),
}
every_teacher = pytest.mark.parametrize("name", MAKERS)
pytestmark = pytest.mark.filterwarnings("ignore::curriculum_gym.CurriculumWarning")


def prepared(name, seed=0, edited=0):
    teacher = MAKERS[name](edited)
    teacher.prepare(cg.Setting(PARAMETERS, 10_000, has_agent=True, has_critic=True, seed=seed))
    return teacher


def teach(teacher, rounds, seed=0):
    """Play twenty episodes a round as an agent that does better at low g. Return the mixes."""
    rng, mixes = np.random.default_rng(seed), []
    for _ in range(rounds):
        tasks, chances = teacher.mix()
        episodes = []
        for index in rng.choice(len(tasks), 20, p=chances):
            task = {"g": 4.0, "mass": 1.0, "seed": 0} | tasks[index]
            won = bool(rng.random() < 1.2 - task["g"] / 8)
            errors = rng.normal(size=5)
            episodes.append(cg.Episode(task, float(won), won, length=5, value_errors=errors))
        teacher.update(cg.Feedback(100, episodes=episodes))
        tasks, chances = teacher.mix()
        mixes.append(([dict(task) for task in tasks], list(chances)))
    return mixes


def test_every_shipped_teacher_is_listed():
    assert {kind.__name__ for kind in SHIPPED} <= MAKERS.keys()
    assert all(getattr(cg, kind.__name__) is kind for kind in SHIPPED)


@every_teacher
def test_a_seed_gives_the_same_mixes_again_even_after_use(name):
    teacher = prepared(name, seed=3)
    first = teach(teacher, 20)
    assert teach(prepared(name, seed=3), 20) == first
    teacher.prepare(cg.Setting(PARAMETERS, 10_000, has_agent=True, has_critic=True, seed=3))
    assert teach(teacher, 20) == first
    assert first[0] != first[-1]


@every_teacher
def test_mixes_are_bounded_and_within_bounds_and_asking_changes_nothing(name):
    teacher = prepared(name)
    for tasks, chances in teach(teacher, 20):
        assert 1 <= len(tasks) <= 1000
        assert check_mix(PARAMETERS, tasks, chances)[0].keys() == set(teacher.names)
    assert isinstance(teacher.targets, list)
    check_mix(PARAMETERS, teacher.targets, [1 / len(teacher.targets)] * len(teacher.targets))

    before = teacher.state_dict()
    assert np.isfinite([*teacher.logs().values(), *teacher.task.values()]).all()
    assert isinstance(teacher.obstacle(), str | None)
    assert teacher.mix() == teacher.mix()
    assert teacher.state_dict() == before


@every_teacher
@pytest.mark.parametrize("rounds", [0, 17])
def test_state_goes_through_json_exactly(name, rounds):
    teacher, twin = prepared(name, seed=1), prepared(name, seed=2)
    teach(teacher, rounds)
    state = teacher.state_dict()
    stored = json.loads(json.dumps(state, allow_nan=False))
    assert stored == state
    twin.load_state_dict(stored)
    assert (twin.state_dict(), twin.mix(), twin.logs()) == (state, teacher.mix(), teacher.logs())
    assert teach(twin, 12, seed=5) == teach(teacher, 12, seed=5)
    assert stored == state, "A state must be a copy."


@every_teacher
def test_another_teachers_state_is_refused(name):
    teacher = prepared(name)
    for other in MAKERS:
        if other.split()[0] != name.split()[0]:
            with pytest.raises(cg.CurriculumError, match="The saved curriculum was"):
                teacher.load_state_dict(prepared(other).state_dict())


@every_teacher
def test_the_state_of_other_tasks_or_of_a_later_release_is_refused(name):
    state = prepared(name).state_dict()
    with pytest.raises(cg.CurriculumError, match="other tasks"):
        prepared(name, edited=1).load_state_dict(state)
    with pytest.raises(cg.CurriculumError, match="Upgrade"):
        prepared(name).load_state_dict(state | {"format": 99})


@every_teacher
def test_a_return_that_is_no_number_is_refused(name):
    teacher = prepared(name)
    with pytest.raises(cg.CurriculumError, match="finite"):
        teacher.update(cg.Feedback(1, episodes=[cg.Episode(teacher.mix().tasks[0], np.nan)]))


@every_teacher
def test_a_teacher_that_has_no_env_yet_says_so_or_answers(name):
    try:
        assert MAKERS[name](0).mix().tasks
    except cg.CurriculumError as error:
        assert "no env yet" in str(error)
