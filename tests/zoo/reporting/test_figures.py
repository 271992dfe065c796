import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curriculum_gym.drawing import SCORE_COLOURS, new_panel
from curriculum_gym.zoo.reporting.figures.animation import task_maps
from curriculum_gym.zoo.reporting.figures.over_time import shade_holds
from curriculum_gym.zoo.reporting.figures.task_map import TaskMap
from curriculum_gym.zoo.reporting.figures.taught import draw_taught
from curriculum_gym.zoo.reporting.forgetting import forgetting, largest_drop
from curriculum_gym.zoo.reporting.score_maps import on_one_scale, score_maps, training_map
from curriculum_gym.zoo.reporting.traces import Trace


def by_label(analysis):
    return {arm.label: [run.history for run in arm.runs] for arm in analysis.arms}


def test_each_score_is_drawn_over_its_own_task(files):
    history = files().journey().history()
    _, axes = new_panel()
    TaskMap(axes, training_map(history, "return"), history).show(1)
    cells, dots = axes.collections
    corners = cells.get_coordinates()
    gap, wind = np.moveaxis((corners[1:, 1:] + corners[:-1, :-1]) / 2, -1, 0)
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("gap", "wind")
    np.testing.assert_array_equal(cells.get_array(), 2 - gap - wind)
    assert cells.get_clim() == (-8, 4)
    assert axes.lines[0].get_xydata().tolist() == [[2, 5]]
    assert dots.get_array().tolist() == list(range(5, 201, 5))
    np.testing.assert_allclose(dots.get_offsets()[:, 1], dots.get_array() / 80)


def test_of_many_parameters_the_two_that_matter_most_come_first():
    a, b, c = np.array(list(itertools.product([0.0, 1], [0, 1, 2], [5, 0]))).T
    tasks = {"a": a, "fixed": 0 * a, "b": b, "c": c}
    first, *rest = score_maps("return", tasks, 0 * a, 10 * a + b + 100 * c)
    assert (list(first.ticks), first.averaged, len(rest)) == (["a", "c"], ["b"], 2)
    assert first.scores.tolist() == [[[1, 501], [11, 511]]]


def test_maps_that_can_be_compared_share_a_scale():
    x = np.array([0.0, 1])
    maps = [
        score_maps("return", {name: x}, 0 * x, x + up)[0]
        for name, up in zip("aab", (0, 5, 9), strict=True)
    ]
    assert [one.limits for one in on_one_scale(maps)] == [(0, 6), (0, 6), (9, 10)]


def test_a_long_run_keeps_its_first_and_last_frame():
    steps, x = np.array(list(itertools.product(range(100), [0.0, 1]))).T
    (found,) = score_maps("return", {"x": x}, steps, steps + x)
    assert len(found.steps) == 24
    assert found.scores[[0, -1]].tolist() == [[0, 1], [99, 100]]


@pytest.mark.parametrize(
    ("names", "tasks", "is_map"),
    [
        (["a", "b"], [(0, 0), (0, 1), (1, 0), (1, 1)], True),
        (["a", "b"], [(0, 0), (1, 1), (2, 2)], False),
        (["seed"], [(0,), (1,)], False),
    ],
)
def test_a_users_set_is_a_map_only_if_it_is_a_grid(files, names, tasks, is_map):
    history = files().scores(names, [("mine", 5, *task, 1, None) for task in tasks]).history()
    found = training_map(history, "success")
    assert (found and found.metric) == ("return" if is_map else None)


@given(st.lists(st.integers(-3, 3), min_size=1, max_size=8))
def test_the_largest_drop_is_the_largest_over_all_pairs_of_times(scores):
    drop = largest_drop(Trace(np.arange(len(scores)), np.array(scores)))
    pairs = itertools.combinations_with_replacement(scores, 2)
    assert drop.size == max(first - later for first, later in pairs)
    assert drop.start <= drop.end
    assert scores[int(drop.start)] - scores[int(drop.end)] == drop.size


def test_forgetting_one_task_is_not_hidden_by_learning_another(files):
    scores = {1: [9, 9, 2], 2: [None, 1, 9], 3: [None, None, 0]}
    rows = [
        ("earlier", steps, g, own[steps], None)
        for steps in range(3)
        for g, own in scores.items()
        if own[steps] is not None
    ]
    found = forgetting(files().scores(["g"], rows).history(), "return")
    assert [earlier.drop.size for earlier in found.tasks] == [7, 0]
    assert (found.worst.task, found.worst.drop) == ("g=1", (7, 1, 2))


def test_one_score_after_the_untrained_one_does_not_show_that_nothing_was_forgotten(files):
    rows = [("earlier", steps, 1, steps, None) for steps in (0, 400)]
    assert forgetting(files().scores(["g"], rows).history(), "return") is None


def test_lambda_shows_the_episodes_and_not_the_frontier(analysed, write_arm, files):
    uniform, target = write_arm("uniform", [1]), write_arm("target only", [1])
    for folder, values in [(uniform, np.arange(11)), (target, [10] * 11)]:
        run = files(folder / "seed-0").progress([0, 400], curriculum__g=[10, 10])
        run.taught(["g"], [(steps, g) for steps in (100, 400) for g in values])
    _, axes = new_panel()
    draw_taught(axes, by_label(analysed(uniform, target)), "g")
    assert [line.get_ydata().tolist() for line in axes.lines[:2]] == [[5, 5], [10, 10]]
    assert axes.collections[0].get_paths()[0].get_extents().intervaly.tolist() == [1, 9]


def test_an_older_runs_frontier_is_drawn_as_such_over_a_strip_of_holds(analysed, write_arm):
    write_arm("a", [1, 1], held=[2])
    later = write_arm("a", [1], held=[2, 3], first_seed=9)
    arms, (_, axes) = by_label(analysed(later, write_arm("b", [1]))), new_panel()
    assert next(iter(draw_taught(axes, arms, "g").values())) == "a (frontier)"
    assert axes.lines[0].get_ydata().tolist() == [3, 5, 7, 9]
    view = axes.get_ylim()
    shade_holds(axes, arms)
    strips = [one.get_paths()[0] for one in axes.collections[-3:]]
    held = [sum(one.contains_point((t, -0.04)) for one in strips) for t in (50, 150, 250, 350)]
    assert held == [0, 3, 1, 0]
    assert axes.get_ylim() == view


def test_the_star_has_the_tables_score_and_not_that_of_the_cell_under_it(files):
    run = files().journey().columns("evaluations.csv", {"steps": [0, 400], "return": [-8, 70]})
    (drawn,) = task_maps([(training_map(run.history(), "return"), run.history())])
    (star,) = drawn.axes.lines
    assert drawn.scores.limits == (-8, 70)
    assert star.get_markerfacecolor() == SCORE_COLOURS(1.0)
    drawn.show(0)
    assert star.get_markerfacecolor() == SCORE_COLOURS(0.0)


def test_maps_side_by_side_share_their_axes_and_say_what_is_held_fixed(files):
    maps = []
    for gaps in [(0, 1), (4, 6)]:
        rows = [("map", 9, gap, 0.5, wind, 1, 1) for gap in gaps for wind in (0, 2)]
        history = files().scores(["gap", "drag", "wind"], rows).history()
        maps.append((training_map(history, "return"), history))
    assert [one.axes.get_xlim() for one in task_maps(maps)] == [(-0.5, 7)] * 2
    assert maps[1][0].describe(history).startswith("Held fixed: drag=0.5. ")


def test_the_target_is_not_an_earlier_task(files):
    rows = [("earlier", steps, 1, 9 - steps, None) for steps in range(3)]
    assert forgetting(files().scores(["g"], rows).history(), "return").worst.drop.size == 2
    assert forgetting(files().record(targets=[{"g": 1}]).history(), "return") is None
