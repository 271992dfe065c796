import json
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from curriculum_gym.language import ladder

PLUS_THREE = str.maketrans("0123456789", "3456789012")


@given(st.integers(1, 12), st.integers(0, 2**32))
def test_the_answer_adds_three_to_each_digit(length, seed):
    row = ladder.make({"length": length}, np.random.default_rng(seed))
    assert len(row["prompt"]) == 13
    assert len(row["answer"]) == length
    assert row["prompt"].rstrip("_=").translate(PLUS_THREE) == row["answer"]
    assert ladder.exact([row["answer"], row["answer"] + "0"], [row["answer"]] * 2) == [1, 0]


def test_pre_training_shows_the_answer_no_more_than_any_other_mistake():
    rng = np.random.default_rng(0)
    pairs = [pair for _ in range(3000) for pair in zip(*ladder.careless_copy(rng), strict=False)]
    shifts = np.bincount([(int(after) - int(before)) % 10 for before, after in pairs]) / len(pairs)
    assert shifts == pytest.approx([0.46] + [0.06] * 9, abs=0.012)


def test_accuracy_counts_exact_answers():
    class Oracle:
        """Right, unless the prompt starts with a digit under 5."""

        device = "cpu"

        def generate(self, input_ids, **_):
            digits = input_ids[:, :12] - 2
            answers = (digits + 3 * (digits[:, :1] >= 5)) % 10 + 2
            return torch.cat([input_ids, answers, torch.ones_like(answers[:, :1])], dim=1)

    assert ladder.accuracy(Oracle()) == pytest.approx(0.5, abs=0.07)


@pytest.mark.filterwarnings("ignore:The curriculum has gained no ground")
def test_the_example_runs(capsys):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "digit_ladder.py"))
    trainer = example["main"](steps=10, pretraining=2)
    assert trainer.state.log_history[0]["curriculum/drawn_length"] == 1
    assert "Accuracy at 12 digits: 0%" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore:The curriculum has gained no ground")
def test_the_example_of_families_records_both(tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "prompt_families.py"))
    example["main"](steps=2, pretraining=2, folder=tmp_path)
    last = json.loads((tmp_path / "curriculum.jsonl").read_text().splitlines()[-1])
    assert {count["family"] for count in last["counts"]} == {"dataset", "made"}
