import gzip
import json
import math
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import curriculum_gym as cg
from curriculum_gym.core.parameters import declare
from curriculum_gym.teachers.pathfinder.clock import Clock
from curriculum_gym.teachers.pathfinder.cube import Cube
from curriculum_gym.teachers.pathfinder.search import Route, extremes

PARAMETERS = [
    cg.Parameter("bonus", 0, 10, 0, kind="reward"),
    cg.Parameter("x", 0, 1, 0),
    cg.Parameter("y", 0, 1, 0),
    cg.Parameter("mass", 1e-3, 1e3, 1, scale="log"),
    cg.Parameter("digits", 1, 5, 1, integer=True),
    cg.Parameter("endless", 0, math.inf, 0),
    declare("terrain", {"choices": ["flat", "gaps", "stairs"], "ordered": False}),
    declare("size", {"choices": ["small", "medium", "large"]}),
    declare("map", {"choices": range(101), "ordered": False}),
]
ROUND = 2000


def prepared(*arguments, rounds=None, seed=0, **settings):
    teacher = cg.Pathfinder(*arguments, **settings)
    teacher.prepare(cg.Setting(PARAMETERS, rounds and rounds * ROUND, has_agent=True, seed=seed))
    return teacher


def teach(teacher, play, rounds, episodes=40):
    """``play`` gives a task's return, or its whole episode."""
    rng = np.random.default_rng(0)
    for _ in range(rounds):
        tasks, chances = teacher.mix()
        drawn = [tasks[index] for index in rng.choice(len(tasks), episodes, p=chances)]
        played = [(task, play(task)) for task in drawn]
        ended = [one if isinstance(one, cg.Episode) else cg.Episode(t, one) for t, one in played]
        teacher.update(cg.Feedback(ROUND, episodes=ended))


def share(teacher, wanted):
    return sum(chance for task, chance in zip(*teacher.mix(), strict=True) if wanted(task))


class Learner:
    """Can do an interval of difficulties, which grows by practice just inside its ends."""

    def __init__(self, difficulty, low=-1.0, high=0.15, pace=0.001):
        self.difficulty, self.low, self.high, self.pace = difficulty, low, high, pace

    def __call__(self, task):
        at = self.difficulty(task)
        if not self.low <= at <= self.high:
            return 0.0
        self.high += self.pace * (at > self.high - 0.06)
        self.low -= self.pace * (at < self.low + 0.06)
        return 1.0


def along_x(task):
    return task["x"]


@pytest.mark.parametrize("rounds", [None, 200])
@pytest.mark.parametrize("seed", range(2))
def test_it_leads_a_learner_to_the_target_and_finds_which_parameter_matters(rounds, seed):
    teacher, learner = prepared({"x": 1, "y": 1}, rounds=rounds, seed=seed), Learner(along_x)
    teach(teacher, learner, 20)
    assert teacher.distance > 3
    assert "mostly in x. Train for longer." in teacher.obstacle()
    assert teacher.task["x"] == pytest.approx(learner.high, abs=0.1)
    teach(teacher, learner, 15)
    assert teacher.scales["y"] > 5 * teacher.scales["x"]
    teach(teacher, learner, 55)
    # Uniform tasks would have taken it to about 0.37.
    assert learner.high >= 1
    assert (teacher.obstacle(), teacher.distance, teacher.task) == (None, 0, {"x": 1, "y": 1})
    assert teacher.verdict().startswith("The agent reached the target by way of easier tasks.")
    assert teacher.logs() == {
        "distance": 0,
        "target_share": teacher.target_share,
        "target_success": 1,
        "needed_curriculum": 1,
        "scale_x": teacher.scales["x"],
        "scale_y": teacher.scales["y"],
    }


def test_each_of_several_targets_is_reached():
    teacher = prepared([{"x": 0.1}, {"x": 0.9}], rounds=200)
    teach(teacher, Learner(along_x, low=0.4, high=0.6), 60)
    assert teacher.obstacle() is None
    assert min(share(teacher, lambda task, x=x: task == {"x": x}) for x in (0.1, 0.9)) > 0.1


def test_a_log_scaled_parameter_is_searched_by_its_logarithm():
    # The learner starts on a hundred-thousandth of the linear range.
    teacher = prepared({"mass": 7.0}, rounds=200)
    teach(teacher, Learner(lambda task: (math.log10(task["mass"]) + 3) / 6), 60)
    assert teacher.obstacle() is None
    assert share(teacher, lambda task: task == {"mass": 7.0}) > 0.2


def test_an_integer_is_crossed_one_value_at_a_time():
    teacher, practice = prepared({"digits": 5}, rounds=200), dict.fromkeys(range(7), 0)
    practice[1] = 100

    def play(task):
        digits = task["digits"]
        assert isinstance(digits, int)
        practice[digits] += digits == 1 or practice[digits - 1] >= 100
        return float(practice[digits] >= 100)

    teach(teacher, play, 60)
    assert teacher.obstacle() is None
    assert practice[5] >= 100


def test_the_units_of_the_return_do_not_matter():
    plain, shifted = prepared({"x": 1}, rounds=50), prepared({"x": 1}, rounds=50)
    teach(plain, lambda task: -(task["x"] ** 2), 8)
    teach(shifted, lambda task: 1024 * -(task["x"] ** 2) - 4096, 8)
    assert shifted.logs() == pytest.approx(plain.logs(), rel=1e-4)


def test_returns_are_compared_under_the_targets_reward_weights():
    def play(task):
        # The bonus pays most where the agent fails.
        done, paid = float(task["x"] < 0.3), 5 * task["x"]
        return cg.Episode(task, done + task["bonus"] * paid, forces={"bonus": paid})

    teacher = prepared({"x": 1, "bonus": 0}, rounds=200)
    assert teacher.needs_forces
    assert not prepared({"x": 1}).needs_forces
    teach(teacher, play, 25)
    assert teacher.task["x"] == pytest.approx(0.3, abs=0.07)
    assert teacher.scales["bonus"] > 10 * teacher.scales["x"]


@pytest.mark.parametrize(
    "judge",
    [{"success": "won"}, {"success": lambda one: one.info["won"]}, {"min_return": -0.3}],
)
def test_success_can_stand_in_for_the_return(judge):
    teacher = prepared({"x": 1}, rounds=200, **judge)
    teach(teacher, lambda task: cg.Episode(task, -task["x"], info={"won": task["x"] < 0.3}), 15)
    assert teacher.task["x"] == pytest.approx(0.3, abs=0.05)


def test_an_agent_that_always_succeeds_goes_straight_to_the_target():
    teacher = prepared({"x": 1, "y": 0}, rounds=200, min_return=0)
    teach(teacher, lambda task: 1.0, 6)
    assert teacher.obstacle() is None


def test_a_target_that_pays_least_even_when_mastered_is_still_reached():
    teacher = prepared({"x": 1}, rounds=40)
    teach(teacher, lambda task: -10 - task["x"], 3)
    teach(teacher, lambda task: -task["x"], 12)
    assert teacher.obstacle() is None


def test_it_says_once_which_parameter_blocks_it():
    teacher = prepared({"y": 1, "x": 1}, rounds=60)
    with pytest.warns(cg.CurriculumWarning, match="blocked by x") as caught:
        teach(teacher, lambda task: float(task["x"] < 0.5), 60)
    assert [one.category for one in caught].count(cg.CurriculumWarning) == 1
    assert teacher.blocked_by == "x"
    # The run's end is spent on the target, which must not pass for having reached it.
    assert teacher.mix() == ([{"y": 1, "x": 1}], [1.0])
    assert teacher.task["x"] == pytest.approx(0.5, abs=0.05)
    assert "ease the target's x" in teacher.obstacle()


def test_a_frontier_that_stalls_gives_way_to_scouts():
    def away_from_the_wall(rounds):
        """Success ends at x = 0.5. The frontier is at y = 1, and scouts are all along the wall."""
        teacher = prepared({"x": 1, "y": 1}, rounds=rounds)
        teach(teacher, lambda task: float(task["x"] < 0.5), 20)
        return share(teacher, lambda task: task["y"] < 0.6)

    assert away_from_the_wall(rounds=90) > 1.5 * away_from_the_wall(rounds=1000)


def test_with_no_sign_of_success_it_keeps_looking_everywhere_and_says_so():
    teacher = prepared({"x": 1}, rounds=100)
    teach(teacher, lambda task: 0.0, 20)
    # A quarter of the points are at 0, and the density in between is 1/2. By their distances from
    # the target, they weigh 1/4 each.
    assert share(teacher, lambda task: task["x"] == 0) == pytest.approx(0.95 / 2, abs=0.1)
    assert share(teacher, lambda task: 0.5 < task["x"] < 1) > 0.05
    assert "no place to start from" in teacher.obstacle()


def test_the_search_for_a_first_reward_favours_no_unordered_choice():
    cube = Cube([declare("map", {"choices": range(10), "ordered": False})], ["map"], {})
    points = extremes(np.random.default_rng(0), cube, cube.points([{"map": 0}]), 9000)
    assert points.sum(axis=0) == pytest.approx([0, *[1000] * 9], rel=0.15)


def test_one_env_stays_on_a_target_whose_few_episodes_show_no_progress_yet():
    teacher, rng = prepared({"x": 1}, rounds=40), np.random.default_rng(0)
    teach(teacher, lambda task: rng.normal(-1500 + 1000 * (task["x"] < 0.5), 200), 12, episodes=1)
    assert share(teacher, lambda task: task["x"] == 1) > 0.7


def test_one_env_soon_leaves_a_target_whose_episodes_end_alike_beside_an_easier_task():
    teacher, rng = prepared({"x": 1}, rounds=40), np.random.default_rng(0)
    teach(teacher, lambda task: rng.normal(-50 + 140 * (task["x"] < 0.9), 1), 12, episodes=1)
    assert share(teacher, lambda task: task["x"] == 1) < 0.2


def test_the_weak_part_of_a_range_that_pays_gets_most_of_its_episodes():
    teacher = prepared({"x": (0, 1)}, rounds=100, min_return=0.5)
    rng = np.random.default_rng(0)
    teach(teacher, lambda task: float(task["x"] < 0.7 or rng.random() < 0.6), 30)
    assert teacher._planner.trials[0].share > 0.7
    assert 0.5 < share(teacher, lambda task: task["x"] > 0.7) < 0.9


def test_it_goes_back_along_its_trail_when_the_agent_forgets():
    teacher, learner = prepared({"x": 1}, rounds=400), Learner(along_x)
    teach(teacher, learner, 100)
    assert teacher.obstacle() is None
    learner.high, learner.pace = 0.3, 0
    teach(teacher, learner, 32)
    assert share(teacher, lambda task: task["x"] < 0.45) > 0.6
    learner.pace = 0.001
    teach(teacher, learner, 70)
    assert teacher.obstacle() is None


def test_a_run_of_few_episodes_does_not_wait_for_many():
    teacher = prepared({"x": 1}, rounds=40)
    teach(teacher, lambda task: float(task["x"] > 0.5), 16, episodes=1)
    assert teacher.obstacle() is None


def test_bounds_narrow_the_search_and_can_hold_a_parameter_still():
    teacher = prepared({"x": 0.5, "y": 0.3}, {"x": (0.2, 0.6), "y": (0.3, 0.3)}, rounds=50)
    teach(teacher, along_x, 10)
    assert all(0.2 <= task["x"] <= 0.6 and task["y"] == 0.3 for task in teacher.mix().tasks)
    assert list(teacher.scales) == ["x"]


def test_a_long_trail_keeps_its_ends_and_the_most_ranges_fit_in_a_mix():
    goal = np.ones(1)
    route = Route(np.empty((0, 1)), np.zeros(1), goal)
    for place in np.linspace(0, 1, 200):
        route = route.advanced(np.array([place]), goal, np.array([1e-3]), 0)
    assert len(route.trail) <= 24
    assert route.trail[[0, -1], 0].tolist() == [0, 1]
    teacher = prepared([{"x": x, "y": (0, 1)} for x in np.linspace(0, 1, 20)], rounds=50)
    teach(teacher, along_x, 2)
    assert len(teacher.mix().tasks) <= 1000
    assert sum(teacher.mix().probabilities) == pytest.approx(1)
    assert share(teacher, lambda task: task["x"] == 0) > 0.002


class Practice:
    """Its return on the target (x = 1) is ``curve(steps there)``. Easier tasks always pay more."""

    def __init__(self, curve, noise):
        self.curve, self.noise, self.count, self.rng = curve, noise, 0, np.random.default_rng(1)

    def __call__(self, task):
        self.count += task["x"] == 1
        level = self.curve(self.count)
        hard = level + self.noise(level) * self.rng.normal()
        return min(hard, 100.0) if task["x"] > 0.5 else 100.0


def test_a_target_that_is_being_learnt_keeps_its_steps():
    teacher = prepared({"x": 1}, rounds=100)
    learner = Practice(lambda count: 2 * 1.01**count, noise=lambda level: min(level, 30))
    for _ in range(8):
        teach(teacher, learner, 5)
        assert share(teacher, lambda task: task["x"] == 1) > 0.4
    assert share(teacher, lambda task: task["x"] == 1) >= 0.9
    assert teacher.target_share == pytest.approx(learner.count / 1600)
    # Easier tasks had 40% of the steps, and went far better, so they may be what taught it.
    assert "may or may not have needed" in teacher.verdict()
    assert teacher.logs()["needed_curriculum"] == 0.5


def test_a_target_that_never_lags_the_other_tasks_is_said_to_need_no_curriculum():
    teacher, rng = prepared({"x": 1}, rounds=100), np.random.default_rng(0)
    for chance in np.linspace(0, 0.9, 40):
        teach(teacher, lambda task: cg.Episode(task, rng.normal(), rng.random() < chance), 1)  # noqa: B023
    assert "probably needs no curriculum" in teacher.verdict()
    assert teacher.logs()["needed_curriculum"] == 0


def test_a_return_that_rises_only_as_the_agent_settles_does_not_keep_them():
    teacher = prepared({"x": 1}, rounds=100)
    teach(teacher, Practice(lambda count: -40 * 0.999**count, noise=lambda level: 0.3), 12)
    assert share(teacher, lambda task: task["x"] == 1) < 0.1
    assert teacher.needed_curriculum
    assert teacher.verdict() == teacher.obstacle()


@pytest.mark.parametrize("length", [5, 500])
def test_the_targets_share_is_of_the_steps_however_long_its_episodes_are(length):
    def play(task):
        return cg.Episode(task, task["x"], True, length=length if task["x"] == 1 else 50)

    teacher = prepared({"x": 1}, rounds=100)
    teach(teacher, play, 14)
    on_target = share(teacher, lambda task: task["x"] == 1)
    assert 0.89 < on_target * length / (on_target * length + (1 - on_target) * 50) < 0.995


@pytest.mark.parametrize("success", [False, None])
@pytest.mark.parametrize("seed", range(3))
def test_noise_never_passes_for_reaching_the_target(success, seed):
    teacher, rng = prepared({"x": 1, "y": 1}, rounds=100, seed=seed), np.random.default_rng(seed)
    teach(teacher, lambda task: cg.Episode(task, rng.normal(-30, 2), success), 30)
    assert ("succeeded" if success is False else "reports no is_success") in teacher.obstacle()


def test_the_envs_success_counts_where_the_target_pays_least():
    teacher = prepared({"x": 1}, rounds=200)
    teach(teacher, lambda task: cg.Episode(task, -task["x"], True), 6)
    assert teacher.obstacle() is None


def test_a_sparse_reward_that_is_found_counts_though_easier_tasks_pay_far_more():
    teacher = prepared({"x": 1}, rounds=100)
    teach(teacher, lambda task: -200 if task["x"] > 0.5 else -20, 10)
    assert teacher.obstacle()
    teach(teacher, lambda task: -160 if task["x"] > 0.5 else -20, 20)
    assert teacher.obstacle() is None


def test_it_searches_everywhere_again_when_a_lucky_success_is_never_repeated():
    teacher = prepared({"x": 1}, rounds=200)
    teach(teacher, lambda task: float(0.6 < task["x"] < 0.7), 3)
    teach(teacher, lambda task: 0.0, 25)
    assert share(teacher, lambda task: task["x"] < 0.4) > 0.25


def test_a_range_shows_as_an_even_sample_and_a_list_from_yaml_is_one_too():
    teacher = prepared({"mass": [0.01, 100], "digits": (2, 4), "x": 0.3})
    exponents = sorted(math.log10(task["mass"]) for task in teacher.targets)
    assert exponents == pytest.approx(-2 + 4 * (np.arange(50) + 0.5) / 50)
    assert {(task["digits"], task["x"]) for task in teacher.targets} == {
        (2, 0.3),
        (3, 0.3),
        (4, 0.3),
    }
    assert prepared({"digits": (2, 4)}).targets == [{"digits": 2}, {"digits": 3}, {"digits": 4}]
    assert prepared({"x": (0.5, 0.5)}).identity() == prepared({"x": 0.5}).identity()


def test_a_range_that_the_agent_can_do_is_drawn_evenly():
    teacher = prepared({"x": (0.2, 0.6)}, rounds=100)
    teach(teacher, lambda task: cg.Episode(task, 1.0, True), 12)
    for low in (0.2, 0.3, 0.4, 0.5):
        part = share(teacher, lambda task, low=low: low <= task["x"] <= low + 0.1)
        assert part == pytest.approx(0.24, abs=0.04)
    assert teacher.obstacle() is None
    assert teacher.needed_curriculum is False


@pytest.mark.parametrize("seed", range(2))
def test_no_part_of_a_range_is_left_behind_where_nothing_carries_over(seed):
    learners = [Learner(along_x, pace=0.008) for _ in range(8)]
    teacher = prepared({"x": 1, "y": (0, 1)}, rounds=150, seed=seed)
    teach(teacher, lambda task: learners[min(int(8 * task["y"]), 7)](task), 70, episodes=80)
    assert min(learner.high for learner in learners) >= 1
    assert teacher.obstacle() is None


def test_a_range_is_not_reached_while_its_hard_end_fails():
    teacher = prepared({"x": (0, 1)}, rounds=400)
    teach(teacher, lambda task: cg.Episode(task, 0.0, task["x"] < 0.8), 30)
    assert "furthest part of the target is x=0.9" in teacher.obstacle()
    assert share(teacher, lambda task: 0.65 < task["x"] < 0.9) > 0.35


def test_an_unsolved_choice_blocks_no_other():
    learners = {0: Learner(along_x, pace=0.004), 1: lambda task: 0.0}
    learners[2] = Learner(along_x, pace=0.004)
    teacher = prepared({"terrain": ["flat", "gaps", "stairs"], "x": 1}, rounds=1000)
    assert [task["terrain"] for task in teacher.targets] == [0, 1, 2]
    teach(teacher, lambda task: learners[task["terrain"]](task), 110, episodes=60)
    assert min(learners[0].high, learners[2].high) >= 1
    assert "terrain=gaps" in teacher.obstacle()


def test_the_way_to_a_choice_does_not_run_through_those_listed_between():
    stairs = Learner(along_x)
    teacher = prepared({"terrain": "stairs", "x": 1}, rounds=300)
    teach(
        teacher, lambda task: stairs(task) if task["terrain"] == 2 else 1.0 - task["terrain"], 100
    )
    assert teacher.obstacle() is None
    assert teacher.task == {"terrain": 2, "x": 1}


def test_choices_in_a_target_are_those_named_or_a_range_if_they_are_in_order():
    def targets(**target):
        return [task[name] for name in target for task in prepared(target).targets]

    assert targets(terrain=["stairs", "flat"]) == [0, 2]
    assert targets(terrain=(0, 2)) == targets(size=("small", "large")) == [0, 1, 2]
    assert targets(size="medium") == [1]


@pytest.mark.parametrize("width", [1, 16, 4096])
@pytest.mark.parametrize("needs_help", [True, False])
def test_its_defaults_hold_at_any_width(width, needs_help):
    batches = max(30, 1500 // width)
    teacher, ids, rng = cg.Pathfinder({"x": 1}), np.arange(width), np.random.default_rng(0)
    driver, skill = cg.Driver(teacher, {"x": (0, 1)}, width, horizon=2 * 50 * batches * width), 0.15
    for _ in range(batches):
        x = driver.ask(ids)["x"]
        won = x <= skill if needs_help else rng.random(width) < skill + 1 - x
        # Uniform tasks, or the target alone, would leave the first agent below 0.4.
        taught = won & (x > skill - 0.1) if needs_help else x == 1
        skill += (5 if needs_help else 1) * taught.mean() / batches
        driver.tell(ids, returns=won, lengths=np.full(width, 50), success=won)
    assert skill >= (1 if needs_help else 0.8)
    assert (teacher.obstacle(), bool(teacher.needed_curriculum)) == (None, needs_help)


@pytest.mark.parametrize("case", ["just begun", "under way", "arrived"])
def test_a_state_of_format_1_loads_and_goes_on(case):
    """The fixture was saved by commit b87c256. Never regenerate it."""
    path = Path(__file__).parents[1] / "fixtures" / "release-1" / "pathfinder.json.gz"
    saved = json.loads(gzip.decompress(path.read_bytes()))[case]
    targets = [{"x": 1, "digits": 2}, {"x": 0.9, "digits": 3}]
    teacher, twin = (prepared(targets, rounds=36, **saved["settings"]) for _ in range(2))
    teacher.load_state_dict(saved["state"])
    assert (teacher.task, teacher.scales) == (saved["task"], saved["scales"])
    assert (teacher.distance, teacher.obstacle() is None) == (saved["distance"], saved["reached"])
    assert list(teacher.mix()) == saved["state"]["values"]["_pool"]["items"]
    twin.load_state_dict(json.loads(json.dumps(teacher.state_dict(), allow_nan=False)))
    for one in (teacher, twin):
        teach(one, lambda task: 1.0, 12)
    assert teacher.mix() == twin.mix()
    assert teacher.obstacle() is None or case == "just begun"


def test_a_resumed_run_keeps_its_plan_and_a_longer_one_searches_again():
    clock = Clock().after(850, left=150)
    assert clock.ending == pytest.approx(0.5)
    assert clock.after(100, left=50).ending == 1
    assert clock.after(170, left=-20).ending == 1, "PPO overshoots."
    assert clock.after(150, left=0).after(100, left=900).ending == 0
    assert clock.after(500, left=-350).ending == 0, "learn() was called again."


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([{}], "A target is a task"),
        (["x"], "A target is a task"),
        ([[]], "A target is a task"),
        ([[{"x": 1}, {"y": 1}]], "different parameters"),
        ([[{"x": 1}] * 21], "the limit is 20"),
        ([{"x": None}], "The target's x must be a finite number"),
        ([{"x": (1, 0)}], "runs backward"),
        ([{"x": (0, 0.5, 1)}], r"as \(low, high\)"),
        ([{"x": []}], r"as \(low, high\)"),
        ([{"x": (0, 2)}], "out of bounds"),
        ([{"x": (0, 1)}, {"x": (0, 0.5)}], "outside its bounds"),
        ([{"x": "far"}], "x must be a finite number"),
        ([{"terrain": "stair"}], "Did you mean 'stairs'"),
        ([{"terrain": "flat"}, {"terrain": ["gaps", "stairs"]}], "outside its bounds"),
        ([{"size": ("large", "small")}], "are in order"),
        ([{"map": 3}], "Use LevelReplay"),
        ([{"x": 2}], "out of bounds"),
        ([{"digits": 2.5}], "whole numbers"),
        ([{"mas": 1}], "Did you mean 'mass'"),
        ([{"temperature": 0.1}], "one temperature"),
        ([{"endless": 1}], "no limit on endless"),
        ([{"x": 1}, {"y": (0, 1)}], "the target names only x"),
        ([{"x": 1}, {"x": (0, 0.5)}], "outside its bounds"),
        ([{"x": 1}, {"x": (0, 2)}], "out of bounds"),
        ([{"x": 1}, {"x": (1, 1)}], "hold one task"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(cg.CurriculumError, match=message):
        prepared(*arguments)


def test_a_return_that_is_not_a_number_is_refused():
    with pytest.raises(cg.CurriculumError, match="return must be a finite number"):
        teach(prepared({"x": 1}), lambda task: math.nan, 1)


def test_an_env_that_drives_it_has_its_returns_rescored_under_the_targets_weights():
    target = {"top_right": 1.0, "bottom_left": 0.0}
    env = gym.make("CurriculumGridWorld-v0", max_episode_steps=30, curriculum=cg.Pathfinder(target))
    env.action_space.seed(0)
    expected = []
    for episode in range(12):
        env.reset(seed=episode)
        terms = [env.step(env.action_space.sample())[-1]["forces"] for _ in range(30)]
        expected.append(np.sum(terms, axis=0) @ [target[one.name] for one in env.get_parameters()])
    assert any(expected)
    [teacher] = env.curricula
    heard = [*teacher._planner.memory.scores, *(score for _, score, *_ in teacher._news)]
    assert heard == pytest.approx(expected)
