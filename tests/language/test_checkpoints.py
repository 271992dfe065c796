"""What a trainer's output folder holds: checkpoints that resume exactly, and the record."""

import json
from pathlib import Path

import pytest

import curriculum_gym as cg
from curriculum_gym.language import PromptCurriculum, PromptSelector, ladder

pytestmark = pytest.mark.filterwarnings("ignore:The curriculum has gained no ground")
ROWS = [{"prompt": f"{n}="} for n in range(40)]
SAVING = {"save_strategy": "steps", "save_steps": 3}


def climbing():
    course = cg.Curriculum(cg.Line(length=(1, 12)), cg.Stages(12), [cg.SuccessGate(0.6, window=8)])
    return PromptCurriculum(course, parameters=[ladder.LENGTH], make=ladder.make)


def mixed(rows=ROWS):
    selected = PromptCurriculum(PromptSelector(), data=rows)
    return PromptCurriculum.mix({"ladder": climbing(), "rows": selected})


@pytest.fixture
def train(grpo):
    """Gives each step's prompts. The ladder's are always solved, and odd rows half the time."""

    def run(curriculum, resume=None, **settings):
        seen = {}

        def reward(prompts, trainer_state, **_):
            seen[trainer_state.global_step] = prompts[::4]
            return [float(len(one) > 9 or i * int(one[-2]) % 2) for i, one in enumerate(prompts)]

        grpo(curriculum, curriculum.watch(reward), **settings).train(resume and str(resume))
        return seen

    return run


def record(folder):
    return [json.loads(line) for line in (folder / "curriculum.jsonl").read_text().splitlines()]


def replace_state(folder, text):
    state = json.loads((file := folder / "trainer_state.json").read_text())
    state["stateful_callbacks"]["PromptCurriculum"] = text
    file.write_text(json.dumps(state))


@pytest.mark.parametrize(
    "settings",
    [
        {"restore_callback_states_from_checkpoint": True},
        {"num_iterations": 2},  # The checkpoint lies between two uses of a batch.
        {"gradient_accumulation_steps": 2, "steps_per_generation": 1, "ignore_data_skip": True},
    ],
)
def test_a_resumed_run_is_an_unbroken_one(train, tmp_path, settings):
    settings = settings | SAVING | {"max_steps": 7, "per_device_train_batch_size": 16}
    whole = train(first := mixed(), **settings)
    lines = record(tmp_path)
    rest = train(second := mixed(), tmp_path / "checkpoint-3", **settings)
    assert len(rest) > 2
    assert {step: rest[step] for step in rest if step > 3} == {s: whole[s] for s in whole if s > 3}
    assert second.state_dict() == first.state_dict()
    assert [one.get("counts") for one in record(tmp_path)] == [one.get("counts") for one in lines]


def test_a_state_is_built_only_when_it_is_saved(train, monkeypatch):
    prompts, calls = PromptCurriculum(PromptSelector(), data=ROWS), []
    build = type(prompts._loop).state_dict
    monkeypatch.setattr(type(prompts._loop), "state_dict", lambda x: calls.append(1) or build(x))
    train(prompts, max_steps=6, **SAVING)
    assert len(calls) == 3  # Two checkpoints, and the end.


def test_checkpoints_that_are_not_as_expected(train, tmp_path):
    train(mixed(), max_steps=3, **SAVING)
    folder = tmp_path / "checkpoint-3"
    for other in (ROWS[::-1], ROWS[1:]):
        with pytest.raises(cg.CurriculumError, match="had other prompts"):
            train(mixed(other), folder)
    with pytest.raises(cg.CurriculumError, match=r"had the families \['ladder', 'rows'\]"):
        train(climbing(), folder)
    replace_state(folder, json.dumps({"format": 3}))
    with pytest.raises(cg.CurriculumError, match="has format 3"):
        train(mixed(), folder)
    replace_state(folder, None)
    with pytest.warns(cg.CurriculumWarning, match="starts from its first task"):
        assert train(climbing(), folder)[3][0].count("_") == 11


def test_the_states_of_format_1_resume(train, tmp_path):
    released = json.loads(Path(__file__).with_name("format-1.json").read_text())
    train(climbing(), save_strategy="steps", save_steps=4)
    folder = tmp_path / "checkpoint-4"

    replace_state(folder, released["gate"]["state"])
    batches = train(climbing(), folder, max_steps=7).values()
    blanks = [[text.count("_") for text in batch] for batch in released["gate"]["later_prompts"]]
    assert [[text.count("_") for text in batch] for batch in batches] == blanks

    replace_state(folder, released["rows"]["state"])
    prompts = PromptCurriculum(cg.LevelReplay("learnability", capacity=8), data=ROWS)
    assert train(prompts, folder, max_steps=5)[4] == released["rows"]["later_prompts"][0]
    assert prompts.teachers[0].episodes == 5 * 8


def test_the_record_counts_training_and_evaluation_by_family_and_value(train, tmp_path):
    prompts = mixed()
    held = prompts.eval_dataset(6)
    settings = {"eval_strategy": "steps", "eval_steps": 4, "per_device_eval_batch_size": 8}
    seen = {"trainer": {"eval_dataset": held}, "logging_steps": 2}
    train(prompts, **settings, **seen)
    header, *lines = record(tmp_path)
    assert header["families"]["ladder"]["targets"] == [{"length": 12}]
    assert [(one["step"], one["split"]) for one in lines[:3]] == [
        (2, "train"),
        (4, "train"),
        (4, "eval"),
    ]
    totals = [count for count in lines[0]["counts"] if count["parameter"] is None]
    assert sum(count["completions"] for count in totals) == 16
    assert sum(count["tied"] for count in totals) / 4 == lines[0]["logs"]["frac_reward_zero_std"]
    odd = sum(int(text[-2]) % 2 for text in held["prompt"][3:])
    counts = {(one.pop("family"), one.pop("value")): one for one in lines[2]["counts"]}
    perfect = {"groups": 3, "tied": 3, "completions": 12, "solved": 12, "reward": 1}
    assert counts["ladder", 12] == {"parameter": "length", **perfect}
    assert (counts["rows", None]["solved"], counts["rows", None]["tied"]) == (2 * odd, 3 - odd)

    train(prompts, max_steps=1)
    assert [one["step"] for one in record(tmp_path)[1:]] == [2, 4, 4, 4, 5, 5]
