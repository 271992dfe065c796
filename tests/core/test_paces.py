import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import curriculum_gym as cg
from curriculum_gym.core.parameters import TEMPERATURE

WEIGHTS = [cg.Parameter(name, -5, 5, 0, kind="reward") for name in "ab"]


def anneal(rewards, pace, warmup=0, end=0.02):
    """Progress after each 100 steps."""
    course = cg.Curriculum(cg.Line(temperature=(0.2, end)), pace)
    course.prepare(cg.Setting([TEMPERATURE], len(rewards), warmup, has_agent=True))
    trace = []
    for block in rewards.reshape(-1, 100, 1):
        course.update(cg.Feedback(100, block))
        trace.append(course.progress)
    return np.array(trace), course


def noise(steps, seed=0):
    return np.random.default_rng(seed).normal(size=steps)


def test_constant_takes_its_steps_or_the_horizon():
    assert anneal(noise(1000), cg.Constant(400))[0][:5].tolist() == [0.25, 0.5, 0.75, 1, 1]
    assert anneal(noise(1000), cg.Constant())[0].tolist() == [k / 10 for k in range(1, 11)]


def test_ungated_stages_share_the_time_equally():
    trace, _ = anneal(noise(900), cg.Stages(3))
    assert trace.tolist() == [0, 0, 0.5, 0.5, 0.5, 1, 1, 1, 1]


@settings(max_examples=15)
@given(st.lists(st.sampled_from([0, 1e-3, 1, 1e3]), min_size=8, max_size=8), st.integers(0, 99))
def test_mew_is_monotone_and_on_time_with_no_plunge(scales, seed):
    trace, _ = anneal(noise(8000, seed) * np.repeat(scales, 1000), cg.MEW(window=400))
    steps = np.diff(trace, prepend=0)
    assert (steps >= 0).all()
    assert trace[-1] == 1
    assert steps.max() < 3.1 / 76
    assert steps[-1] < 1.1 * steps[-2]


@pytest.mark.parametrize("factor", [1e-6, 1e6, -1])
def test_mew_ignores_the_scale_of_rewards(factor):
    rewards = noise(6000) * np.linspace(1, 5, 6000)
    expected, _ = anneal(rewards, cg.MEW(window=500))
    assert anneal(factor * rewards, cg.MEW(window=500))[0] == pytest.approx(expected)


def test_mew_is_slower_where_friction_is_high():
    scales = np.repeat([1, 4, 1, 1, 1, 1], 3000)
    speeds = np.diff(anneal(noise(18_000) * scales, cg.MEW(window=500))[0])
    assert speeds[38:55].mean() < 0.6 * speeds[10:28].mean()
    assert speeds[38:55].mean() < 0.5 * speeds[68:85].mean()


def test_mew_stands_still_during_warm_up():
    trace, _ = anneal(noise(5000), cg.MEW(), warmup=2000)
    assert trace[19] == 0 < trace[20]


def test_mew_is_linear_when_friction_is_zero():
    trace, _ = anneal(np.ones(2000), cg.MEW(warmup=0))
    assert trace == pytest.approx(np.arange(1, 21) / 20)


def test_the_raw_law_moves_beta_at_speed_over_root_c():
    # For AR(1), C = σ² / (1 − φ²) / (1 − φ).
    rewards = signal.lfilter([1], [1, -0.5], 2 * noise(40_000))
    c = 4 / 0.75 / 0.5
    _, course = anneal(rewards, cg.MEW(speed=1e-3, window=5000), end=1e-3)
    assert 1 / course.task["temperature"] - 5 == pytest.approx(35 / np.sqrt(c), rel=0.05)
    assert course.logs()["friction"] == pytest.approx(c, rel=0.2)
    # At constant thermodynamic speed v, the excess work is v² t.
    assert course.logs()["excess_work"] == pytest.approx(1e-6 * 35_000)


def test_the_raw_law_stops_at_the_end():
    _, course = anneal(noise(2000), cg.MEW(speed=1, window=200))
    assert course.task == {"temperature": 0.02}


def test_friction_on_a_path_is_beta_times_the_tensor_along_it():
    course = cg.Curriculum(cg.Line(b=(0, 3), a=(4, 0)), cg.MEW(window=40_000))
    course.prepare(cg.Setting(WEIGHTS, 10**6))
    covariance = np.array([[1, 0.5], [0.5, 9]])
    forces = np.random.default_rng(0).multivariate_normal([0, 0], covariance, (20_000, 2))
    course.update(cg.Feedback(40_000, np.zeros((20_000, 2)), forces, temperature=0.5))
    direction = np.array([-4, 3]) / 5
    assert course.logs()["friction"] == pytest.approx(2 * direction @ covariance @ direction, 0.05)


def test_mew_refuses_a_parameter_with_no_force_unless_asked():
    setting = cg.Setting([cg.Parameter("g", 1, 12, 10)], 1000)
    with pytest.raises(cg.CurriculumError, match="force='reward'"):
        cg.Curriculum(cg.Line(g=(2, 10)), cg.MEW()).prepare(setting)
    course = cg.Curriculum(cg.Line(g=(2, 10)), cg.MEW(force="reward"))
    course.prepare(setting)
    course.update(cg.Feedback(1000, noise(1000)[:, None]))
    assert course.task == {"g": 10}


def test_a_warm_up_past_the_deadline_warns():
    with pytest.warns(cg.CurriculumWarning, match="cannot meet its deadline"):
        anneal(noise(500), cg.MEW(), warmup=1000)


@pytest.mark.parametrize("lengths", [[100, 300], [100, 300, 50]])
def test_stages_of_uneven_length(lengths):
    course = cg.Curriculum(cg.TaskList({"wall": [0, 4, 8]}), cg.Stages(3, lengths))
    course.prepare(cg.Setting([cg.Parameter("wall", 0, 8, 0)]))
    walls = []
    for _ in range(10):
        walls.append(course.task["wall"])
        course.update(cg.Feedback(50))
    assert walls == [0] * 2 + [4] * 6 + [8] * 2
    with pytest.raises(cg.CurriculumError, match="5 stages, and steps lists"):
        cg.Stages(5, lengths)


@pytest.mark.parametrize("lengths", [None, [50, 250, 20, 30, 100, 100, 300, 49, 1]])
@pytest.mark.parametrize("steps", [1, 70, 450])
def test_timed_stages_keep_time_however_large_the_updates(lengths, steps):
    course = cg.Curriculum(cg.Line(a=(0, 4.5)), cg.Stages(10, lengths))
    course.prepare(cg.Setting(WEIGHTS, horizon=1000))
    ends = np.cumsum(lengths or [100] * 9)
    for now in range(steps, 1001, steps):
        course.update(cg.Feedback(steps))
        assert course.progress == pytest.approx(np.sum(ends <= now) / 9)


def test_a_large_update_skips_no_stage_that_must_be_earned():
    course = cg.Curriculum(cg.Line(a=(0, 4)), cg.Stages(5, 10), [cg.SuccessGate(window=2)])
    course.prepare(cg.Setting(WEIGHTS))
    course.update(cg.Feedback(1000, episodes=[cg.Episode({"a": 0.0}, 1, True)] * 2))
    assert course.task == {"a": 1}
