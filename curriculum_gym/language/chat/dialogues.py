"""Let a language model hold whole conversations, as rollouts for TRL's ``GRPOTrainer``."""

import copy
import dataclasses
import json
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from curriculum_gym import CurriculumWrapper
from curriculum_gym.errors import CurriculumError, check_count
from curriculum_gym.language.chat.env import EmotionalChat, step_all
from curriculum_gym.language.chat.template import ChatTemplate
from curriculum_gym.language.chat.user import ChatUser
from curriculum_gym.language.extra import require

SYSTEM = "You are supporting a person who is upset. Reply to them in one or two sentences."


@dataclasses.dataclass
class Dialogue:
    """One conversation of a language model.

    Attributes:
        prompt_ids: The tokens of the system message and the user's opening.
        completion_ids: All tokens after those, the user's among them.
        env_mask: For each of those, 1 if the model chose it, and else 0.
        reward: The sum of the env's rewards, or None if a fault cut the conversation short.
        info: The env's last ``info``.
        transcript: The conversation in words.
    """

    prompt_ids: list[int]
    completion_ids: list[int] = dataclasses.field(default_factory=list)
    env_mask: list[int] = dataclasses.field(default_factory=list)
    reward: float | None = 0.0
    info: dict[str, Any] = dataclasses.field(default_factory=dict)
    transcript: str = ""

    def _add(self, ids: list[int], chosen: bool) -> None:
        self.completion_ids += ids
        self.env_mask += [int(chosen)] * len(ids)


class Dialogues:
    """Gives ``GRPOTrainer`` its dataset, its ``rollout_func`` and its reward.

    A row's prompt only names a task and a seed, and the model never sees it. So the tries of a
    group meet the same user. ``max_completion_length`` limits each reply, not the conversation.

    Args:
        user: A personas file for the `EmbeddedUser`, or a `ChatUser`, which is copied.
        reward: ``"final_emotion"`` or ``"every_turn"``, as in the env.
        task: Parameter values in place of the defaults.
        system: The model's system message, or None for none.
        concurrency: How many users behind a server are asked at the same time.

    Attributes:
        parameters: What a teacher may move, to give to `PromptCurriculum` with `make`.
    """

    def __init__(
        self,
        user: str | PathLike[str] | ChatUser | None = None,
        reward: str = "final_emotion",
        task: Mapping[str, float] | None = None,
        system: str | None = SYSTEM,
        concurrency: int = 16,
    ) -> None:
        env = EmotionalChat(user, reward, task=task)
        self._arguments = (env.user, reward, "ansi", env.task)
        self._envs: list[CurriculumWrapper] = []
        self._system = system
        self._concurrency = check_count("concurrency", concurrency)
        self.parameters = [
            dataclasses.replace(parameter, default=env.task[parameter.name])
            for parameter in env.task_parameters
            if parameter.kind != "reward"
        ]

    def make(self, task: Mapping[str, float], rng: np.random.Generator) -> dict[str, str]:
        """A row that stands for one user of this task."""
        values = {name: float(value) for name, value in task.items()}
        return {"prompt": json.dumps({"task": values, "seed": int(rng.integers(2**31))})}

    def dataset(self, users: int = 10_000, seed: int = 0) -> Any:
        """A ``datasets.Dataset`` of users of the one task, for training with no curriculum."""
        require("A dataset of dialogues", "datasets")
        from datasets import Dataset

        rng = np.random.default_rng(seed)
        return Dataset.from_list([self.make({}, rng) for _ in range(check_count("users", users))])

    def rollout(self, prompts: Sequence[str], trainer: Any) -> dict[str, Any]:
        """The trainer's ``rollout_func``: a conversation for each prompt, as TRL repeats them."""
        from trl.models import unwrap_model_for_generation

        if trainer.args.use_vllm or trainer.is_fsdp_enabled or trainer.is_deepspeed_enabled:
            raise CurriculumError(
                "Dialogues generate with a whole model in each process. Turn off vLLM, FSDP and "
                "DeepSpeed."
            )
        tokenizer, arguments = trainer.processing_class, trainer.chat_template_kwargs
        # TRL takes a turn's last token for an ending only if its dataset holds messages. Without
        # this it would count, and perhaps mask, every conversation as cut off.
        stops = ChatTemplate(tokenizer, trainer.eos_token_ids, arguments).stops
        trainer.eos_token_ids = trainer.model.generation_config.eos_token_id = stops
        with unwrap_model_for_generation(
            trainer.model_wrapped, trainer.accelerator, generation_kwargs=trainer.generation_kwargs
        ) as model:
            played = self.play(model, tokenizer, prompts, trainer.generation_config, arguments)
        return {
            "prompt_ids": [one.prompt_ids for one in played],
            "completion_ids": [one.completion_ids for one in played],
            "env_mask": [one.env_mask for one in played],
            "logprobs": None,
            "dialogue_reward": [one.reward for one in played],
            "is_success": [one.info.get("is_success") for one in played],
            "transcript": [one.transcript for one in played],
        }

    def reward(
        self, dialogue_reward: Sequence[float | None] | None = None, **_: object
    ) -> list[float | None]:
        """The trainer's reward function. TRL leaves a None out of its group's advantages."""
        if dialogue_reward is None:
            raise CurriculumError(
                "No conversation was held. Give the trainer rollout_func=dialogues.rollout."
            )
        return list(dialogue_reward)

    def play(
        self,
        model: Any,
        tokenizer: Any,
        prompts: Sequence[str],
        generation_config: Any,
        chat_template_kwargs: Mapping[str, Any] | None = None,
    ) -> list[Dialogue]:
        """Hold the conversations of these prompts side by side, to train on or to read."""
        config = copy.deepcopy(generation_config)
        declared = (model.generation_config if config.eos_token_id is None else config).eos_token_id
        template = ChatTemplate(tokenizer, declared, chat_template_kwargs)
        config.eos_token_id = template.stops
        while len(self._envs) < len(prompts):
            self._envs.append(CurriculumWrapper(EmotionalChat(*self._arguments)))
        played = []
        for env, prompt in zip(self._envs, prompts, strict=False):
            task, seed = _read(prompt)
            opening, _ = env.reset(seed=seed, options={"task": task})
            played.append(Dialogue(template.opening(self._system, opening)))
        talking = list(zip(self._envs, played, strict=False))
        while talking:
            contexts = [one.prompt_ids + one.completion_ids for _, one in talking]
            replies = _generate(model, tokenizer, contexts, config)
            texts = list(map(template.spoken, contexts, replies))
            steps = step_all([env for env, _ in talking], texts, self._concurrency)
            for (env, one), reply, step in zip(talking.copy(), replies, steps, strict=True):
                answer, reward, terminated, truncated, one.info = step
                one._add(reply, chosen=True)
                one.reward = None if truncated else one.reward + reward
                if terminated or truncated:
                    one.transcript = str(env.render())
                    talking.remove((env, one))
                else:
                    one._add(template.between_replies(reply[-1], answer), chosen=False)
        return played


def _read(prompt: Any) -> tuple[dict[str, float], int]:
    try:
        row = json.loads(prompt)
        return row["task"], row["seed"]
    except (ValueError, TypeError, KeyError):
        raise CurriculumError(
            f"The prompt {prompt!r:.60} stands for no user. Train on dialogues.dataset(), or on a "
            "PromptCurriculum with make=dialogues.make."
        ) from None


def _generate(
    model: Any, tokenizer: Any, contexts: list[list[int]], config: Any
) -> list[list[int]]:
    """Each context's next reply, up to and with its stop token."""
    batch = tokenizer.pad({"input_ids": contexts}, padding_side="left", return_tensors="pt")
    was_training = model.training
    output = model.eval().generate(**batch.to(model.device), generation_config=config)
    model.train(was_training)
    stops, replies = config.eos_token_id, output[:, batch["input_ids"].shape[1] :].tolist()
    return [
        reply[: next((at + 1 for at, token in enumerate(reply) if token in stops), None)]
        for reply in replies
    ]
