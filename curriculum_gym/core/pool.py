"""Teachers that offer a sample of their tasks, and draw it anew every few episodes."""

from typing import ClassVar

from curriculum_gym.core.parameters import Task
from curriculum_gym.core.parts import Episode, Feedback, Setting
from curriculum_gym.core.teacher import Mix, Teacher

_LEAST_POOL = 64


class PoolTeacher(Teacher):
    """Hears episodes one by one, and after each ``every`` of them draws a new pool of tasks.

    A wide batch gets a larger pool, which serves most of a round of its episodes.
    """

    state: ClassVar[tuple[str, ...]] = ("pool", "heard")
    every = 32
    tasks_per_env = 4
    _edits_tasks = False

    def prepare(self, setting: Setting) -> None:
        """Start with nothing heard."""
        super().prepare(setting)
        self.forget()
        self.renew(self.every)

    def update(self, feedback: Feedback) -> None:
        """Hear the episodes, and renew the pool if it is time."""
        setting = self._prepared()
        for episode in feedback.episodes:
            self.hear(episode)
        self.heard += len(feedback.episodes)
        if self.heard >= max(self.every, 3 * (setting.n_envs - _LEAST_POOL) // 4):
            self.learn()
            self.renew(self.heard)

    def mix(self) -> Mix:
        """The pool, in which every entry is equally likely."""
        self._prepared()
        return Mix(self.pool, [1 / len(self.pool)] * len(self.pool))

    def obstacle(self) -> str | None:
        """None, as any task of its range can be drawn."""
        return None

    def forget(self) -> None:
        """Give the rest of ``state`` its first values."""

    def hear(self, episode: Episode) -> None:
        """Take note of one episode."""

    def learn(self) -> None:
        """Draw conclusions from the episodes heard, before a new pool is drawn."""

    def draw(self, count: int) -> list[Task]:
        """The next pool, of about ``count`` tasks."""
        raise NotImplementedError

    def renew(self, episodes: int) -> None:
        """Draw a pool so large that few of its tasks repeat by chance in so many episodes."""
        setting = self._prepared()
        wanted = max(2 * episodes, self.tasks_per_env * setting.n_envs, _LEAST_POOL)
        self.pool = self.draw(min(wanted, setting.mix_size))
        self.heard = 0
