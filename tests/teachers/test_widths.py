"""Defaults mean the same with 1 env, 16 or 4,096, whichever episodes end first."""

import warnings

import gymnasium as gym
import numpy as np
import pytest

import curriculum_gym as cg
from curriculum_gym.envs.point_mass_batch import PointMassGateBatch
from curriculum_gym.teachers.specs import SHIPPED

PARAMETERS = {"x": (0.0, 1.0), "seed": {"low": 0, "high": 999_999, "integer": True}}
LINE = cg.Line(x=(0, 1))
SHORT, LONG = 1, 4

every_width = pytest.mark.parametrize("width", [1, 16, 4096])
either_ends_first = pytest.mark.parametrize("wins_first", [True, False])
pytestmark = pytest.mark.filterwarnings("ignore::curriculum_gym.CurriculumWarning")


def play(teacher, width, chance, wins_first=True, rounds=2, least=600):
    """Run episodes that succeed with ``chance(x)``. Return the x of those that began, in order."""
    ticks = LONG * max(rounds, least // width)
    driver = cg.Driver(teacher, PARAMETERS, width, horizon=ticks * width)
    rng, began = np.random.default_rng(width), []
    won, left, ended = np.zeros(width, bool), np.zeros(width, int), np.arange(width)
    for _ in range(ticks):
        began += (x := driver.ask(ended)["x"]).tolist()
        won[ended] = rng.random(len(ended)) < chance(x)
        lengths = np.where(won == wins_first, SHORT, LONG)
        left[ended] = lengths[ended]
        left -= 1
        ended = np.flatnonzero(left == 0)
        outcomes = won[ended]
        driver.tell(ended, returns=outcomes, lengths=lengths[ended], success=outcomes, steps=width)
    return np.array(began)


MAKERS = {
    "Curriculum": lambda: cg.Curriculum(cg.Line(seed=(0, 999_999)), sampler=cg.Uniform()),
    "Pathfinder": lambda: cg.Pathfinder({"x": 1}),
    "CURROT": lambda: cg.CURROT({"x": 1}, min_return=0.5),
    "ALPGMM": lambda: cg.ALPGMM(x=(0, 1), components=2),
    "Randomize": lambda: cg.Randomize(x=(0, 1)),
    "LevelReplay": lambda: cg.LevelReplay("learnability"),
}


def test_every_shipped_teacher_is_listed():
    assert {kind.__name__ for kind in SHIPPED} <= MAKERS.keys()


@every_width
@pytest.mark.parametrize("name", MAKERS)
def test_every_teacher_hears_the_true_success_rate(name, width):
    teacher, heard = MAKERS[name](), []
    update = teacher.update
    teacher.update = lambda feedback: (heard.extend(feedback.episodes), update(feedback))
    play(teacher, width, lambda x: 0.3, rounds=1, least=150)
    assert np.mean([one.success for one in heard[:200]]) == pytest.approx(0.3, abs=0.1)


@every_width
@pytest.mark.parametrize("name", MAKERS)
def test_a_batch_gets_distinct_tasks_and_another_seed_gets_others(name, width):
    def first_tasks(seed):
        driver = cg.Driver(MAKERS[name](), PARAMETERS, width, horizon=10**6, seed=seed)
        rounds = [driver.ask(range(width)) for _ in range(max(1, 16 // width))]
        return np.concatenate([one["x"] + one["seed"] for one in rounds])

    ours, theirs = first_tasks(1), first_tasks(2)
    on_offer = 100 if name == "CURROT" else len(ours)  # Its tasks are its particles.
    # Pathfinder keeps a share for the target itself, which is larger for one env.
    least = 0.8 if name != "Pathfinder" else 0.4 if width > 1 else 0.15
    assert len(set(ours)) >= least * min(on_offer, len(ours))
    assert len(set(ours) & set(theirs)) <= 1 + 0.1 * len(set(ours))


@every_width
@either_ends_first
@pytest.mark.parametrize("pace", [cg.Stages(10), cg.Constant()], ids=["stages", "smooth"])
def test_a_gate_opens_for_a_good_agent_and_never_for_a_poor_one(width, wins_first, pace):
    poor, good = (cg.Curriculum(LINE, pace, [cg.SuccessGate(0.8)]) for _ in range(2))
    assert not play(poor, width, lambda x: 0.3, wins_first, least=300).any()
    play(good, width, lambda x: 0.95, wins_first, least=100)
    assert good.progress > 0


@every_width
def test_a_good_agent_is_never_sent_back_because_its_failures_end_first(width):
    course = cg.Curriculum(LINE, cg.Stages(3), [cg.SuccessGate(0.6, retreat=0.3)])
    began = play(course, width, lambda x: 0.85, wins_first=False, rounds=6, least=200)
    assert (np.diff(began) >= 0).all()
    assert began[-1] == 1


def test_a_gate_is_not_fooled_by_envs_that_are_listed_in_order_of_success():
    course = cg.Curriculum(LINE, cg.Stages(3), [cg.SuccessGate(0.8)])
    driver, ids = cg.Driver(course, PARAMETERS, 4096), np.arange(4096)
    driver.ask(ids)
    driver.tell(ids, returns=ids, lengths=ids + 1, success=ids > 2900)
    assert driver.logs()["curriculum/success_rate"] == pytest.approx(0.3, abs=0.1)


@every_width
def test_an_entropy_gate_goes_by_its_readings_alone(width):
    course = cg.Curriculum(LINE, cg.Constant(10 * width), [cg.EntropyGate(0.5)])
    driver = cg.Driver(course, PARAMETERS, width, has_agent=True)
    for entropy in (1.0, 0.1, 0.1, 1.0):
        driver.hear([], width, entropy=entropy)
    assert course.progress == pytest.approx(0.2)


@every_width
@either_ends_first
def test_ranges_widen_for_a_good_agent_and_never_for_a_poor_one(width, wins_first):
    poor, good = (cg.Randomize(x=(0, 1), start={"x": 0.5}) for _ in range(2))
    assert set(play(poor, width, lambda x: 0.2, wins_first, least=300)) == {0.5}
    play(good, width, lambda x: 0.9, wins_first, least=100)
    assert good.logs()["x_low"] < 0.5 < good.logs()["x_high"]


@every_width
def test_learnability_holds_back_what_is_never_solved(width):
    course = cg.Curriculum(LINE, sampler=cg.Learnability(bins=6))
    began = play(course, width, lambda x: 0.5 * (x < 0.5), rounds=10)
    assert np.mean(began > 0.5) < 0.25


def test_completions_of_one_prompt_count_as_one_piece_of_evidence():
    def promotions(gate, chance):
        course = cg.Curriculum(LINE, cg.Stages(100), [gate])
        driver, rng = cg.Driver(course, PARAMETERS, 64, group_size=32), np.random.default_rng(0)
        for _ in range(60):
            solved = np.repeat(rng.random(2) < chance, 32).tolist()
            driver.hear([cg.Episode(course.task, float(one), one) for one in solved], 1)
        return round(99 * course.progress)

    assert promotions(cg.SuccessGate(0.7), 0.3) == 0
    assert promotions(cg.SuccessGate(0.7), 1) == 7  # Each takes 15 prompts, at 2 a batch.
    assert promotions(cg.SuccessGate(0.7, window=64), 1) == 60  # A window that is given, stands.


def test_level_replay_fills_a_wide_batch_with_few_repeats_and_keeps_what_it_has_found():
    teacher, ids = cg.LevelReplay("learnability", capacity=300), np.arange(512)
    driver, rng = cg.Driver(teacher, PARAMETERS, 512), np.random.default_rng(0)
    found = []
    for _ in range(12):
        levels = driver.ask(ids)["seed"]
        assert len(set(levels)) > 0.9 * 512
        won = rng.random(512) < 0.5
        driver.tell(ids, returns=won, lengths=ids + 1, success=won)
        found.append(teacher.logs()["replayed_levels"])
    assert found[-1] >= 100


def test_no_stall_is_reported_before_a_wide_batch_can_have_ended_an_episode():
    course = cg.Curriculum(LINE, cg.Stages(5), [cg.SuccessGate()])
    driver = cg.Driver(course, PARAMETERS, 4096)
    with warnings.catch_warnings(action="error"):
        driver.hear([], 2000 * 4096)
    with pytest.warns(cg.CurriculumWarning, match="no ground"):
        driver.hear([], 2000 * 4096)


def test_a_batched_env_deals_a_task_to_each_env_and_follows_the_resets_seed():
    def widths(seed):
        teacher = cg.Randomize(gate_width=(0.5, 8))
        envs = cg.CurriculumVectorWrapper(PointMassGateBatch(4096), teacher)
        return set(envs.reset(seed=seed)[1]["task"]["gate_width"].tolist())

    assert len(widths(0)) == 4096
    assert widths(0) == widths(0)
    assert not widths(0) & widths(1)


def test_a_wrappers_own_teacher_follows_the_resets_seed():
    def gravities(seed):
        env = cg.CurriculumWrapper(
            gym.make("Pendulum-v1"), attributes={"g": (1, 20)}, curriculum=cg.Randomize(g=(1, 20))
        )
        return {env.reset(seed=None if n else seed)[1]["task"]["g"] for n in range(40)}

    assert gravities(1) == gravities(1)
    assert not gravities(1) & gravities(2)
    assert not gravities(None) & gravities(None)


@every_width
def test_a_stage_is_halved_only_once_the_agent_has_been_seen_to_fail_it(width):
    def halvings(chance):
        course = cg.Curriculum(LINE, cg.Stages(3, halve_after=30), [cg.SuccessGate()])
        play(course, width, chance, wins_first=False, rounds=8, least=100)
        return course.logs()["halvings"]

    assert halvings(lambda x: 1) == 0
    assert halvings(lambda x: x < 0.3) > 0
