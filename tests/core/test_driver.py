"""Ask and tell: what goes in, what teachers hear, and what is saved."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import curriculum_gym as cg
from curriculum_gym.core.assignment import systematic_sample
from curriculum_gym.core.team import combined_targets

TERRAIN = {"choices": ["flat", "gaps", "stairs"], "ordered": False}
PARAMETERS = {"g": (1, 12), "m": (0.5, 2), "terrain": TERRAIN}


class Listener(cg.Teacher):
    names, targets = ("g",), [{"g": 12.0}]

    def __init__(self, factor=1.0):
        self.heard, self.steps, self.factor = [], 0, factor

    def update(self, feedback):
        self.heard += feedback.episodes
        self.steps += feedback.steps

    def mix(self):
        return cg.Mix([dict.fromkeys(self.names, value) for value in (1.0, 2.0)], [0.5, 0.5])

    def temperature_factor(self):
        return self.factor


def gated():
    return cg.Curriculum(cg.Line(g=(1, 12)), cg.Stages(12), [cg.SuccessGate(window=8)])


def busy(n_envs=8):
    """A driver with episodes under way, and others waiting to be heard."""
    driver = cg.Driver([gated(), cg.Randomize(m=(0.5, 2))], PARAMETERS, n_envs)
    driver.ask(range(n_envs))
    driver.tell([2, 3], returns=[1, 0], lengths=[4, 4], success=[1, 0])
    driver.ask([2])
    return driver


@pytest.mark.parametrize(
    "form", [list, np.array, torch.tensor, lambda values: torch.tensor(values).flip(0).flip(0)]
)
def test_lists_arrays_and_tensors_are_heard_alike(form):
    teacher = Listener()
    driver = cg.Driver(teacher, PARAMETERS, n_envs=3)
    tasks = driver.ask(form([2, 0]))
    assert (tasks["g"].dtype, tasks["terrain"].dtype, tasks["m"].tolist()) == (
        float,
        int,
        [0.5] * 2,
    )
    driver.tell(form([2, 0]), returns=form([0.5, 2]), lengths=form([3, 4]), success=form([1, 0]))
    heard = [(one.task["g"], one.total_reward, one.length, one.success) for one in teacher.heard]
    assert heard == [(tasks["g"][0], 0.5, 3, True), (tasks["g"][1], 2.0, 4, False)]
    assert teacher.steps == 7


def test_masks_slices_empty_ids_and_tensors_with_gradients():
    teacher = Listener()
    driver = cg.Driver(teacher, PARAMETERS, n_envs=3)
    assert len(driver.ask(slice(None))["g"]) == 3
    assert len(driver.ask([])["g"]) == 0
    driver.tell([], returns=[], lengths=[], steps=5)
    returns = torch.ones(2, dtype=torch.bfloat16, requires_grad=True)
    driver.tell(torch.tensor([True, True, False]), returns=returns, lengths=[1, 1])
    assert ([one.total_reward for one in teacher.heard], teacher.steps) == ([1, 1], 7)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"env_ids": [0, 3]}, "Env 3 has no episode under way"),
        ({"env_ids": [0, 0]}, "env 0 twice"),
        ({"env_ids": [0, 8]}, "no env 8"),
        ({"env_ids": [0, -1]}, "no env -1"),
        ({"env_ids": [[0], [1]]}, "flat list"),
        ({"env_ids": [0.5, 1]}, "whole numbers"),
        ({"returns": [1, float("nan")]}, "nan for env 1"),
        ({"returns": [1] * 8}, r"returns\[env_ids\]"),
        ({"returns": ["a", "b"]}, "array of numbers"),
        ({"returns": [[1], [1, 2]]}, "array of numbers"),
        ({"lengths": [1, 0]}, "cannot hold 0"),
        ({"success": [0.3, 1]}, "true or false"),
        ({"success": None}, "success="),
        ({"infos": [{}]}, "2 dicts"),
        ({"steps": -1}, "steps"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(changes, message):
    driver = busy()
    before = driver.state_dict()
    call = {"env_ids": [0, 1], "returns": [1, 1], "lengths": [1, 1], "success": [1, 1]}
    with pytest.raises(cg.CurriculumError, match=message):
        driver.tell(**call | changes)
    assert driver.state_dict() == before


@pytest.mark.parametrize(
    ("teacher", "message"),
    [
        ("Pathfinder", "Give a teacher"),
        ([gated(), gated()], "Two curricula move 'g'"),
        (cg.Curriculum(cg.Line(g=(1, 2)), cg.MEW(9000, force="reward")), "each step's rewards"),
        (cg.LevelReplay(parameter="terrain"), "critic"),
    ],
)
def test_a_teacher_that_the_loop_cannot_serve_is_refused(teacher, message):
    with pytest.raises(cg.CurriculumError, match=message):
        cg.Driver(teacher, PARAMETERS)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 3), max_size=40))
def test_episodes_are_heard_once_and_in_the_order_in_which_they_began(endings):
    teacher = Listener()
    driver = cg.Driver(teacher, PARAMETERS, n_envs=4)
    driver.ask(range(4))
    numbers = [0, 1, 2, 3]
    for number, env in enumerate(endings, start=4):
        driver.tell([env], returns=[numbers[env]], lengths=[1])
        driver.ask([env])
        numbers[env] = number
        assert [one.total_reward for one in teacher.heard] == list(range(min(numbers)))


def test_an_episode_with_no_end_holds_the_others_up_only_for_a_while():
    teacher = Listener()
    driver = cg.Driver(teacher, PARAMETERS, n_envs=2)
    driver.ask([0])
    for _ in range(150):
        driver.ask([1])
        driver.tell([1], returns=[1], lengths=[1])
    driver.tell([0], returns=[9], lengths=[150])
    assert [one.total_reward for one in teacher.heard] == [1] * 150 + [9]


def test_an_episode_that_is_given_up_or_unscored_is_not_heard_and_blocks_nothing():
    teacher = Listener()
    driver = cg.Driver(teacher, PARAMETERS, n_envs=3)
    driver.ask([0, 1, 2])
    driver.ask([0])
    driver.tell([1, 2], returns=[1, 2], lengths=[1, 1], infos=[{"unscored": True}, {}])
    assert [one.total_reward for one in teacher.heard] == [2]


def test_a_reset_of_all_envs_does_not_leave_just_the_short_episodes_to_be_heard():
    teacher = Listener()
    driver = cg.Driver(teacher, PARAMETERS, n_envs=3)
    driver.ask([0, 1, 2])
    driver.tell([1], returns=[1], lengths=[1])
    driver.ask([0, 1, 2])
    driver.tell([0, 1, 2], returns=[5, 6, 7], lengths=[1, 1, 1])
    assert [one.total_reward for one in teacher.heard] == [5, 6, 7]


def test_a_saved_driver_goes_on_exactly_in_mid_episode():
    driver = busy()
    twin = cg.Driver([gated(), cg.Randomize(m=(0.5, 2))], PARAMETERS, 8, seed=9)
    twin.load_state_dict(json.loads(json.dumps(driver.state_dict(), allow_nan=False)))
    ids, dealt = [0, 1, 2, 4, 5, 6, 7], []
    for one in (driver, twin):
        for _ in range(12):
            one.tell(ids, returns=[1] * 7, lengths=[2] * 7, success=[1] * 7)
            dealt.append({name: values.tolist() for name, values in one.ask(ids).items()})
    assert dealt[:12] == dealt[12:]
    assert twin.logs() == driver.logs()
    assert twin.logs()["curriculum/g"] > 5


def test_a_state_loads_at_another_width_and_a_refused_one_changes_nothing():
    driver = busy()
    driver.teachers[0].progress = 1.0
    wider = cg.Driver([gated(), cg.Randomize(m=(0.5, 2))], PARAMETERS, 16)
    wider.load_state_dict(driver.state_dict())
    assert set(wider.ask(range(16))["g"]) == {12}

    other = cg.Driver([gated(), cg.Randomize(m=(0.5, 1))], PARAMETERS, 8)
    before = other.state_dict()
    for state, message in ((driver.state_dict(), "other tasks"), ({}, "no driver's state")):
        with pytest.raises(cg.CurriculumError, match=message):
            other.load_state_dict(state)
    assert other.state_dict() == before


def test_drawing_for_a_whole_batch_changes_nothing():
    driver = busy()
    before = driver.state_dict()
    tasks = driver.draw(20, np.random.default_rng(1))
    assert tasks == driver.draw(20, np.random.default_rng(1))
    assert len({task["m"] for task in tasks}) == 20
    assert driver.state_dict() == before


def test_boosts_multiply():
    first, second = Listener(2.0), Listener(3.0)
    second.names, second.targets = ("m",), [{"m": 2}]
    assert cg.Driver([first, second], PARAMETERS).boost() == 6


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=9).filter(sum), st.integers(1, 40))
def test_a_systematic_sample_gives_each_its_share_to_within_one(weights, size):
    chances = np.divide(weights, sum(weights))
    drawn = systematic_sample(chances, size, np.random.default_rng(size))
    assert np.abs(np.bincount(drawn, minlength=len(chances)) - size * chances).max() <= 1 + 1e-9


def test_very_many_combined_targets_are_sampled_evenly():
    first, second = Listener(), Listener()
    first.targets = [{"g": g} for g in range(500)]
    second.targets = [{"m": m} for m in range(400)]
    targets = combined_targets([first, second])
    assert (len(targets), targets[0]) == (10_000, {"g": 0, "m": 0})
    g, m = np.array([[*task.values()] for task in targets]).T
    assert (g.mean(), m.mean()) == (249.5, 199.5)
    assert abs(np.corrcoef(g, m)[0, 1]) < 0.05


def test_a_few_episodes_that_are_given_up_cost_no_others():
    teacher = Listener()
    driver = cg.Driver(teacher, PARAMETERS, n_envs=10)
    for _ in range(3):
        driver.ask(None)
        driver.tell(range(1, 10), returns=[1] * 9, lengths=[1] * 9)
    assert len(teacher.heard) == 18


def test_a_deal_of_half_a_mix_is_not_every_other_task():
    teacher = Listener()
    teacher.mix = lambda: cg.Mix([{"g": 1 + n / 100} for n in range(1000)], [0.001] * 1000)
    dealt = cg.Driver(teacher, PARAMETERS, n_envs=500).ask(None)["g"]
    assert len(set(dealt)) == 500
    assert np.mean(np.rint(100 * dealt) % 2) == pytest.approx(0.5, abs=0.1)


def test_a_smooth_pace_knows_the_episodes_that_were_under_way_at_a_save():
    def smooth():
        course = cg.Curriculum(cg.Line(g=(1, 12)), cg.Constant(9000), [cg.SuccessGate(window=4)])
        return cg.Driver(course, PARAMETERS, n_envs=4)

    def play(driver, turns):
        for env in turns:
            driver.tell([env], returns=[1], lengths=[9], success=[True])
            driver.ask([env])
        return driver.state_dict()

    driver, twin = smooth(), smooth()
    driver.ask(None)
    twin.load_state_dict(json.loads(json.dumps(play(driver, [0, 1, 2, 3] * 3))))
    assert play(twin, [0, 1, 2]) == play(driver, [0, 1, 2])


def test_another_librarys_name_for_the_width_is_answered_with_ours():
    with pytest.raises(cg.CurriculumError, match="Did you mean 'n_envs'"):
        cg.Driver(Listener(), PARAMETERS, num_envs=4)
