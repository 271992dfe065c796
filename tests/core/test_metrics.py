import itertools

import numpy as np
import pytest

from curriculum_gym import CurriculumError
from curriculum_gym.core.metrics import brier_reward, pass_at_k


@pytest.mark.parametrize("successes", range(7))
def test_pass_at_k_is_the_share_of_subsets_with_a_success(successes):
    outcomes = np.arange(6) < successes
    for k in range(1, 7):
        counted = np.mean([any(subset) for subset in itertools.combinations(outcomes, k)])
        assert pass_at_k(6, outcomes.sum(dtype=float), k) == pytest.approx(counted)


@pytest.mark.parametrize("chance", [0.0, 0.3, 0.85])
def test_an_honest_confidence_earns_most_and_a_right_answer_no_less_than_a_wrong_one(chance):
    stated = np.linspace(0, 1, 21)
    right, wrong = brier_reward(stated, True), brier_reward(stated, False)
    assert stated[np.argmax(chance * right + (1 - chance) * wrong)] == pytest.approx(chance)
    assert right.min() >= wrong.max()


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (pass_at_k, (3, 1, 4)),
        (pass_at_k, (3, 4, 1)),
        (pass_at_k, (3, 1.5, 1)),
        (brier_reward, (70.0, True)),
        (brier_reward, ([0.5, np.nan], [1, 0])),
    ],
)
def test_what_has_no_score_is_refused(function, arguments):
    with pytest.raises(CurriculumError):
        function(*arguments)
