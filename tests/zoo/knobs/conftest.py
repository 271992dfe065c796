import os

import gymnasium as gym
import numpy as np
import pytest

from curriculum_gym.zoo.cli import main


class Hill(gym.Env):
    """Four steps, each of which pays a sum that shows every knob in force."""

    observation_space = gym.spaces.Box(-1, 1, (1,))
    action_space = gym.spaces.Discrete(2)
    SLOPE = 2.0

    def __init__(self, mass=1.0, windy=False, wind=3.0, rooms=5, ground="flat", unseeded=False):
        print("chatter")
        assert mass <= 1.6, "Too heavy"
        assert rooms % 2, "An odd number of rooms"
        self.weight, self._rooms = 10 * mass, rooms
        self.windy, self.wind, self.ground, self._unseeded = windy, wind, ground, unseeded
        self.config = {"ice": 0.5, "colour": 7.0, "screen_width": 600}
        self.age = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        while self.SLOPE > 50:
            pass
        return np.full(1, self._unseeded * os.urandom(1)[0] / 255, np.float32), {}

    def step(self, action):
        self.age += 1
        reward = self.weight + self.SLOPE + self.windy * self.wind + self.config["ice"]
        reward += self._rooms + 100 * len(self.ground)
        return np.zeros(1, np.float32), reward, self.age == 4, False, {}


@pytest.fixture(autouse=True)
def hill(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("curriculum_gym.zoo.knobs.trials._STEPS", 20)
    gym.register("Hill-v0", Hill)
    yield
    del gym.registry["Hill-v0"]


@pytest.fixture
def cli(capsys):
    def cli(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(" ".join(arguments).split())
        output = capsys.readouterr()
        assert stop.value.code == status, output.err
        return output

    return cli
