"""PromptCurriculum in a loop with no trainer: families, evaluation prompts and Reasoning Gym."""

import json
import math
from collections import Counter

import numpy as np
import pytest
import torch

import curriculum_gym as cg
from curriculum_gym.language import PromptCurriculum, PromptSelector, ladder
from curriculum_gym.language.shares import mean_advantage

pytestmark = pytest.mark.filterwarnings("ignore:The curriculum has gained no ground")
LINE = cg.Line(length=(1, 12))
ROWS = [{"prompt": f"{n}=", "level": n % 5} for n in range(100)]


def play(prompts, rewards_of, steps, count=16):
    """Gives every row that was asked for, and the last logs."""
    rows = []
    for _ in range(steps):
        rows += (batch := prompts.ask(count))
        logs = prompts.tell(batch, [rewards_of(row) for row in batch])
    return rows, logs


@pytest.mark.parametrize("kind", [list, np.array, torch.tensor])
def test_a_gate_climbs_as_far_as_the_rewards_go(ladder_prompts, kind):
    prompts = ladder_prompts()
    for _ in range(6):
        batch = prompts.ask(2)
        logs = prompts.tell(batch, kind([[float(row["length"] <= 3)] * 4 for row in batch]))
    assert (logs["curriculum/drawn_length"], logs["curriculum/tied_groups"]) == (4, 1)


@pytest.mark.parametrize(
    ("reward", "options", "length"),
    [
        (0.99, {}, 1),
        (1.0, {}, 2),
        (np.float32(0.7), {"solved_at": 0.7}, 2),
        (3, {"solved_at": 4}, 1),
    ],
)
def test_partial_credit_is_no_success_unless_solved_at_says_so(
    ladder_prompts, reward, options, length
):
    _, logs = play(ladder_prompts(**options), lambda _: [reward] * 8, 1)
    assert logs["curriculum/length"] == length


def test_a_teacher_can_be_told_to_judge_by_is_success(ladder_prompts):
    gate = cg.SuccessGate(0.6, success="is_success", window=8)
    prompts = ladder_prompts(cg.Curriculum(LINE, cg.Stages(12), [gate]))
    prompts.tell(prompts.ask(1), [[5] * 8], infos=[[{"is_success": True}] * 8])
    assert prompts.teachers[0].task == {"length": 2}


def test_a_default_gate_judges_prompts_and_not_their_last_completions(ladder_prompts):
    prompts = ladder_prompts(cg.Curriculum(LINE, cg.Stages(12), [cg.SuccessGate(0.7)]))
    rng = np.random.default_rng(0)
    _, logs = play(prompts, lambda _: [rng.random() < 0.4] * 32, 12)
    assert logs["curriculum/length"] == 1


def test_learnability_holds_back_unsolved_tasks_in_a_wide_batch(ladder_prompts):
    prompts = ladder_prompts(cg.Curriculum(LINE, sampler=cg.Learnability()))
    rows, _ = play(prompts, lambda row: [0, row["length"] <= 6] * 4, 16, count=64)
    assert np.mean([row["length"] > 6 for row in rows[256:]]) < 0.3


def test_level_replay_gives_a_wide_batch_distinct_rows():
    rows = [{"prompt": f"{n}="} for n in range(40_000)]
    batch = PromptCurriculum(cg.LevelReplay("learnability"), data=rows).ask(512)
    assert len({row["prompt"] for row in batch}) > 500


@pytest.mark.parametrize(
    "teacher",
    [
        cg.Pathfinder({"length": 12}),
        cg.CURROT({"length": 12}, min_return=0.5),
        cg.ALPGMM(length=(1, 12)),
        cg.Randomize(length=(1, 12), start={"length": 1}),
        {"path": {"type": "Line", "length": [1, 12]}, "sampler": {"type": "Learnability"}},
    ],
    ids=lambda teacher: type(teacher).__name__,
)
def test_every_kind_of_teacher_steers(ladder_prompts, teacher):
    rows, _ = play(ladder_prompts(teacher), lambda row: [row["length"] <= 5] * 2, 6)
    assert len({row["length"] for row in rows}) > 1


MISTAKES = {
    "shape": lambda rows: (rows, [1, 0]),
    "with 2 prompts": lambda rows: (rows, [[1, 0]]),
    "reward of inf": lambda rows: (rows, [[1], [math.inf]]),
    "comes twice": lambda rows: ([rows[0]] * 2, [[1], [1]]),
    "rows from ask": lambda rows: ([{"prompt": "1="}], [[1]]),
    "solved_at": lambda rows: (rows, [[1], [2]]),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_tell_that_is_refused_changes_nothing(ladder_prompts, message):
    prompts = ladder_prompts()
    rows, before = prompts.ask(2), prompts.state_dict()
    with pytest.raises(cg.CurriculumError, match=message):
        prompts.tell(*MISTAKES[message](rows))
    assert prompts.state_dict() == before
    prompts.tell(rows[::-1], [[1, None], [math.nan]])
    with pytest.raises(cg.CurriculumError, match="told of before"):
        prompts.tell(rows, [[1], [1]])


def test_a_state_resumes_exactly_with_a_batch_still_out(ladder_prompts):
    def build():
        rows = PromptCurriculum(PromptSelector(), data=ROWS)
        return PromptCurriculum.mix({"made": ladder_prompts(), "rows": rows}, seed=3)

    def rewards_of(row):
        return [1, 1, 1, row["level"] != 2]

    play(first := build(), rewards_of, 3)
    out = first.ask(16)
    (second := build()).load_state_dict(json.loads(json.dumps(first.state_dict(), sort_keys=True)))
    for prompts in (first, second):
        prompts.tell(out, list(map(rewards_of, out)))
    assert play(second, rewards_of, 8) == play(first, rewards_of, 8)


def test_a_state_never_resumes_on_other_difficulties():
    def build(rows):
        return PromptCurriculum(cg.Randomize(level=(0, 4)), data=rows, difficulty="level")

    other = build([row | {"level": 4 - row["level"]} for row in ROWS])
    with pytest.raises(cg.CurriculumError, match="had other prompts"):
        other.load_state_dict(build(ROWS).state_dict())


@pytest.mark.parametrize("passes", range(9))
def test_mean_advantage_of_rewards_of_0_and_1_has_its_closed_form(passes):
    rewards = [1.0] * passes + [0.0] * (8 - passes)
    assert mean_advantage(rewards) == pytest.approx(math.sqrt(passes * (8 - passes)) / 4)


def test_each_family_climbs_on_its_own_and_shares_go_where_there_is_gradient(ladder_prompts):
    prompts = PromptCurriculum.mix({"easy": ladder_prompts(), "never": ladder_prompts()}, floor=0.2)
    rows, logs = play(prompts, lambda row: [0, *[row["family"] == "easy"] * 7], 30, count=40)
    assert (logs["curriculum/easy/length"], logs["curriculum/never/length"]) == (12, 1)
    assert Counter(row["family"] for row in rows[:40]) == {"easy": 20, "never": 20}
    assert 0.1 <= np.mean([row["family"] == "never" for row in rows[-400:]]) < 0.14


def test_any_teacher_can_take_families_in_an_order(ladder_prompts):
    order = cg.Curriculum(cg.TaskList({"family": ["rows", "made"]}), cg.Stages(2))
    families = {"made": ladder_prompts(), "rows": PromptCurriculum(PromptSelector(), data=ROWS)}
    rows, _ = play(PromptCurriculum.mix(families, order, horizon=10), lambda _: [0, 1], 10, count=1)
    assert (rows[0]["family"], rows[-1]["family"]) == ("rows", "made")
    assert (rows[0]["answer"], rows[-1]["level"]) == (None, None)


def test_families_that_cannot_be_mixed_are_refused(ladder_prompts):
    one = ladder_prompts()
    chat = ladder_prompts(make=lambda *_: {"prompt": [{"role": "user", "content": "1"}]})
    for families, message in [
        ([one], "Give mix a dict"),
        ({"a": one, "b": one}, "share a teacher"),
        ({"a": one, "b": chat}, "of one kind"),
        ({"a": PromptCurriculum.mix({"b": one})}, "no mix itself"),
    ]:
        with pytest.raises(cg.CurriculumError, match=message):
            PromptCurriculum.mix(families)


def test_evaluation_prompts_are_fixed_and_at_the_target(ladder_prompts):
    prompts = ladder_prompts()
    before = prompts.eval_dataset(20)
    play(prompts, lambda _: [1] * 8, 2)
    assert before.to_list() == prompts.eval_dataset(20).to_list()
    assert (set(before["length"]), len(set(before["prompt"]))) == ({12}, 20)


@pytest.mark.parametrize(
    ("teacher", "options"),
    [(PromptSelector(), {}), (cg.Randomize(level=(0, 4)), {"difficulty": "level"})],
)
def test_held_out_rows_are_never_trained_on(teacher, options):
    prompts = PromptCurriculum(teacher, data=ROWS, **options)
    held = set(prompts.eval_dataset(30)["prompt"])
    trained = {row["prompt"] for row in play(prompts, lambda _: [0, 1], 20, count=70)[0]}
    assert (len(held), len(trained), held & trained) == (30, 70, set())
    assert set(prompts.eval_dataset(10)["prompt"]) < held
    with pytest.raises(cg.CurriculumError, match="Call eval_dataset before"):
        prompts.eval_dataset(31)


def scored(prompts, rows, completions):
    return prompts.reward(completions, **{name: [row[name] for row in rows] for name in rows[0]})


def test_a_reasoning_gym_task_climbs_its_attributes_on_its_own_scorer():
    prompts = PromptCurriculum.from_reasoning_gym("chain_sum")
    assert [one.name for one in prompts.parameters] == ["num_terms", "num_digits"]
    for terms in (2, 3, 4):
        rows = prompts.ask(64)
        sums = [row["prompt"][0]["content"].split(": ")[1].split(" =")[0] for row in rows]
        assert {len(text.split()) for text in sums} == {2 * terms - 1}
        answers = [
            sum(map(int, text.replace("- ", "-").replace("+ ", "").split())) for text in sums
        ]
        right = scored(prompts, rows, [f"<answer>no <answer> {one} </answer>" for one in answers])
        assert right == [1] * 64
        prompts.tell(rows, np.transpose([right]))
    (partial,) = scored(prompts, rows[:1], [f"It is {answers[0]}"])
    assert 0 < partial < 1


def test_reasoning_gyms_reward_scores_only_its_own_rows_and_survives_junk(ladder_prompts):
    primes = PromptCurriculum.from_reasoning_gym("prime_factorization", chat=False)
    prompts = PromptCurriculum.mix({"primes": primes, "ladder": ladder_prompts()})
    rows = sorted(prompts.ask(2), key=lambda row: row["family"])
    assert scored(prompts, rows, ["junk"] * 2) == [None, 0]
    assert scored(prompts, rows, [row["answer"] for row in rows]) == [None, 1]


def test_reasoning_gym_mistakes_are_refused_at_once():
    with pytest.raises(cg.CurriculumError, match="Did you mean 'chain_sum'"):
        PromptCurriculum.from_reasoning_gym("chain_sums")
    with pytest.raises(cg.CurriculumError, match="that no parameter moves: 'max_terms'"):
        PromptCurriculum.from_reasoning_gym("chain_sum", max_terms=3)
    with pytest.raises(cg.CurriculumError, match="Other rows need your own"):
        PromptCurriculum(
            cg.Randomize(length=(1, 2)), parameters=[ladder.LENGTH], make=ladder.make
        ).reward([""])
