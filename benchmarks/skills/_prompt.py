"""A library's prompt, against the whole transcripts of the conversations that it draws on."""

import numpy as np

from curriculum_gym.envs.emotional_user import EmotionalUser, supporters
from curriculum_gym.language.skills import SkillLibrary

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
STORED, ASKED = 100, 20


def converse(env: EmotionalUser, seed: int) -> tuple[str, list[str], list[float], bool]:
    """A scripted supporter's conversation: its situation, moves, rewards and success."""
    personas, supporter = env.user.personas, supporters.ask_then_respond(env)
    observation, over, moves, rewards = env.reset(seed=seed)[0], False, [], []
    while not over:
        strategy, delivery, _ = action = supporter(observation)
        observation, reward, over, _, info = env.step(action)
        moves.append(f"{list(personas.strategies)[strategy]}, {personas.deliveries[delivery]}")
        rewards.append(reward)
    # The situation is what the user said of the need last, as the supporter heard it.
    lines = [line for need in personas.needs.values() for line in (need.hint, need.told)]
    situation = max([personas.lines.opening, *lines], key=env.render().rfind)
    return situation, moves, rewards, info["is_success"]


def measure(seed: int) -> tuple[dict[str, float], str]:
    """Mean lengths in tokens, and one of the prompts."""
    from transformers import AutoTokenizer

    env, library, transcripts = EmotionalUser(render_mode="ansi"), SkillLibrary(), {}
    for user in range(STORED):
        entry = library.remember(*converse(env, 1000 * seed + user))
        transcripts[entry.name] = env.render()
    tokenizer, lengths = AutoTokenizer.from_pretrained(TOKENIZER), []
    for user in range(STORED, STORED + ASKED):
        situation = converse(env, 1000 * seed + user)[0]
        shown = library.retrieve(situation, 3) + library.lessons(situation, 3)
        texts = library.prompt(situation), "\n".join(transcripts[one.name] for one in shown)
        lengths.append([len(tokenizer.encode(text, verbose=False)) for text in texts])
    prompt, whole = np.mean(lengths, axis=0)
    return {"prompt": prompt, "transcripts": whole}, texts[0]
