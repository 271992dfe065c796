import numpy as np
import pytest
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.special import expit

import curriculum_gym as cg
from curriculum_gym.language import PromptCurriculum, PromptSelector, ladder
from curriculum_gym.language.pass_rates import (
    as_measurement,
    expected_rate,
    kalman_update,
    upper_bound,
)

HARDNESS = np.random.default_rng(0).uniform(-8, 8, 2000)
SILENT = [{"prompt": "?", "row": row, "hardness": x} for row, x in enumerate(HARDNESS.tolist())]


def play(selector, data, steps, count=32, rewards=(0, 1), **options):
    """Reads one batch ahead. Gives the rows ``[steps, count]``, which tied, and the last logs."""
    prompts, rng = PromptCurriculum(selector, data=data, **options), np.random.default_rng(1)
    ahead, rows, tied = prompts.ask(count), [], []
    for _ in range(steps):
        batch, ahead = ahead, prompts.ask(count)
        rows.append([row["row"] for row in batch])
        passes = rng.random((count, 8)) < expit(-HARDNESS[rows[-1]])[:, None]
        logs = prompts.tell(batch, np.take(rewards, passes))
        tied.append(np.ptp(passes.astype(int), axis=1) == 0)
    return np.array(rows), np.array(tied), logs


@given(st.floats(-6, 6), st.floats(0.3, 12), st.integers(0, 8))
def test_a_measurement_gives_the_exact_posteriors_mean_and_variance(mean, variance, passes):
    logits = np.linspace(-40, 40, 8001)
    density = stats.norm.pdf(logits, mean, variance**0.5) * stats.binom.pmf(
        passes, 8, expit(logits)
    )
    after = np.average(logits, weights=density)
    spread = np.average((logits - after) ** 2, weights=density)
    (z,), (tau,) = as_measurement(*np.array([[mean], [variance], [passes], [8]]))
    assert 1 / (1 / variance + tau) == pytest.approx(spread, rel=0.02)
    assert (mean / variance + tau * z) / (1 / variance + tau) == pytest.approx(after, abs=0.02)


def test_kalman_updates_come_to_weighted_ridge_regression():
    from sklearn.linear_model import Ridge

    rng = np.random.default_rng(0)
    x, y, noise = rng.normal(size=(30, 4)), rng.normal(size=30), rng.uniform(0.5, 3, 30)
    weights, covariance = np.zeros(4), np.eye(4) / 2
    for part in (slice(0, 3), slice(3, 30)):
        errors = y[part] - x[part] @ weights
        weights, covariance = kalman_update(weights, covariance, x[part], errors, noise[part])
    assert weights == pytest.approx(Ridge(2, fit_intercept=False).fit(x, y, 1 / noise).coef_)


def test_the_expected_rate_and_the_upper_bound_are_scipys():
    exact = integrate.quad(lambda x: expit(x) * stats.norm.pdf(x, -2, 1.5), -20, 20)[0]
    assert expected_rate(np.array(-2.0), np.array(2.25)) == pytest.approx(exact, abs=0.01)
    wilson = stats.binomtest(7, 20).proportion_ci(2 * stats.norm.cdf(2) - 1, "wilson")
    assert upper_bound(7, 20) == pytest.approx(wilson.high)


EMBEDDINGS = np.outer(HARDNESS, np.ones(200)) + np.random.default_rng(2).normal(0, 5, (2000, 200))


@pytest.mark.parametrize(
    ("features", "data"),
    [
        (None, [row | {"prompt": "x " * round(2 ** (4 + row["hardness"] / 2))} for row in SILENT]),
        ("hardness", Dataset.from_list(SILENT)),
        (["tier"], [row | {"tier": f"tier {row['hardness'] // 2}"} for row in SILENT]),
        (lambda row: [row["hardness"], None if row["row"] % 2 else row["row"]], SILENT),
        (EMBEDDINGS, SILENT),
    ],
    ids=["text", "numbers", "categories", "function", "embeddings"],
)
def test_unseen_rows_are_chosen_by_what_was_heard_of_similar_ones(features, data):
    rows, tied, logs = play(PromptSelector(features, max_repeats=1), data, 12)
    assert len(np.unique(rows)) == rows.size
    assert tied[6:].mean() < 0.4  # Even draws tie 68% of the time.
    assert logs["curriculum/coverage"] == rows.size / 2000
    assert 0 < logs["curriculum/prediction_error"] < 0.3


@pytest.mark.parametrize(("rewards", "options"), [((-5, -3), {}), ((0.2, 7), {"solved_at": 7})])
def test_the_scale_of_the_rewards_changes_no_choice(rewards, options):
    rows = play(PromptSelector("hardness"), SILENT, 5, rewards=rewards, **options)[0]
    assert (rows == play(PromptSelector("hardness"), SILENT, 5)[0]).all()


def test_with_features_that_say_nothing_the_first_pass_is_an_epoch_and_the_next_is_better():
    rows, tied, _ = play(PromptSelector(), SILENT[:640], 26)
    assert len(np.unique(rows[:20])) > 0.98 * 640
    assert tied[22:].mean() < 0.2


@pytest.mark.parametrize(("size", "count"), [(300, 32), (50, 20), (33, 32)])
def test_no_row_repeats_in_a_batch_or_too_often_before_all_are_used(size, count):
    rows = play(PromptSelector("hardness", max_repeats=3), SILENT[:size], 40, count)[0]
    assert all(len(set(batch)) == count for batch in rows)
    uses = np.cumsum([np.bincount(batch, minlength=size) for batch in rows], axis=0)
    assert uses[-1].all()
    assert 0 < uses[~uses.all(axis=1)].max() <= 3


def test_a_batch_wider_than_the_data_uses_the_rows_evenly():
    assert np.bincount(play(PromptSelector(), SILENT[:4], 1, count=8)[0][0]).tolist() == [2] * 4


@pytest.mark.parametrize(
    ("features", "options", "message"),
    [
        ("hardnes", {"data": SILENT}, "Did you mean 'hardness'"),
        (np.ones(3), {"data": SILENT}, "data has 2,000 rows"),
        (lambda row: [0] * (row["row"] % 2), {"data": SILENT}, "as long as the other"),
        (np.full(2000, np.inf), {"data": SILENT}, "finite number"),
        (None, {"data": [{"prompt": "1"}, {"prompt": None}]}, "one is None"),
        (None, {"data": SILENT, "difficulty": "hardness"}, r"goes in PromptSelector\(features"),
        (None, {"parameters": [ladder.LENGTH], "make": ladder.make}, "data=rows"),
    ],
)
def test_what_it_cannot_read_is_refused_at_once(features, options, message):
    with pytest.raises(cg.CurriculumError, match=message):
        PromptCurriculum(PromptSelector(features), **options)
