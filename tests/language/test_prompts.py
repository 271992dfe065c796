"""PromptCurriculum under a real GRPOTrainer. Rewards are scripted, so the right course is known."""

import asyncio
import functools
import math
import threading

import numpy as np
import pytest
from datasets import Dataset

import curriculum_gym as cg
from curriculum_gym.language import ladder
from curriculum_gym.language.rewards import tap

pytestmark = pytest.mark.filterwarnings("ignore:The curriculum has gained no ground")


class Listener(cg.Teacher):
    names, targets = ("length",), ({"length": 12},)
    needs_entropy = True

    def __init__(self):
        self.heard = []

    def update(self, feedback):
        self.heard.append(feedback)

    def mix(self):
        return cg.Mix([{"length": 2}, {"length": 9}], [0.5, 0.5])


class Solves:
    """Rewards every prompt up to a length, and notes each batch's prompts."""

    def __init__(self, longest=12):
        self.longest, self.prompts, self.lengths = longest, [], []

    def __call__(self, prompts, length, **_):
        self.prompts.append(prompts)
        self.lengths.append(length)
        return [float(one <= self.longest) for one in length]


def logged(trainer, key):
    return [row[key] for row in trainer.state.log_history if key in row]


def run(trainer, **options):
    trainer.train(**options)
    return trainer


def test_a_gate_climbs_as_far_as_the_model_succeeds_one_batch_behind(ladder_prompts, grpo):
    prompts, reward = ladder_prompts(), Solves(longest=2)
    trainer = run(grpo(prompts, prompts.watch(reward), max_steps=8))
    # The batch that was read ahead is of the stage just left, and must not open the next.
    assert reward.lengths == [[n] * 8 for n in (1, 1, 2, 2, 3, 3, 3, 3)]
    assert logged(trainer, "curriculum/length") == [2, 2, 3, 3, 3, 3, 3, 3]
    assert logged(trainer, "curriculum/drawn_length") == [1, 1, 2, 2, 3, 3, 3, 3]
    assert logged(trainer, "curriculum/progress")[-1] == pytest.approx(2 / 11)
    assert logged(trainer, "rewards/Solves/mean") == [1] * 4 + [0] * 4
    assert all(batch == [batch[0]] * 4 + [batch[4]] * 4 for batch in reward.prompts)


def test_the_teacher_hears_each_completion_and_the_trainers_entropy(ladder_prompts, grpo):
    teacher, said = Listener(), []
    prompts = ladder_prompts(teacher)

    def right(completions, completion_ids, **_):
        said.extend(zip(completions, map(len, completion_ids), strict=True))
        return [1, 0, None, math.nan, 1, 1, 1, 1]

    trainer = run(grpo(prompts, prompts.watch(right), max_steps=3))
    first = teacher.heard[0].episodes
    assert [one.success for one in first] == [True, False, True, True, True, True]
    assert [(one.info["completion"], one.length) for one in first] == said[:2] + said[4:8]
    assert all(len(one.info["answer"]) == one.task["length"] for one in first)
    assert [one.steps for one in teacher.heard] == [1, 1, 1]
    assert [one.entropy for one in teacher.heard] == [None, *logged(trainer, "entropy")[:2]]
    assert logged(trainer, "curriculum/tied_groups") == [0.5] * 3
    assert logged(trainer, "frac_reward_zero_std") == [0.5] * 3


@pytest.mark.parametrize(("min_entropy", "progress"), [(2.0, 0.75), (4.0, 0.0)])
def test_an_entropy_gate_goes_by_the_entropy_per_token(ladder_prompts, grpo, min_entropy, progress):
    # An untrained model is nearly uniform over its 20 symbols, and ln 20 is 3.
    course = cg.Curriculum(cg.Line(length=(1, 12)), cg.Constant(), [cg.EntropyGate(min_entropy)])
    prompts = ladder_prompts(course)
    run(grpo(prompts, prompts.watch(Solves())))
    assert course.progress == progress
    assert course.gates[0].entropy == pytest.approx(math.log(20), abs=0.05)


@pytest.mark.parametrize(
    ("settings", "steps"),
    [
        ({"gradient_accumulation_steps": 2}, [1, 1, 1, 1]),
        ({"num_iterations": 2}, [1, 2]),
        ({"gradient_accumulation_steps": 3, "steps_per_generation": 1}, [1, 0, 0] * 4),
    ],
)
def test_a_teachers_timesteps_are_the_trainers_steps(ladder_prompts, grpo, settings, steps):
    prompts = ladder_prompts(teacher := Listener())
    run(grpo(prompts, prompts.watch(Solves()), **settings))
    assert [one.steps for one in teacher.heard] == steps


def test_a_list_of_rewards_is_heard_under_the_trainers_weights(ladder_prompts, grpo):
    async def slow(completions, value, **_):
        return [value] * len(completions)

    def some(**_):
        return [1.0, None] * 4

    prompts = ladder_prompts(teacher := Listener(), solved_at=3.0)
    rewards = prompts.watch([functools.partial(slow, value=4.0), some])
    trainer = run(grpo(prompts, rewards, reward_weights=[0.5, 3.0], max_steps=2))
    episodes = teacher.heard[0].episodes
    assert [(one.total_reward, one.success) for one in episodes] == [(5, True), (2, False)] * 4
    assert (episodes[0].info["slow"], episodes[0].info["some"]) == (4, 1)
    assert logged(trainer, "reward") == [3.5, 3.5]


def test_full_marks_under_weights_that_sum_to_one_reach_a_threshold_of_one(ladder_prompts, grpo):
    prompts = ladder_prompts(teacher := Listener(), solved_at=1.0)
    rewards = prompts.watch([constant(1), constant(1), constant(1)])
    run(grpo(prompts, rewards, reward_weights=[0.7, 0.2, 0.1], max_steps=2))
    assert {(one.total_reward, one.success) for one in teacher.heard[0].episodes} == {(1, True)}


def test_numpy_columns_are_heard_and_can_leave_a_row_unscored(ladder_prompts, grpo):
    def make(task, rng):
        return {
            "prompt": "1=",
            "length": np.int64(task["length"]),
            "unscored": np.equal(task["length"], 9),
        }

    prompts = ladder_prompts(teacher := Listener(), make=make)
    run(grpo(prompts, prompts.watch(Solves()), max_steps=2))
    assert [one.info["length"] for one in teacher.heard[0].episodes] == [2] * 4


def test_async_rewards_are_heard_in_the_order_of_their_start():
    order = []

    def watched(name, pauses):
        async def reward(**_):
            for _ in range(pauses):
                await asyncio.sleep(0)
            return [0.0]

        inner = tap(reward, lambda scores, _: order.append(name) or scores)
        return tap(inner, lambda scores, _: order.append(name.upper()) or scores)

    async def score():
        await asyncio.gather(*(watched(*one)(completions=[""]) for one in [("a", 5), ("b", 0)]))

    asyncio.run(score())
    assert order == ["a", "A", "b", "B"]


def test_a_watched_reward_in_a_loop_of_ones_own_points_to_ask_and_tell(ladder_prompts):
    prompts = ladder_prompts()
    columns = {name: [cell] for name, cell in next(iter(prompts.dataset)).items()}
    with pytest.raises(cg.CurriculumError, match=r"prompts\.ask"):
        prompts.watch(ladder.exact)(completions=["1"], **columns)


def test_rloo_is_steered_like_grpo(ladder_prompts, tiny_model, tmp_path):
    from trl import RLOOConfig, RLOOTrainer

    prompts, reward = ladder_prompts(), Solves()
    sizes = {"per_device_train_batch_size": 8, "num_generations": 4, "max_completion_length": 2}
    plain = {"use_cpu": True, "bf16": False, "report_to": "none", "save_strategy": "no", "beta": 0}
    config = RLOOConfig(str(tmp_path), max_steps=3, shuffle_dataset=False, **sizes, **plain)
    parts = prompts.watch(reward), config, prompts.dataset
    RLOOTrainer(tiny_model, *parts, callbacks=[prompts.callback]).train()
    assert [batch[0] for batch in reward.lengths] == [1, 1, 2]


def test_evaluation_does_not_teach(ladder_prompts, grpo):
    prompts, reward = ladder_prompts(teacher := Listener()), Solves()
    exam = Dataset.from_list([{"prompt": "1=", "length": 1}] * 2)
    settings = {"eval_strategy": "steps", "eval_steps": 1, "eval_on_start": True, "max_steps": 2}
    trainer = grpo(prompts, prompts.watch(reward), trainer={"eval_dataset": exam}, **settings)
    trainer.evaluate()
    trainer.train()
    trainer.evaluate(prompts.dataset.take(2))
    assert (len(reward.lengths), len(teacher.heard)) == (7, 2)


def test_an_interrupted_trainer_can_evaluate_and_train_again(ladder_prompts, grpo):
    def interrupt(completions, **_):
        if len(teacher.heard) == 1 and len(reward.lengths) == 1:
            raise KeyboardInterrupt
        return [0.0] * len(completions)

    prompts, reward = ladder_prompts(teacher := Listener()), Solves()
    trainer = grpo(prompts, [prompts.watch(reward), interrupt], max_steps=2)
    with pytest.raises(KeyboardInterrupt):
        trainer.train()
    trainer.evaluate(Dataset.from_list([{"prompt": "1=", "length": 1}] * 2))
    trainer.train()
    assert [one.steps for one in teacher.heard] == [1, 1, 1]


def test_a_second_trainer_goes_on_where_the_first_ended(ladder_prompts, grpo):
    prompts, reward = ladder_prompts(cg.Curriculum(LINE, cg.Constant(steps=11))), Solves()
    run(grpo(prompts, prompts.watch(reward), max_steps=3))
    run(grpo(prompts, prompts.watch(reward), max_steps=1, per_device_train_batch_size=16))
    assert reward.lengths[3] == [4] * 16


def test_a_teacher_whose_state_was_loaded_goes_on_from_it(ladder_prompts, grpo):
    course = cg.Curriculum(cg.Line(length=(1, 11)), cg.Constant(steps=100))
    course.prepare(cg.Setting([ladder.LENGTH]))
    course.update(cg.Feedback(steps=50))
    course.load_state_dict(course.state_dict())
    prompts, reward = ladder_prompts(course), Solves()
    run(grpo(prompts, prompts.watch(reward), max_steps=1))
    assert reward.lengths == [[6] * 8]


def test_conversations_are_heard_as_text(ladder_prompts, grpo, tiny_model):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(tiny_model)
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }}{% endfor %}"
    lock, said = threading.Lock(), []

    def make(task, rng):
        with lock:  # which cannot be pickled
            return {"prompt": [{"role": "user", "content": "1" * task["length"]}]}

    def reward(completions, **_):
        said.extend(completion[0]["content"] for completion in completions)
        return [0.0] * 8

    prompts = ladder_prompts(teacher := Listener(), make=make)
    run(grpo(prompts, prompts.watch(reward), trainer={"processing_class": tokenizer}, max_steps=2))
    assert [one.info["completion"] for one in teacher.heard[0].episodes] == said[:8]


def test_trl_turns_dataloader_workers_off_and_turning_them_on_again_is_refused(
    ladder_prompts, grpo
):
    prompts, reward = ladder_prompts(), Solves()
    trainer = run(grpo(prompts, prompts.watch(reward), dataloader_num_workers=2))
    assert reward.lengths[-1] == [2] * 8
    trainer.args.dataloader_num_workers = 2
    with pytest.raises(cg.CurriculumError, match="dataloader_num_workers=0"):
        trainer.train()


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        ({"shuffle_dataset": True}, "shuffle_dataset=False"),
        ({"remove_unused_columns": True}, "remove_unused_columns=False"),
        ({"logging_strategy": "no"}, "logging_steps=1"),
        ({"logging_steps": 10}, "logging_steps=1"),
    ],
)
def test_settings_that_defeat_it_are_refused_before_training(ladder_prompts, grpo, settings, fix):
    prompts = ladder_prompts(Listener())
    with pytest.raises(cg.CurriculumError, match=fix):
        grpo(prompts, prompts.watch(Solves()), **settings)


def constant(value):
    return lambda completions, **_: [value] * len(completions)


MISTAKES = {
    "Add callbacks=": lambda p: (p.watch(Solves()), {"trainer": {"callbacks": []}}),
    r"prompts.watch\(reward\) in place": lambda p: (Solves(), {}),
    "watched apart": lambda p: ([p.watch(Solves()), p.watch(constant(0))], {}),
    "train_dataset=prompts.dataset": lambda p: (
        p.watch(constant(0)),
        {"trainer": {"train_dataset": Dataset.from_list([{"prompt": "1="}] * 8)}},
    ),
    "holds prompts back": lambda p: (
        p.watch(Solves()),
        {"trainer": {"train_dataset": p.dataset.shuffle(buffer_size=100)}},
    ),
    "3 reward_weights, and 2": lambda p: (
        [*p.watch([Solves(), constant(0)]), constant(1)],
        {"reward_weights": [1, 2, 3]},
    ),
    "reward of inf": lambda p: (p.watch(constant(math.inf)), {}),
    "gave 1 rewards for 8": lambda p: (p.watch(lambda **_: [1.0]), {}),
    "One reward is 2.*solved_at": lambda p: (p.watch(constant(2)), {}),
    "a sum of several": lambda p: (p.watch([constant(1), constant(0)]), {}),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistakes_in_the_wiring_stop_training(ladder_prompts, grpo, message):
    prompts = ladder_prompts()
    reward, settings = MISTAKES[message](prompts)
    with pytest.raises(cg.CurriculumError, match=message):
        grpo(prompts, reward, **settings).train()


LINE = cg.Line(length=(1, 12))


@pytest.mark.parametrize(
    ("teacher", "message"),
    [
        (cg.LevelReplay(parameter="length"), "learnability"),
        (cg.Curriculum(LINE, cg.MEW(force="reward")), "Use Constant or Stages"),
        (cg.Curriculum(LINE, cg.Constant(), [cg.EntropyGate(1, boost=2)]), "use_adaptive_entropy"),
        (cg.Randomize(lenght=(1, 12)), "Did you mean 'length'"),
        (cg.Randomize(length=(1, 13)), "out of bounds"),
    ],
)
def test_teachers_that_cannot_work_are_refused_at_once(ladder_prompts, teacher, message):
    with pytest.raises(cg.CurriculumError, match=message):
        ladder_prompts(teacher)


def test_a_reward_model_cannot_be_watched(ladder_prompts):
    with pytest.raises(cg.CurriculumError, match="call it from a function"):
        ladder_prompts().watch("some/reward-model")
