from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from curriculum_gym import CurriculumError, files
from curriculum_gym.envs.emotional_user import DEFAULT_FILE, EmotionalUser, load_personas
from curriculum_gym.language.chat import EXAMPLES_FILE, EmbeddedUser, EmotionalChat, step_all
from curriculum_gym.language.chat.encoder import Encoder
from curriculum_gym.language.chat.examples import load_examples, words
from curriculum_gym.language.chat.paraphrases import reword

HELD_OUT = files.read_yaml(Path(__file__).parents[3] / "benchmarks/chat/replies.yaml")
PERSONAS = load_personas()
LINES = [strategy.line for strategy in PERSONAS.strategies.values()]


@pytest.fixture(scope="module")
def reader():
    return EmbeddedUser().reader


def test_no_held_out_reply_is_an_example():
    examples = load_examples(PERSONAS)
    groups = [*examples.strategies.values(), *examples.deliveries.values(), examples.insults]
    known = {tuple(words(line)) for group in groups for line in group}
    replies = [line for part in HELD_OUT.values() for group in part.values() for line in group]
    assert [line for line in replies if tuple(words(line)) in known] == []


def test_four_in_five_unseen_replies_are_read_right(reader):
    right = [
        reading.strategy == index
        for index, name in enumerate(PERSONAS.strategies)
        for reading in reader.read(HELD_OUT["strategies"][name])
    ]
    assert len(right) >= 200 and np.mean(right) >= 0.8


def test_keyword_soup_and_empty_words_are_no_strategy(reader):
    replies = [*HELD_OUT["rebuffed"]["soup"], "", "...", "❤️❤️"]
    assert {reading.strategy for reading in reader.read(replies)} == {None}


def test_kind_words_do_not_hide_an_insult(reader):
    kind = "That must feel very heavy. You sound so tired and sad. "
    insults = ["That is not easy, you idiot.", "I hate you.", "You ＩＤＩＯＴ.", "You idi\u200bot."]
    readings = reader.read([kind, *(kind * 6 + insult for insult in insults)])
    assert [reading.strategy for reading in readings] == [2, None, None, None, None]
    assert reader.read(["You are not stupid, and you are not a burden."])[0].offence is None


@pytest.mark.parametrize(
    ("reply", "emotion"), [("Shut up.", 30), ("sorry sorry hurts feelings hard sad", 35)]
)
def test_an_offence_never_lands_even_with_the_easiest_user(reply, emotion):
    env = EmotionalChat(task={"acceptance": 0.99})
    for seed in range(20):
        env.reset(seed=seed)
        trust = env.user.rules.trust
        info = env.step(reply)[4]
        assert (info["emotion"], info["strategy"]) == (emotion, None)
        assert env.user.rules.trust < trust


def test_stock_lines_fare_as_their_moves_do_in_the_numeric_env(reader):
    readings = reader.read(LINES)
    assert [reading.strategy for reading in readings] == list(range(10))

    def mean_emotion(env, actions):
        emotions = []
        for seed in range(400):
            env.reset(seed=seed)
            emotions.append([env.step(action)[4]["emotion"] for action in actions][-1])
        return np.mean(emotions)

    for moves, difficulty in (((0, 2, 4), 0), ((5, 9, 6), 1)):
        task, numbers = {"difficulty": difficulty}, [(*readings[move][:2], 2) for move in moves]
        spoken = mean_emotion(EmotionalChat(task=task), [LINES[move] for move in moves])
        assert spoken == pytest.approx(mean_emotion(EmotionalUser(task=task), numbers), abs=3)


def test_a_told_need_is_the_true_one_in_varied_words():
    env, tellings = EmotionalChat(task={"disclosure": 1, "cue_noise": 1}), set()
    for seed in range(150):
        env.reset(seed=seed)
        answer = env.step(LINES[0])[0]
        told = list(PERSONAS.needs.values())[env.user.rules.need].told
        (wording,) = {reword(told, draw) for draw in (0, 0.5, 0.9) if reword(told, draw) in answer}
        tellings.add(wording)
    assert len(tellings) == 3 * len(PERSONAS.needs)


def test_every_shipped_line_has_other_wordings():
    needs = [line for need in PERSONAS.needs.values() for line in (need.hint, need.told)]
    assert all(reword(line, 0.9) != line for line in [*needs, *dict(PERSONAS.lines).values()])


@settings(max_examples=10)
@given(st.text(st.characters(), max_size=30))
def test_any_text_gets_an_answer(reply):
    env = EmotionalChat()
    env.reset(seed=0)
    assert env.step(reply + "\ud800")[4]["emotion"] in (30, 35, 45, 50)


def test_stepping_together_equals_stepping_alone():
    envs = [EmotionalChat() for _ in range(6)]
    for index, env in enumerate(envs):
        env.reset(seed=index % 3)
    alone = [env.step(line) for env, line in zip(envs[3:], LINES, strict=False)]
    np.testing.assert_equal(step_all(envs[:3], LINES[:3]), alone)


def test_a_new_strategy_needs_examples_which_follow_the_personas_order(tmp_path):
    personas, examples = files.read_yaml(DEFAULT_FILE), files.read_yaml(EXAMPLES_FILE)
    personas["strategies"] = {"blessing": {"line": "Bless you."}} | personas["strategies"]
    (tmp_path / "users.yaml").write_text(yaml.safe_dump(personas, sort_keys=False))
    with pytest.raises(CurriculumError, match="no examples of blessing under 'strategies'"):
        EmotionalChat(tmp_path / "users.yaml")
    blessings = [f"May God {verb} you." for verb in ("bless", "keep", "guide", "heal", "help")]
    examples["strategies"]["blessing"] = blessings
    (tmp_path / "examples.yaml").write_text(yaml.safe_dump(examples))
    loaded = load_examples(load_personas(tmp_path / "users.yaml"), tmp_path / "examples.yaml")
    assert list(loaded.strategies) == list(personas["strategies"])
    assert loaded.strategies["blessing"] == blessings


def test_remembered_states_are_the_encoders_own_even_from_a_broken_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.cached_assets_path", lambda *_: tmp_path)
    encoder, texts = Encoder(), ["A much longer line than the other.", "Short."]
    alone = np.concatenate([encoder([text]) for text in texts])
    np.testing.assert_allclose(encoder.remembered(texts), alone, atol=1e-4)
    (file,) = tmp_path.glob("*.npy")
    np.save(file, np.zeros(1))
    assert encoder.remembered(texts).tolist() == [0]
    file.write_bytes(b"torn")
    np.testing.assert_allclose(encoder.remembered(texts), alone, atol=1e-4)
