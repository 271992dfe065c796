import string

import numpy as np
import pytest
import torch
from tokenizers import Tokenizer, decoders, models
from transformers import GenerationConfig, PreTrainedTokenizerFast
from trl import GRPOTrainer
from trl.chat_template_utils import add_response_schema, qwen3_chat_template

import curriculum_gym as cg
from curriculum_gym.envs.emotional_user import load_personas
from curriculum_gym.language import PromptCurriculum, ladder
from curriculum_gym.language.chat import Answer, Dialogues, NoAnswer, tiny
from curriculum_gym.language.chat.template import ChatTemplate

pytestmark = pytest.mark.filterwarnings("ignore:You are using 'rollout_func'")


class Steady:
    """A user who warms by 10 a turn if the task is easy, cools otherwise, and may fall silent."""

    personas = load_personas()

    def __init__(self, silent=0.0):
        self.silent = silent

    def begin(self, traits, generator):
        self.change = 10 if traits.acceptance > 0.5 else -10
        self.fails = generator.random() < self.silent
        return Answer("It has been a bad week.")

    def respond(self, reply):
        if self.fails:
            raise NoAnswer("Gone.")
        return Answer("That <end> helps.", self.change)


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    return tiny.pretrain(tmp_path_factory.mktemp("start"), steps=2, conversations=40)


def trainer_for(start, dialogues, folder, reward=None, dataset=None, callbacks=None, **changes):
    settings = {"max_steps": 1, "per_device_train_batch_size": 4, "num_generations": 2}
    config = ladder.config(folder, max_completion_length=3, beta=0.0, **settings | changes)
    return GRPOTrainer(
        start,
        reward or dialogues.reward,
        config,
        dataset or dialogues.dataset(8),
        callbacks=callbacks,
        rollout_func=dialogues.rollout,
    )


class Parrot(torch.nn.Module):
    """Says a finished line in even rows, and runs out of tokens in odd ones."""

    device = "cpu"

    def __init__(self, tokenizer):
        super().__init__()
        self.lines = [tokenizer.encode(text) for text in ("Go <end> <pad>", "I am here")]

    def generate(self, input_ids, attention_mask, generation_config):
        assert attention_mask[:, -1].all()
        lines = [self.lines[row % 2] for row in range(len(input_ids))]
        return torch.cat([input_ids, torch.tensor(lines)], 1)


def test_the_tokens_are_the_templates_and_only_the_models_own_are_trained_on(start, tmp_path):
    dialogues, rng = Dialogues(Steady()), np.random.default_rng(0)
    tokenizer = trainer_for(start, dialogues, tmp_path).processing_class
    prompts = [dialogues.make({"difficulty": value}, rng)["prompt"] for value in (0, 1)]
    config = GenerationConfig(eos_token_id=tokenizer.eos_token_id)
    easy, hard = dialogues.play(Parrot(tokenizer), tokenizer, prompts, config)
    assert (easy.reward, hard.reward) == (1, 0)
    for one, line, turns in ((easy, "Go <end>", 6), (hard, "I am here", 4)):
        between = f"{line.removesuffix(' <end>')} <end> <user> That helps. <end> <assistant> "
        whole = f"<user> It has been a bad week. <end> <assistant> {between * (turns - 1)}{line}"
        assert one.prompt_ids + one.completion_ids == tokenizer.encode(whole)
        chosen = np.array(one.completion_ids)[np.array(one.env_mask, bool)]
        assert tokenizer.decode(chosen) == " ".join([line] * turns)


def test_turns_end_as_the_template_says_and_its_arguments_count(start, tmp_path):
    dialogues = Dialogues(Steady(), system=None)
    trainer = trainer_for(start, dialogues, tmp_path, chat_template_kwargs={"cue": "here"})
    tokenizer, end = trainer.processing_class, trainer.processing_class.eos_token_id
    tokenizer.chat_template = (
        "{% for m in messages %}<{{ m.role }}> {{ m.content }} <end> {% endfor %}"
        "{% if add_generation_prompt %}<assistant> {{ cue }} {% endif %}"
    )
    # As in Gemma, neither the tokenizer nor the model names the token that ends a turn.
    tokenizer.eos_token = tokenizer.pad_token
    trainer.eos_token_ids = trainer.generation_config.eos_token_id = [tokenizer.eos_token_id]
    trainer.model.generate = Parrot(tokenizer).generate
    prompt = dialogues.make({"difficulty": 1}, np.random.default_rng(0))["prompt"]
    played = dialogues.rollout([prompt], trainer)
    turn = "<assistant> here Go <end>"
    whole = f"<user> It has been a bad week. <end> {turn}" + f" <user> That helps. <end> {turn}" * 3
    assert played["prompt_ids"][0] + played["completion_ids"][0] == tokenizer.encode(whole)
    # By this TRL tells a finished conversation from one to mask as cut off.
    assert played["completion_ids"][0][-1] == end and end in trainer.eos_token_ids


def test_the_user_does_not_hear_the_models_reasoning():
    letters = Tokenizer(models.BPE({letter: i for i, letter in enumerate(string.printable)}, []))
    letters.decoder = decoders.Fuse()
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=letters, chat_template=qwen3_chat_template, eos_token="<|im_end|>"
    )
    tokenizer.add_tokens(["<|im_start|>", "<think>", "</think>"])
    template = ChatTemplate(add_response_schema(tokenizer), None, None)
    reply = tokenizer.encode("<think>\nHmm\n</think>\n\nHello<|im_end|>")
    assert template.spoken(template.opening(None, "Hi."), reply) == "Hello"


def test_a_groups_tries_meet_one_user_and_the_final_emotion_moves_the_model(start, tmp_path):
    class Fussy(Steady):
        def begin(self, traits, generator):
            return Answer(f"I am user {generator.integers(10**9)}.")

        def respond(self, reply):
            return Answer("That helps.", len(reply) % 11 - 5)

    dialogues, batches = Dialogues(Fussy()), []

    def reward(**batch):
        batches.append(batch)
        return dialogues.reward(**batch)

    trainer = trainer_for(start, dialogues, tmp_path, reward, per_device_train_batch_size=8)
    before = trainer.model.lm_head.weight.clone()
    trainer.train()
    (batch,) = batches
    openings = [text.splitlines()[0] for text in batch["transcript"]]
    assert openings[0::2] == openings[1::2] and len(set(openings)) > 1
    for text, paid in zip(batch["transcript"], batch["dialogue_reward"], strict=True):
        assert f"emotion {100 * paid:g} after" in text
    assert not torch.equal(before, trainer.model.lm_head.weight)


@pytest.mark.filterwarnings("ignore:A conversation was cut short")
def test_a_teacher_steers_the_users_and_faults_are_not_scored(start, tmp_path):
    class Easy(cg.Teacher):
        names, targets, heard = ("difficulty",), ({"difficulty": 0.0},), ()

        def update(self, feedback):
            self.heard += tuple((one.total_reward, one.success) for one in feedback.episodes)

        def mix(self):
            return cg.Mix(self.targets, [1.0])

    dialogues, teacher = Dialogues(Steady(silent=0.5)), Easy()
    prompts = PromptCurriculum(teacher, parameters=dialogues.parameters, make=dialogues.make)
    hooks = prompts.watch(dialogues.reward), prompts.dataset, [prompts.callback]
    trainer = trainer_for(
        start, dialogues, tmp_path, *hooks, per_device_train_batch_size=16, logging_steps=1
    )
    trainer.train()
    assert set(teacher.heard) == {(1.0, True)} and len(teacher.heard) < 16
    assert trainer.state.log_history[0]["reward"] == 1


def test_a_wrong_setup_is_named(start, tmp_path):
    dialogues = Dialogues(Steady())
    trainer = trainer_for(start, dialogues, tmp_path)
    with pytest.raises(cg.CurriculumError, match="stands for no user"):
        dialogues.rollout(["Be kind."], trainer)
    with pytest.raises(cg.CurriculumError, match="rollout_func="):
        dialogues.reward(prompts=["Be kind."], completions=["No."])
    trainer.processing_class.chat_template = None
    with pytest.raises(cg.CurriculumError, match="no chat template"):
        dialogues.rollout(dialogues.dataset(1)["prompt"][:], trainer)
    trainer.args.use_vllm = True
    with pytest.raises(cg.CurriculumError, match="vLLM"):
        dialogues.rollout([], trainer)
