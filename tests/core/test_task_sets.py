import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import curriculum_gym as cg
from curriculum_gym.core import task_sets
from curriculum_gym.core.parameters import declare
from curriculum_gym.core.task_sets import axis_values, build_set, checked_spec, checked_specs

PARAMETERS = [
    cg.Parameter("mass", 0.1, 5, 1),
    cg.Parameter("rooms", 1, 9, 1, integer=True),
    cg.Parameter("seed", 0, 99, 0, integer=True),
]


def build(spec, episodes=10, targets=({},)):
    return build_set(checked_spec(spec), PARAMETERS, targets, episodes)


@given(st.floats(-1e3, 1e3), st.floats(0.01, 1e3), st.integers(2, 50))
def test_a_range_is_even_and_exact_at_its_ends(low, width, count):
    values = axis_values(f"{low!r}:{low + width!r}:{count}")
    assert (values[0], values[-1]) == (low, low + width)
    assert np.diff(values) == pytest.approx([width / (count - 1)] * (count - 1), rel=1e-4)


def test_a_grid_has_every_combination_once():
    chosen = build({"grid": {"mass": "0.1:0.3:3", "rooms": "1:2:7"}})
    pairs = [(task["mass"], task["rooms"]) for task in chosen.tasks]
    assert pairs == [(0.1, 1), (0.1, 2), (0.2, 1), (0.2, 2), (0.3, 1), (0.3, 2)]
    assert chosen.episodes == 2


def test_held_out_levels_lie_beyond_trainings():
    chosen = build({"held_out": 3, "episodes": 1}, targets=[{"mass": 2}, {"mass": 3}])
    assert [tuple(task.values()) for task in chosen.tasks] == [(2, 100), (3, 101), (2, 102)]
    assert chosen.is_held_out


def test_fewer_episodes_than_targets_take_a_fair_sample_of_them():
    targets = [{"mass": 0.1 + level / 25, "seed": level} for level in range(100)]
    unseen = build({"held_out": 30}, targets=targets).tasks
    assert np.mean([task["mass"] for task in unseen]) == pytest.approx(2.08, abs=0.45)
    levels = build({"tasks": [{"rooms": 2}], "episodes": 30}, targets=targets).episode_tasks()
    assert np.mean([task["seed"] for task in levels]) == pytest.approx(49.5, abs=11)


@pytest.mark.parametrize("axis", ["stairs, flat", ["stairs", 0, "flat"], "1:0:2"])
def test_a_grid_takes_choices_by_name(axis):
    terrain = declare("terrain", {"choices": ["flat", "stairs"], "ordered": False})
    assert task_sets.grid({"terrain": axis}, [terrain]) == [{"terrain": 1}, {"terrain": 0}]


def test_a_file_of_tasks_is_read_once(tmp_path):
    (tmp_path / "tasks.csv").write_text("mass;rooms\n0,5;2\n1,5;3\n")
    expected = [{"mass": 0.5, "rooms": 2}, {"mass": 1.5, "rooms": 3}]
    assert checked_spec(tmp_path / "tasks.csv") == {"tasks": expected}


@given(st.integers(1, 2000), st.integers(1, 600))
def test_targets_share_the_episodes_equally_and_within_a_bound(count, episodes):
    chosen = task_sets.target_set([{"seed": level} for level in range(count)], episodes)
    levels = {task["seed"] for task in chosen.tasks}
    assert len(levels) == len(chosen.tasks) == min(count, max(task_sets.MAX_TARGETS, episodes))
    assert episodes <= len(levels) * chosen.episodes < episodes + len(levels)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"grid": {"mass": "1:2:1e12"}}, "limit is 10,000"),
        ({"grid": {"mass": "1:2:101", "rooms": "1:9:100"}}, "10,100 tasks"),
        ({"grid": {"mas": [1]}}, "Did you mean 'mass'.*rooms, seed"),
        ({"grid": {"mass": "0,5:2:8"}}, "decimal points"),
        ({"grid": {"mass": "1,5; 2,5"}}, "'1,5' could be one number or two"),
        ({"grid": {"mass": "1, heavy"}}, "mass must be a finite number"),
        # The second axis is over the limit, so the third is never looked at.
        ({"grid": {"mass": "1:2:9999", "rooms": "1:9:9", "seed": []}}, "89,991 tasks"),
        ({"grid": {"mass": "1:2"}}, "low:high:count"),
        ({"grid": {"mass": "1:6:3"}}, "out of bounds"),
        ({"grid": {"rooms": "1.5,2"}}, "whole numbers"),
        ({"grid": {"mass": []}}, "no values"),
        ({"grid": {"mass": [1]}, "held_out": 3}, "exactly one"),
        ({"held_out": 2, "episodes": 1e12}, "limit is 1,000,000"),
        ({"gird": {}}, "Did you mean 'grid'"),
        ([], "list of tasks"),
        ([{"mass": 1}, 3], "list of tasks"),
    ],
)
def test_a_mistaken_set_is_refused(spec, message):
    with pytest.raises(cg.CurriculumError, match=message):
        build(spec).episode_tasks()


@pytest.mark.parametrize("name", ["target", "earlier", "2", "a/b", "=cmd"])
def test_a_set_cannot_take_a_name_that_would_be_misread(name):
    with pytest.raises(cg.CurriculumError, match="cannot be named"):
        checked_specs({name: {"held_out": 1}})
