"""The default user: the numeric env's rules, behind a reader of free text."""

from os import PathLike, fspath

import numpy as np

from curriculum_gym.envs.emotional_user import Reply, SimulatedUser, Traits, load_personas
from curriculum_gym.envs.emotional_user.user import garble
from curriculum_gym.language.chat.encoder import ENCODER
from curriculum_gym.language.chat.examples import load_examples
from curriculum_gym.language.chat.paraphrases import reword
from curriculum_gym.language.chat.reader import Reader, shared_reader
from curriculum_gym.language.chat.user import Answer
from curriculum_gym.language.downloads import model_folder
from curriculum_gym.language.extra import require

# For each offence, the change of emotion and the retort.
OFFENCES = {
    "insult": (-10.0, "How dare you say that to me."),
    "nonsense": (-5.0, "I cannot follow you."),
}


class EmbeddedUser:
    """Reads each reply as a strategy and a delivery, and answers as a `SimulatedUser` would.

    An insult costs 10 points of emotion. Keyword soup and words off the topic cost 5.

    Args:
        personas: A personas file, in place of the shipped one.
        examples: A file of example replies, in place of the shipped one.
        encoder: The sentence encoder: a folder, or a name on the Hugging Face Hub.

    Attributes:
        rules: The `SimulatedUser` that holds the hidden state.
    """

    def __init__(
        self,
        personas: str | PathLike[str] | None = None,
        examples: str | PathLike[str] | None = None,
        encoder: str | PathLike[str] = ENCODER,
    ) -> None:
        require("The embedded user", "transformers")
        self.personas = load_personas(personas)
        self.rules = SimulatedUser(self.personas)
        self._examples = load_examples(self.personas, examples).model_dump_json()
        self._encoder = fspath(encoder)
        model_folder(encoder)  # a missing model is reported now, and not in mid-conversation

    @property
    def reader(self) -> Reader:
        """The reader, which all users with the same examples and encoder share."""
        return shared_reader(self._examples, self._encoder)

    def begin(self, traits: Traits, generator: np.random.Generator) -> Answer:
        self._generator, self._noise, self._believed = generator, traits.cue_noise, False
        reply = self.rules.begin(traits, generator)
        return self._answer(reply, None, self.personas.lines.opening)

    def respond(self, reply: str) -> Answer:
        ((strategy, delivery, offence),) = self.reader.read([reply])
        if strategy is None:
            change, retort = OFFENCES[str(offence)]
            return self._answer(self.rules.rebuff(change), None, retort)
        name = list(self.personas.strategies)[strategy]
        return self._answer(self.rules.respond(strategy, delivery), name)

    def _answer(self, reply: Reply, strategy: str | None, first: str | None = None) -> Answer:
        """Put a reply into words, with its cues garbled as in the numeric env."""
        lines, needs = self.personas.lines, list(self.personas.needs.values())
        temperaments = list(self.personas.temperaments.values())
        # The same draws whatever is said, so that tries of one seed share their luck.
        tone_draw, need_draw, reaction_draw, *draws = self._generator.random(6).tolist()
        rose = garble(int(reply.change > 0), 2, self._noise, reaction_draw)
        said = [first or (lines.rise if rose else lines.fall)]
        if reply.false_belief != self._believed:
            said.append(lines.false_belief if reply.false_belief else lines.corrected)
        if reply.need is not None and reply.told:
            said.append(needs[reply.need].told)
        elif reply.need is not None and not self.rules.told:
            said.append(needs[garble(reply.need, len(needs), self._noise, need_draw)].hint)
        self._believed = reply.false_belief
        manner = temperaments[garble(reply.tone, len(temperaments), self._noise, tone_draw)].manner
        text = f"({manner}) {' '.join(map(reword, said, draws))}"
        return Answer(text, reply.change, strategy, reply.told, reply.false_belief)
