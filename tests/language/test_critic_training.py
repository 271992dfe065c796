"""The critic under a stock ``GRPOTrainer``."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from accelerate import DistributedType
from datasets import Dataset
from transformers import AutoTokenizer, TrainerCallback

import curriculum_gym as cg
from curriculum_gym.language import ladder
from curriculum_gym.language.critic import AdversarialCritic, hooks

ROWS = [ladder.make({"length": 1 + i % 3}, np.random.default_rng(i)) for i in range(12)]
SAVING = {"save_strategy": "steps", "save_steps": 2}


@pytest.fixture
def build(grpo, tiny_model):
    """Builds a critic and its trainer."""

    def build(rows=ROWS, critic=None, trainer=(), **changes):
        critic = critic or AdversarialCritic(tiny_model, pairs=3, replay=10)
        data = SimpleNamespace(dataset=Dataset.from_list(rows), callback=critic.callback)
        return critic, grpo(data, critic, trainer=trainer, **changes)

    return build


def logged(trainer, key):
    return [row[key] for row in trainer.state.log_history if key in row]


def weights(model):
    return torch.nn.utils.parameters_to_vector(model.parameters())


def test_a_moved_checkpoint_resumes_exactly(build, grpo, tmp_path):
    critic, whole = build(**SAVING)
    whole.train()
    moved = shutil.move(tmp_path / "checkpoint-2", tmp_path / "elsewhere")
    again, resumed = build(restore_callback_states_from_checkpoint=True)
    resumed.train(str(moved))
    assert len(set(logged(whole, "critic/loss"))) == 4
    assert logged(resumed, "critic/loss") == logged(whole, "critic/loss")
    assert again._game.replay.pairs == critic._game.replay.pairs
    assert torch.equal(weights(again._game.network), weights(critic._game.network))
    assert torch.equal(weights(resumed.model), weights(whole.model))

    plain = SimpleNamespace(dataset=Dataset.from_list(ROWS), callback=TrainerCallback())
    assert grpo(plain, ladder.exact, max_steps=3).train(str(moved)).global_step == 3

    (moved / "optimizer.pt").unlink()
    with pytest.raises(cg.CurriculumError, match="which holds the critic, is missing"):
        build(max_steps=3)[1].train(str(moved))


def test_it_learns_from_conversations_and_never_from_evaluation(build, tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "chat")
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.chat_template = "{{ messages[-1].content }}"
    tokenizer.save_pretrained(folder)
    rows = [{"prompt": [{"role": "user", "content": x["prompt"]}], "answer": "777"} for x in ROWS]
    parts = {"processing_class": tokenizer, "eval_dataset": Dataset.from_list(rows[:2])}
    critic, trainer = build(rows, AdversarialCritic(folder), parts, max_steps=2)
    trainer.train()
    assert logged(trainer, "critic/accuracy") == [0.5, 1]  # judged before it learns from them
    before = weights(critic._game.network), critic._game.replay.seen
    trainer.evaluate()
    assert logged(trainer, "eval_critic/accuracy") == [1]
    assert torch.equal(weights(critic._game.network), before[0])
    assert (critic._game.replay.seen, critic._game.batches) == (before[1], 2)


def test_it_warns_when_the_policy_cannot_write_the_answers(build, tiny_model):
    critic = AdversarialCritic(tiny_model, learning_rate=0.1, patience=2)
    with pytest.warns(cg.CurriculumWarning, match="won outright.*max_completion_length"):
        build([row | {"answer": "7" * 12} for row in ROWS], critic, max_steps=5)[1].train()


@pytest.mark.filterwarnings("ignore:The curriculum has gained no ground")
@pytest.mark.parametrize(("answer", "lengths"), [("7", [2, 3, 4]), ("8", [1, 1, 1])])
def test_ties_open_a_gate_and_a_new_critics_do_not(
    grpo, ladder_prompts, tiny_model, answer, lengths
):
    critic = AdversarialCritic(tiny_model, extract=lambda text: answer, learning_rate=3e-3)
    gate = cg.SuccessGate(0.6, window=4)
    teacher = cg.Curriculum(cg.Line(length=(1, 12)), cg.Stages(12), [gate])
    prompts = ladder_prompts(
        teacher, make=lambda task, rng: {"prompt": "1=", "answer": "7"}, solved_at=critic.tie
    )
    parts = {"callbacks": [prompts.callback, critic.callback]}
    trainer = grpo(prompts, prompts.watch(critic), trainer=parts, max_steps=5)
    trainer.train()
    assert logged(trainer, "curriculum/length")[::2] == lengths
    assert logged(trainer, "critic/ties")[0] == 1
    if answer == "8":
        warming, rewards = logged(trainer, "critic/warming_up"), logged(trainer, "reward")
        assert (warming[0], warming[-1]) == (1, 0)
        assert [reward == 0 for reward in rewards] == warming


def test_a_gap_in_the_dataset_is_found_before_the_first_step(build):
    critic, trainer = build([*ROWS, {"prompt": "5=", "answer": None}])
    with pytest.raises(cg.CurriculumError, match="Row 12: The prompt '5=' has no expert answer"):
        trainer.train()
    assert (trainer.state.global_step, critic._game.batches) == (0, 0)


def test_trainers_that_it_cannot_serve_are_refused(build, monkeypatch):
    trainer = build()[1]
    trainer.add_callback(build()[0].callback)
    with pytest.raises(cg.CurriculumError, match="Two critics read one column"):
        trainer.train()
    with pytest.raises(cg.CurriculumError, match=r"Add callbacks=\[critic.callback\]"):
        build(trainer={"callbacks": []})[1].train()
    with pytest.raises(cg.CurriculumError, match="would drop the expert answers"):
        build(remove_unused_columns=True)
    sharded = SimpleNamespace(distributed_type=DistributedType.FSDP)
    monkeypatch.setattr(hooks, "AcceleratorState", lambda: sharded)
    with pytest.raises(cg.CurriculumError, match="under FSDP"):
        build()
