import itertools
import math
import pickle
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from datasets import Dataset, DatasetDict
from hypothesis import given
from hypothesis import strategies as st

import curriculum_gym as cg
from curriculum_gym.language import PromptCurriculum, ladder
from curriculum_gym.language.sources import RowsByDifficulty


def rows(levels):
    return [{"prompt": f"row {i}", "level": level} for i, level in enumerate(levels)]


def drawn(data, level, count=200):
    make, rng = RowsByDifficulty(data, "level").make, np.random.default_rng(0)
    return [make({"level": level}, rng) for _ in range(count)]


@pytest.mark.parametrize("kind", [list, Dataset.from_list])
def test_a_level_gives_each_of_its_rows_and_no_other(kind):
    data = kind(rows([5, 1, 3, 1, 5, 1]))
    course = cg.Curriculum(cg.Line(level=(1, 5)), cg.Stages(3))
    prompts = PromptCurriculum(course, data=data, difficulty="level")
    counts = Counter(row["prompt"] for row in prompts.dataset.take(300))
    assert counts.keys() == {"row 1", "row 3", "row 5"}
    assert min(counts.values()) > 75
    assert RowsByDifficulty(data, "level").parameters == [
        cg.Parameter("level", 1, 5, 5, integer=True)
    ]


def test_a_filtered_dataset_keeps_its_rows_and_levels_together():
    data = Dataset.from_list(rows([1, 2, 3] * 4)).shuffle(0).filter(lambda row: row["level"] > 1)
    assert {row["level"] for row in drawn(data, 2, 30)} == {2}


@given(st.lists(st.integers(-9, 9), min_size=2, unique=True), st.floats(-9, 9))
def test_a_task_between_levels_gets_the_nearest(levels, task):
    (level,) = {row["level"] for row in drawn(rows(levels * 2), task, 5)}
    assert abs(level - task) == min(abs(one - task) for one in levels)


@pytest.mark.parametrize(("task", "low", "high"), [(50, 475, 525), (0, 0, 25), (99.9, 974, 999)])
def test_a_column_of_scores_gives_a_task_its_neighbours_too(task, low, high):
    data = rows(np.random.default_rng(0).permutation(1000) / 10)
    assert {round(10 * row["level"]) for row in drawn(data, task, 1000)} == {*range(low, high + 1)}


def test_reading_the_stream_changes_neither_it_nor_the_teacher(ladder_prompts):
    prompts = ladder_prompts(cg.ALPGMM(length=(1, 12)))
    before = prompts.teachers[0].state_dict()
    first, again = (list(itertools.islice(prompts.dataset, 50)) for _ in range(2))
    assert first == again
    assert len({row["length"] for row in first}) > 5
    assert prompts.teachers[0].state_dict() == before


def test_a_pickled_stream_says_that_it_is_cut_off(ladder_prompts):
    with pytest.raises(cg.CurriculumError, match="was pickled"):
        next(iter(pickle.loads(pickle.dumps(ladder_prompts().dataset))))


GOOD = rows([1, 2])
WEIGHT = cg.Parameter("level", 1, 2, 1, kind="reward")
LEVEL = cg.Parameter("level", 1, 2, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Say where prompts come from"),
        ({"make": ladder.make}, "parameters must be like"),
        ({"make": ladder.make, "parameters": {"level": (1, 2)}}, "parameters must be like"),
        ({"make": ladder.make, "parameters": [WEIGHT]}, "Leave kind out"),
        ({"make": lambda task, rng: "2+2", "parameters": [LEVEL]}, "is '2\\+2'"),
        ({"make": ladder.make, "data": GOOD}, "Give either"),
        ({"data": GOOD}, "add difficulty='level'"),
        ({"data": []}, "no rows"),
        ({"data": DatasetDict(train=Dataset.from_list(GOOD))}, "Pick one split"),
        ({"data": iter(GOOD)}, "do not stream"),
        ({"data": ["2+2"], "difficulty": "level"}, "A row of data must be"),
        ({"data": GOOD, "difficulty": "levl"}, "Did you mean 'level'"),
        ({"data": rows([1, "Level 2"]), "difficulty": "level"}, "row 1 .* not 'Level 2'. Map"),
        ({"data": rows([1, 2, None]), "difficulty": "level"}, "row 2 .* not None"),
        ({"data": rows([1, 2, math.nan]), "difficulty": "level"}, "row 2 .* not nan"),
        ({"data": rows([1, 1]), "difficulty": "level"}, "nothing to order"),
        ({"data": [{"level": 1}, {"level": 2}], "difficulty": "level"}, r"has only \['level'\]"),
        ({"data": GOOD, "difficulty": "level", "solved_at": "high"}, "solved_at must be"),
    ],
)
def test_a_source_that_cannot_work_is_refused_at_once(arguments, message):
    with pytest.raises(cg.CurriculumError, match=message):
        PromptCurriculum(cg.Curriculum(cg.Line(level=(1, 2)), cg.Constant()), **arguments)


def test_a_missing_library_is_named_with_the_extra(ladder_prompts, monkeypatch):
    monkeypatch.setitem(sys.modules, "trl", None)
    with pytest.raises(cg.CurriculumError, match=r"needs trl\..*curriculum-gym\[language\]"):
        _ = ladder_prompts().dataset


def test_importing_asking_and_telling_load_none_of_the_extra():
    heavy = {"torch", "trl", "transformers", "datasets", "accelerate", "openai", "scipy"}
    code = (
        "import sys, curriculum_gym.language.ladder, curriculum_gym.language.chat;"
        f"print({heavy} & set(sys.modules));"
        "from curriculum_gym.language import PromptCurriculum, PromptSelector;"
        "prompts = PromptCurriculum(PromptSelector(), data=[{'prompt': '1'}]);"
        "prompts.tell(prompts.ask(1), [[0, 1]]);"
        f"print({heavy - {'scipy'}} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.split() == ["set()"] * 2, done.stderr
