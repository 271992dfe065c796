import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import curriculum_gym as cg
from curriculum_gym.core.assignment import Assignment
from curriculum_gym.teachers.specs import as_curricula

PARAMETERS = [
    cg.Parameter("w", 0, 10, 0, kind="reward"),
    cg.Parameter("x", 0, 10, 0),
    cg.Parameter("y", 0, 10, 0),
    cg.Parameter("level", 0, 3, 0, integer=True),
]


def prepared(*parts, path=None, horizon=10**6, **named):
    course = cg.Curriculum(path or cg.Line(x=(0, 4)), *parts, **named)
    course.prepare(cg.Setting(PARAMETERS, horizon, has_agent=True))
    return course


def play(course, outcomes, task=None, steps=10):
    episodes = [cg.Episode(task or course.task, float(won), bool(won)) for won in outcomes]
    course.update(cg.Feedback(steps, episodes=episodes))
    return course.progress


class TestSuccessGate:
    def test_needs_its_fewest_episodes_and_its_threshold(self):
        course = prepared(cg.Stages(5), [cg.SuccessGate(0.75, window=4)])
        assert play(course, [1, 1, 1]) == 0
        assert play(course, [0, 0]) == 0
        assert course.holding is course.gates[0]
        assert course.logs() == {
            "progress": 0,
            "held_by": 1,
            "success_rate": 0.5,
            "success_threshold": 0.75,
        }
        assert play(course, [1, 1, 1]) == 0.25

    def test_each_stage_needs_fresh_evidence(self):
        course = prepared(cg.Stages(5), [cg.SuccessGate(window=4)])
        assert play(course, [1] * 20) == 0.25
        assert play(course, []) == 0.25
        assert play(course, [1] * 20, task={"x": 0.0}) == 0.25
        assert play(course, [1] * 4) == 0.5

    def test_hysteresis_keeps_it_open_but_does_not_open_it(self):
        gate = cg.SuccessGate(0.8, window=10, hysteresis=0.15)
        course = prepared(cg.Constant(10_000), [gate])
        assert play(course, [0] * 3 + [1] * 7) == 0
        assert play(course, [1] * 3) == 0.001
        assert play(course, [0] * 3) == 0.002
        assert play(course, [0]) == 0.002

    def test_retreat(self):
        course = prepared(cg.Stages(5), [cg.SuccessGate(window=4, retreat=0.3)])
        assert [play(course, [won] * 4) for won in (1, 1, 0, 0, 0)] == [0.25, 0.5, 0.25, 0, 0]

    def test_judges_by_return_when_given_one(self):
        course = prepared(cg.Stages(2), [cg.SuccessGate(1, min_return=-5, window=1)])
        for total, progress in ((-6, 0), (-5, 1)):
            course.update(cg.Feedback(1, episodes=[cg.Episode(course.task, total)]))
            assert course.progress == progress

    def test_an_env_with_no_success_flag_is_an_error(self):
        course = prepared(cg.Stages(2), [cg.SuccessGate()])
        with pytest.raises(cg.CurriculumError, match="min_return"):
            course.update(cg.Feedback(1, episodes=[cg.Episode(course.task, 3.0)]))

    def test_a_stall_warns_once_and_says_why(self):
        course = prepared(cg.Stages(5), [cg.SuccessGate(window=4, patience=25)])
        with pytest.warns(cg.CurriculumWarning) as caught:
            for _ in range(10):
                play(course, [0, 0, 0, 1])
        assert [one.category for one in caught].count(cg.CurriculumWarning) == 1
        assert "25% of the last 4 episodes succeeded, and it needs 80%" in str(caught[0].message)


def test_the_most_cautious_gate_wins():
    gates = [cg.SuccessGate(window=1, retreat=0.5), cg.EntropyGate(1.0, hysteresis=0.5, boost=3)]
    course = prepared(cg.Stages(5), gates)

    def step(won, entropy):
        episode = cg.Episode(course.task, 0, won)
        course.update(cg.Feedback(1, episodes=[episode], entropy=entropy))
        return course.progress, course.logs()["held_by"], course.gates[1].temperature_factor()

    assert step(True, 1.2) == (0.25, 0, 1)
    assert step(True, 0.9) == (0.25, 2, 3)
    assert step(True, 1.2) == (0.25, 2, 3)
    assert step(False, 1.2) == (0, 1, 3)
    assert step(True, 1.6) == (0.25, 0, 1)


class TestSamplers:
    def test_rehearsal_never_opens_the_gate(self):
        course = prepared(cg.Stages(5), [cg.SuccessGate(window=2)], cg.Rehearse(0.4))
        play(course, [1, 1])
        play(course, [1, 1])
        tasks, chances = course.mix()
        assert tasks == [{"x": 0}, {"x": 1}, {"x": 2}]
        assert chances == pytest.approx([0.2, 0.2, 0.6])
        assert play(course, [1] * 9, task=tasks[1]) == 0.5

    def test_rehearsal_just_behind_a_smooth_frontier_does_not_count(self):
        course = prepared(cg.Constant(100), [cg.SuccessGate(window=2)], cg.Rehearse())
        assert play(course, [1, 1], steps=2) == 0.02
        assert play(course, [0, 0], steps=1) == 0.02
        assert play(course, [1] * 9, task={"x": 0.0}) == 0.02

    def test_uniform_with_no_pace_covers_the_whole_path(self):
        tasks, chances = prepared(sampler=cg.Uniform(bins=5)).mix()
        assert [task["x"] for task in tasks] == [0, 1, 2, 3, 4]
        assert chances == [0.2] * 5

    def test_learnability_favours_middling_success_and_rests_hopeless_tasks(self):
        levels = cg.TaskList([{"level": level} for level in (2, 0, 1)])
        course = prepared(path=levels, sampler=cg.Learnability(rest=30, explore=0))
        play(course, [1] * 9, {"level": 2})
        play(course, [0, 1] * 4, {"level": 0})
        play(course, [0] * 7, {"level": 1})
        assert course.mix().probabilities[2] > 0
        play(course, [0], {"level": 1})
        mastered, middling = 0.95 * 0.05, 0.25
        expected = np.array([mastered, middling, 0]) / (mastered + middling)
        assert course.mix().probabilities == pytest.approx(expected)
        play(course, [1] * 30, {"level": 2})
        assert course.mix().probabilities[2] > 0.4

    def test_learning_progress_follows_change_in_either_direction(self):
        course = prepared(path=cg.Line(level=(0, 2)), sampler=cg.LearningProgress(explore=0))
        for level, returns in enumerate([[9, 9, 9, 9], [0, 0, 3, 3], [1, 1, 0, 0]]):
            play(course, returns, {"level": level})
        assert course.mix().probabilities == pytest.approx([0, 0.75, 0.25])


def test_independent_parameters_advance_behind_their_own_gates():
    path = cg.Line(x=(0, 4), y=(0, 4))
    courses = cg.Curriculum.independent(path, cg.Stages(5), [cg.SuccessGate(0.7, window=20)])
    assignment, generator = Assignment(PARAMETERS), np.random.default_rng(0)
    for course in courses:
        course.prepare(cg.Setting(PARAMETERS, 10**6))
    for _ in range(1500):
        for course in courses:
            assignment.set_mix(*course.mix())
        task = assignment.draw(generator)
        # The agent copes with any x, but fails more often than not once y reaches 2.
        episode = cg.Episode(task, 0, task["y"] < 2 or generator.random() < 0.3)
        for course in courses:
            course.update(cg.Feedback(1, episodes=[episode]))
    assert [course.task for course in courses] == [{"x": 4}, {"y": 2}]


PACES = [cg.Constant(3000), cg.Stages(6), cg.MEW(3000, window=64), cg.MEW(speed=1e-3, window=64)]
SAMPLERS = [None, cg.Rehearse(), cg.Uniform(), cg.Learnability(), cg.LearningProgress()]


@settings(max_examples=25)
@given(st.sampled_from(PACES), st.sampled_from(SAMPLERS), st.integers(1, 29), st.integers(0, 99))
def test_a_curriculum_goes_on_exactly_from_its_json_state(pace, sampler, cut, seed):
    def build():
        gate = cg.SuccessGate(0.6, window=6, retreat=0.2)
        return prepared(pace, [gate], sampler, path=cg.Line(w=(0, 4)))

    def run(course, updates):
        for update in updates:
            generator = np.random.default_rng([seed, update])
            tasks, chances = course.mix()
            assert sum(chances) == pytest.approx(1)
            picks = generator.choice(len(tasks), 8, p=chances)
            episodes = [cg.Episode(tasks[i], 1.0 * i, generator.random() < 0.7) for i in picks]
            forces = generator.normal(size=(50, 1, 1))
            course.update(cg.Feedback(50, forces[..., 0], forces, episodes))
            assert 0 <= course.progress <= 1
        return course

    second = build()
    second.load_state_dict(json.loads(json.dumps(run(build(), range(cut)).state_dict())))
    assert run(second, range(cut, 30)).state_dict() == run(build(), range(30)).state_dict()


def test_state_of_another_curriculum_or_format_is_refused():
    state = prepared(cg.Stages(3)).state_dict()
    with pytest.raises(cg.CurriculumError, match="same parts"):
        prepared(cg.Constant()).load_state_dict(state)
    with pytest.raises(cg.CurriculumError, match="Upgrade"):
        prepared(cg.Stages(3)).load_state_dict(state | {"format": 2})


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: prepared(cg.Constant(), path=cg.Line(levl=(0, 1))), "Did you mean 'level'"),
        (lambda: prepared(cg.Constant(), path=cg.Line(x=(0, 11))), "between 0 and 10"),
        (lambda: prepared(cg.Constant(), path=cg.Line(level=(0, 1.5))), "whole numbers"),
        (lambda: prepared(cg.Constant(), horizon=None), "steps="),
        (lambda: prepared(), "needs a pace"),
        (lambda: prepared(cg.Constant), "must be like"),
        (lambda: cg.MEW(100, speed=1), "Leave one out"),
        (lambda: cg.SuccessGate(80), "between 0 and 1"),
        (lambda: cg.Curriculum(cg.Line(temperature=(1, 2)), sampler=cg.Uniform()), "of its own"),
        (lambda: as_curricula([prepared(cg.Constant())] * 2), "Two curricula move 'x'"),
        (lambda: as_curricula({"path": {"type": "Lime"}}), "Did you mean 'Line'"),
        (lambda: as_curricula({"path": {"type": "Line", "x": [0, 1]}, "pace": "Stages"}), "count"),
    ],
)
def test_what_cannot_work_is_refused(build, message):
    with pytest.raises(cg.CurriculumError, match=message):
        build()


@pytest.mark.parametrize("sampler", [cg.Uniform(), cg.LearningProgress()])
def test_a_range_too_long_to_list_is_drawn_from_all_the_same(sampler):
    course = cg.Curriculum(cg.Line(seed=(0, 999_999)), sampler=sampler)
    driver = cg.Driver(course, [cg.Parameter("seed", 0, 999_999, 0, integer=True)], 100)
    levels = []
    for _ in range(10):
        levels += driver.ask(range(100))["seed"].tolist()
        driver.tell(range(100), returns=[0] * 100, lengths=[1] * 100)
    assert len(set(levels)) > 980
    assert sum(levels) / 1000 == pytest.approx(500_000, rel=0.05)
    if course.sampler.state:
        assert all(course.sampler.results), "Each stretch of the range hears of its own episodes."


def test_what_a_gate_saw_on_another_path_does_not_open_it():
    def course(start):
        made = cg.Curriculum(cg.Line(g=(start, 10)), cg.Stages(3), [cg.SuccessGate(window=4)])
        made.prepare(cg.Setting([cg.Parameter("g", 1, 12, 10)]))
        return made

    easy, hard = course(1), course(9)
    easy.update(cg.Feedback(0, episodes=[cg.Episode({"g": 1}, 1, True)] * 4))
    with pytest.raises(cg.CurriculumError, match="had other tasks"):
        hard.load_state_dict(easy.state_dict())
    hard.update(cg.Feedback(1))
    assert hard.progress == 0


def test_every_whole_number_of_a_long_range_is_drawn_from_a_bounded_mix():
    course = cg.Curriculum(cg.Line(level=(0, 2999)), sampler=cg.Uniform())
    course.prepare(cg.Setting([cg.Parameter("level", 0, 2999, 0, integer=True)]))
    chances = np.zeros(3000)
    for _ in range(200):
        tasks, probabilities = course.mix()
        assert len(tasks) <= 1000
        chances[[task["level"] for task in tasks]] += probabilities
        course.update(cg.Feedback(100, episodes=[cg.Episode(tasks[0], 0.0)] * 100))
    # Each is in a third of the mixes, so its share has a standard deviation of 10%.
    assert chances / 200 == pytest.approx(1 / 3000, rel=0.5)
    assert chances.std() < 0.12 * chances.mean()


def test_a_key_that_only_a_later_gate_needs_is_missed_before_anything_is_heard():
    gates = [cg.SuccessGate(), cg.SuccessGate(success="upright")]
    driver = cg.Driver(cg.Curriculum(cg.Line(g=(1, 9)), cg.Stages(3), gates), {"g": (1, 9)})
    driver.ask([0])
    before = driver.state_dict()
    with pytest.raises(cg.CurriculumError, match="upright"):
        driver.tell([0], returns=[1], lengths=[1], success=[True], infos=[{"fell": False}])
    assert driver.state_dict() == before
