import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.signal import lfilter

from curriculum_gym import CurriculumError
from curriculum_gym.geometry import StreamingFriction, estimate_friction


def autoregression(coefficients, shape, seed=0):
    steps, *rest = np.atleast_1d(shape)
    noise = np.random.default_rng(seed).normal(size=(steps + 2000, *rest))
    return lfilter([1], [1, *-np.array(coefficients)], noise, axis=0)[2000:]


def ar1_friction(phi):
    return 1 / (1 - phi**2) / (1 - phi)


@pytest.mark.parametrize("phi", [-0.5, 0, 0.9, 0.99])
@pytest.mark.parametrize("seed", range(3))
def test_ar1(phi, seed):
    estimate = estimate_friction(autoregression([phi], 200_000, seed), beta=2)
    assert estimate.tensor[0, 0] == pytest.approx(
        2 * ar1_friction(phi), rel=0.1 + 0.1 * (phi > 0.9)
    )
    assert estimate.reliable


@pytest.mark.parametrize(("a", "b"), [(1.6, -0.9), (0.0, -0.8)])
def test_oscillating_ar2(a, b):
    variance = (1 - b) / ((1 + b) * ((1 - b) ** 2 - a**2))
    expected = (1 / (1 - a - b) ** 2 + variance) / 2
    estimate = estimate_friction(autoregression([a, b], 200_000))
    assert estimate.tensor[0, 0] == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("lag", [1, 5, 40])
def test_one_force_lags_the_other(lag):
    phi, leader = 0.6, autoregression([0.6], 200_000 + lag)
    follower = leader[:-lag] + np.random.default_rng(1).normal(size=200_000)
    # A delay leaves the long-run covariance as it is, and shrinks only the lag-0 one.
    cross = (1 / (1 - phi) ** 2 + phi**lag / (1 - phi**2)) / 2
    expected = [[ar1_friction(phi), cross], [cross, ar1_friction(phi) + 1]]
    estimate = estimate_friction(np.stack([leader[lag:], follower], axis=1))
    np.testing.assert_allclose(estimate.tensor, expected, rtol=0.1)


@pytest.mark.parametrize("phi", [-0.5, 0.9])
def test_the_standard_error_matches_the_scatter_between_runs(phi):
    estimates = [estimate_friction(run) for run in autoregression([phi], (5000, 60)).T]
    errors = np.array([one.tensor[0, 0] for one in estimates]) - ar1_friction(phi)
    stderr = np.array([one.stderr[0, 0] for one in estimates])
    assert 0.7 < np.sqrt(np.mean(errors**2) / np.mean(stderr**2)) < 1.4
    assert np.mean(np.abs(errors) < 2 * stderr) > 0.8


def test_a_window_too_short_is_flagged():
    assert not estimate_friction(autoregression([0], 50)).reliable
    assert not any(estimate_friction(run).reliable for run in autoregression([0.99], (1000, 10)).T)


def test_a_trend_is_removed():
    series = autoregression([0.5], 5000)
    with_trend = estimate_friction(series + np.linspace(0, 100, 5000))
    np.testing.assert_allclose(with_trend.tensor, estimate_friction(series).tensor, rtol=1e-6)


@pytest.mark.parametrize("offset", [0, 10])
def test_each_env_is_its_own_series(offset):
    series = autoregression([0.8], (2500, 32, 1)) + offset * np.arange(32)[:, None]
    assert estimate_friction(series).tensor[0, 0] == pytest.approx(ar1_friction(0.8), rel=0.1)


def test_a_constant_force_has_no_friction():
    forces = np.stack([np.full(1000, 0.1), autoregression([0], 1000)], axis=1)
    tensor = estimate_friction(forces).tensor
    assert tensor[0].tolist() == [0, 0]
    assert tensor[1, 1] == pytest.approx(1, rel=0.2)


@given(st.integers(-100, 100), st.integers(-100, 100))
def test_rescaling_forces_rescales_friction(first, second):
    forces = autoregression([0.7], (400, 2)) @ [[1, 0.5], [0, 1]]
    scales = 10.0 ** np.array([first, second])
    expected = estimate_friction(forces).tensor * np.outer(scales, scales)
    np.testing.assert_allclose(estimate_friction(forces * scales).tensor, expected, rtol=1e-6)


@given(
    st.tuples(st.integers(1, 150), array_shapes(min_dims=2, max_dims=2, max_side=3)).flatmap(
        lambda shape: arrays(float, (shape[0], *shape[1]), elements=st.floats(-1e6, 1e6))
    )
)
def test_any_forces_give_a_positive_semi_definite_tensor(forces):
    estimate = estimate_friction(forces)
    np.testing.assert_allclose(estimate.tensor, estimate.tensor.T)
    assert np.linalg.eigvalsh(estimate.tensor)[0] >= -1e-12 * np.abs(estimate.tensor).max() - 1e-300
    assert (estimate.stderr >= 0).all()


@pytest.mark.parametrize(
    ("forces", "message"),
    [
        ([], "no forces"),
        ([1, np.nan], "step 1 holds nan"),
        ([[1, 2], [3]], "rectangular"),
        (np.zeros((2, 2, 2, 2)), "shape"),
        ([1e200, -1e200, 3e200], "overflow"),
    ],
)
def test_bad_forces(forces, message):
    with pytest.raises(CurriculumError, match=message):
        estimate_friction(forces)


@given(st.lists(st.integers(1, 300), min_size=1, max_size=6))
def test_a_stream_estimates_its_latest_window_and_survives_json(chunks):
    forces = autoregression([0.5], (sum(chunks), 2, 2))
    stream, restored = StreamingFriction(200), StreamingFriction(200)
    for chunk in np.split(forces, np.cumsum(chunks)[:-1]):
        stream.add(chunk)
    restored.load_state_dict(json.loads(json.dumps(stream.state_dict())))
    expected = estimate_friction(forces[-100:], beta=3).tensor
    np.testing.assert_array_equal(stream.estimate(3).tensor, expected)
    np.testing.assert_array_equal(restored.estimate(3).tensor, expected)


def test_a_streams_memory_is_bounded_by_its_window():
    stream, chunk = StreamingFriction(1000), np.ones((500, 2))
    tracemalloc.start()
    for _ in range(400):
        stream.add(chunk.copy())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(stream) == 1000
    assert peak < 20 * chunk.nbytes


@pytest.mark.parametrize(
    ("change", "message"), [({"version": 9}, "format 9"), ({"shape": [7]}, "damaged")]
)
def test_a_bad_saved_window_is_refused(change, message):
    stream = StreamingFriction(10)
    stream.add([1, 2, 3])
    with pytest.raises(CurriculumError, match=message):
        stream.load_state_dict(stream.state_dict() | change)
    assert len(stream) == 3


def test_the_estimator_loads_no_scipy():
    code = "import sys, curriculum_gym.geometry; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
