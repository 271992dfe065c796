from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from curriculum_gym.zoo.reporting.run_plot import map_frames, plot_map, plot_run, run_figure

NAN = np.nan


def titled(figure):
    return {axes.get_title("left"): axes for axes in figure.axes if axes.get_title("left")}


def lines(axes):
    return [line.get_xydata().tolist() for line in axes.lines]


def test_each_logged_quantity_gets_a_panel_without_its_gaps(files):
    run = files().record(teachers=[["g"], ["wind", "rain"]])
    run.columns("evaluations.csv", {"steps": [20], "return": [8], "return_std": [1]})
    run.scores(["g"], [("held out", 20, 1, score, None) for score in (1, 2, 6)])
    run.progress(
        [10, 20, 20, NAN],
        rollout__ep_rew_mean=[NAN, 4, 5, 6],
        curriculum__g=[2, 3, NAN, NAN],
        curriculum__temperature=[0.2, 0.1, NAN, NAN],
        curriculum_1__g=[2, 3, NAN, NAN],
        curriculum_2__wind_high=[2, 3, NAN, NAN],
        curriculum_1__unset=[NAN] * 4,
        curriculum_1__mood=[1, NAN, NAN, NAN],
        curriculum_2__friction=[0, 7, NAN, NAN],
        curriculum_2__progress=[0, 1, 1, 1],
        friction__forward=[3, -1, NAN, NAN],
        friction__reliable=[1, 1, 1, 1],
        train__ent_coef=[9, 9, 9, 9],
        train__entropy_loss=[-1.5, NAN, NAN, NAN],
    )
    drawn = titled(run_figure(run.history()))
    assert {title: lines(axes)[0] for title, axes in drawn.items()} == {
        "Return on the target task (± s.d.)": [[20, 8]],
        "Return in training": [[20, 5]],
        "Return on the set “held out”": [[20, 3]],
        "λ: g": [[10, 2], [20, 3]],
        "Teacher (g): mood": [[10, 1]],
        "Temperature α": [[10, 0.2], [20, 0.1]],
        "Friction (wind, rain)": [[20, 7]],
        "Friction: forward": [[10, 3]],
        "Policy entropy (nats)": [[10, 1.5]],
    }


def test_each_gate_is_drawn_against_its_threshold_under_its_parameter(files):
    run = files().record(teachers=[["gap"], ["wind"]])
    run.progress(
        [10],
        curriculum_1__held_by=[0],
        curriculum_1__success_rate=[0.9],
        curriculum_1__success_threshold=[0.8],
        curriculum_2__held_by=[1],
        curriculum_2__success_rate=[0.1],
        curriculum_2__success_threshold=[0.5],
        curriculum_2__success_rate_2=[0.2],
        curriculum_2__success_threshold_2=[0.3],
    )
    drawn = {title: lines(axes) for title, axes in titled(run_figure(run.history())).items()}
    assert drawn == {
        "Success rate at the gate (gap)": [[[10, 0.9]], [[10, 0.8]]],
        "Success rate at the gate (wind)": [[[10, 0.1]], [[10, 0.5]]],
        "Success rate at success gate 2 (wind)": [[[10, 0.2]], [[10, 0.3]]],
    }


def test_a_parameter_may_be_named_like_a_logged_key(files):
    run = files().record(teachers=[["distance"]]).progress([10], curriculum__distance=[3])
    assert list(titled(run_figure(run.history()))) == ["λ: distance"]


def test_the_holds_of_every_curriculum_are_shaded(files):
    run = files().record(teachers=[["g"], ["h"]])
    run.progress(
        [10, 20, 30, 40, 50],
        curriculum__g=[1, 1, 1, 2, 2],
        curriculum_1__held_by=[1, 1, 0, 0, 0],
        curriculum_2__held_by=[0, 2, 2, 0, 1],
    )
    (axes,) = run_figure(run.history()).axes
    shades = [one.get_paths()[0] for one in axes.collections]
    held = [any(one.contains_point((t, 0.5)) for one in shades) for t in range(5, 50, 10)]
    assert held == [True, True, True, False, True]


@pytest.mark.filterwarnings("error")
def test_a_teacher_with_no_path_gets_its_map_episodes_scales_and_forgetting(files):
    run = files().journey()
    drawn = titled(run_figure(run.history()))
    assert list(drawn) == [
        "Return after 400 steps",
        *("λ: gap", "λ: wind"),
        *("Return on earlier tasks", "Which parameters matter"),
    ]
    episodes, target = lines(drawn["λ: wind"])
    assert episodes == [[5 * i, i / 16] for i in range(1, 81)]
    assert target[0][1] == 5
    bars = drawn["Which parameters matter"]
    assert [label.get_text() for label in bars.get_yticklabels()] == ["gap", "wind"]
    assert [bar.get_width() for bar in bars.patches] == [2, 0.5]
    frames = map_frames(run.folder)
    assert list(frames) == [0, 200, 400]
    assert np.any(frames[0] != frames[400])


def test_a_run_of_the_first_release_shows_what_it_has(files):
    history = files(Path(__file__).parents[2] / "fixtures/format-1/finished").history()
    assert list(titled(run_figure(history))) == [
        *("Return on the target task (± s.d.)", "λ: g", "Return in training"),
        *("Friction (curriculum 2)", "Temperature α", "Policy entropy (nats)"),
    ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "logged",
    [
        {"steps": [], "curriculum__held_by": []},
        {"steps": [0], "train__ent_coef": [1], "curriculum__friction": [np.inf]},
        {"steps": [1], r"curriculum/$\oops$ 重力": [1]},
    ],
)
def test_a_very_short_or_odd_run_is_still_plotted(files, tmp_path, logged):
    plot_run(files().progress(**logged).folder, tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as image:
        assert image.convert("L").getextrema() == (0, 255)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("ticks", "success", "size"),
    [
        ([[1]], 1, (520, 100)),
        ([[1, 2]], 1, (1040, 460)),
        ([[1, 2], [3]], NAN, (520, 460)),
        ([[1, 2], [3, 4], [5, 6]], NAN, (520, 1380)),
    ],
)
def test_a_grid_gets_a_row_for_each_pair_of_parameters(files, tmp_path, ticks, success, size):
    names = ["gap", "wind", "unheard of"][: len(ticks)]
    columns = dict(zip(names, map(np.ravel, np.meshgrid(*ticks)), strict=True))
    columns |= {"return": 1.0 * columns["gap"], "success": success * columns["gap"] / 2}
    plot_map(files().journey().folder, columns, names, tmp_path / "map.png")
    with Image.open(tmp_path / "map.png") as image:
        assert image.size == pytest.approx(size, abs=1)
