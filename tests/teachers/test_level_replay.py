import collections
import runpy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import curriculum_gym as cg
from curriculum_gym.core.samplers import learnability
from curriculum_gym.teachers import scores

EXAMPLE = Path(__file__).parents[2] / "examples" / "minigrid_replay.py"


def seeds(count):
    return [cg.Parameter("seed", 0, count - 1, 0, integer=True)]


def levels_of(tasks):
    return np.array([task["seed"] for task in tasks])


@given(st.lists(st.integers(0, 5), min_size=1, max_size=12), st.floats(0.1, 3))
def test_rank_weights_are_those_of_a_sorted_list_averaged_over_ties(values, temperature):
    ranked = sorted(values, reverse=True)
    weights = [(place + 1) ** (-1 / temperature) for place in range(len(ranked))]
    expected = [
        np.mean([w for w, one in zip(weights, ranked, strict=True) if one == value])
        for value in values
    ]
    assert scores.rank_weights(values, temperature) == pytest.approx(
        np.divide(expected, sum(weights))
    )


@given(st.lists(st.booleans(), min_size=1, max_size=20))
def test_learnability_is_the_variance_of_the_outcomes(outcomes):
    assert learnability([sum(outcomes)], [len(outcomes)]) == pytest.approx(np.var(outcomes))


def test_most_draws_go_to_the_learnable_twentieth_of_ten_thousand_levels(play):
    rng = np.random.default_rng(0)
    rates = rng.permutation(np.repeat([0.5, 0, 1], [500, 4750, 4750]))
    teacher = cg.LevelReplay("learnability")
    played = play(teacher, seeds(10_000), lambda task: rng.random() < rates[task["seed"]], 30_000)
    learnable = rates[levels_of(played)] == 0.5
    assert learnable.mean() > 0.5
    # Over seeds this runs from the nineties to about 120: see docs/results/level-replay.md.
    assert len(set(levels_of(played)[-5000:][learnable[-5000:]])) >= 90


def test_learnability_follows_the_frontier_as_the_agent_improves(play):
    rng, teacher = np.random.default_rng(0), cg.LevelReplay("learnability", "length")
    parameters = [cg.Parameter("length", 1, 12, 1, integer=True)]
    for frontier in (3, 8):

        def solves(task, frontier=frontier):
            return task["length"] + rng.random() < frontier + 0.5

        played = play(teacher, frontier == 3 and parameters, solves, 1000)
        counts = collections.Counter(task["length"] for task in played[500:])
        assert counts[frontier] / 500 == pytest.approx(0.7, abs=0.08)
        assert len(counts) == 12


@pytest.mark.parametrize(
    ("score", "order"), [("value_error", [0, 3, 2, 1]), ("positive_value_error", [3, 2, 1, 0])]
)
def test_levels_are_replayed_by_the_rank_of_their_value_error(play, score, order):
    errors, teacher = [-4.0, 1.0, 2.0, 3.0], cg.LevelReplay(score, temperature=1, staleness=0)
    played = play(teacher, seeds(4), lambda task: errors[task["seed"]], 6000)
    shares = np.bincount(levels_of(played)) / 6000
    assert shares[order] == pytest.approx(np.array([12, 6, 4, 3]) / 25, abs=0.03)


def test_staleness_brings_back_a_level_whose_score_is_out_of_date(play):
    def share_of_the_changed_level(staleness):
        teacher = cg.LevelReplay(temperature=0.1, staleness=staleness)
        play(teacher, seeds(10), lambda task: task["seed"], 500)
        played = play(teacher, None, lambda task: task["seed"] or 99, 500)
        return np.mean(levels_of(played) == 0)

    assert share_of_the_changed_level(0) == 0
    assert share_of_the_changed_level(0.3) > 0.4


def test_a_full_buffer_keeps_the_highest_scores_of_a_billion_levels(play):
    teacher = cg.LevelReplay(capacity=20)
    played = set(levels_of(play(teacher, seeds(10**9), lambda task: task["seed"], 2000)))
    assert sorted(teacher.levels) == sorted(played)[-20:]
    assert len(played) > 400


def test_the_wrapper_can_drive_it_by_learnability_but_has_no_critic():
    teacher = cg.LevelReplay("learnability", min_return=20)
    env = cg.CurriculumWrapper(gym.make("CartPole-v1"), seeds=10, curriculum=teacher)
    env.action_space.seed(0)
    for _ in range(100):
        env.reset()
        while not any(env.step(env.action_space.sample())[2:4]):
            pass
    assert env.curricula[0].logs()["replayed_levels"] >= 5
    with pytest.raises(cg.CurriculumError, match="score='learnability'"):
        cg.CurriculumWrapper(gym.make("CartPole-v1"), seeds=10, curriculum=cg.LevelReplay())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"score": "learnabilty"}, "Did you mean 'learnability'"),
        ({}, r"CurriculumWrapper\(env, seeds="),
        ({"parameter": "g"}, "not a bounded integer"),
        ({"parameter": "gg"}, "Did you mean 'g'"),
        ({"tries": 1}, "at least 2"),
    ],
)
def test_what_cannot_work_is_refused(settings, message):
    with pytest.raises(cg.CurriculumError, match=message):
        cg.LevelReplay(**settings).prepare(cg.Setting([cg.Parameter("g", 1, 2, 1)]))


def test_the_minigrid_example_scores_levels_by_ppos_value_errors():
    model = runpy.run_path(str(EXAMPLE))["main"](1024)
    teacher = cg.LevelReplay()
    teacher.prepare(cg.Setting(seeds(10_000), has_critic=True))
    [saved] = model.curriculum_state["callbacks"].values()
    teacher.load_state_dict(saved["curricula"][0])
    # The others wait for episodes that began before them.
    assert len(model.ep_info_buffer) >= teacher.episodes >= 8
    assert np.count_nonzero(teacher.scores > 0) >= 5
