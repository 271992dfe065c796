import gymnasium as gym
import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from stable_baselines3.common.torch_layers import NatureCNN
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack

from curriculum_gym.zoo.building.agent_building import make_model, make_training_env
from curriculum_gym.zoo.building.frame_stack import StackedFramesCNN
from curriculum_gym.zoo.config.preset_files import preset_from_data

IMAGE = spaces.Box(0, 255, (36, 38, 3), np.uint8)
VECTOR = spaces.Box(-1, 1, (2,))
SPACES = {"image": IMAGE, "vector": VECTOR, "both": spaces.Dict(image=IMAGE, vector=VECTOR)}


class Noise(gym.Env):
    action_space = spaces.Discrete(2)

    def __init__(self, kind="image"):
        self.observation_space = SPACES[kind]

    def reset(self, *, seed=None, options=None):
        self.age = 0
        return self.step(0)[0], {}

    def step(self, action):
        self.age += 1
        self.observation_space.seed(self.age)
        return self.observation_space.sample(), 0.0, self.age == 5, False, {}


gym.register("FrameNoise-v0", Noise, disable_env_checker=True)


def preset(env=(), algorithm=(), **more):
    data = {"env": {"id": "FrameNoise-v0", **dict(env)}, "steps": 1, **more}
    algorithm = {"type": "A2C", "policy_kwargs": {"ortho_init": False}, **dict(algorithm)}
    return preset_from_data(data | {"algorithm": algorithm}, "preset")


@pytest.mark.parametrize("kind", SPACES)
def test_frame_stack_gives_rl_zoos_observations(kind):
    ours = make_training_env(preset({"kwargs": {"kind": kind}, "frame_stack": 3}))
    theirs = VecFrameStack(DummyVecEnv([lambda: Noise(kind)]), 3)
    assert ours.observation_space == theirs.observation_space
    np.testing.assert_equal(ours.reset(), theirs.reset())
    for _ in range(6):
        (one, *_, infos), (other, *_, others) = (env.step([0]) for env in (ours, theirs))
        np.testing.assert_equal(one, other)
        last = [info[0].get("terminal_observation") for info in (infos, others)]
        np.testing.assert_equal(*last)


def test_it_is_read_where_rl_zoos_entries_have_it():
    wanted = preset({"frame_stack": 4})
    assert preset(frame_stack=4) == preset(algorithm={"frame_stack": 4}) == wanted


def is_convolutional(settings, weights=()):
    model = make_model(settings, make_training_env(settings), weights)
    model.predict(model.get_env().reset())
    return any(isinstance(layer, th.nn.Conv2d) for layer in model.policy.modules())


def test_stacked_images_get_a_convolutional_policy_unless_the_weights_are_flat():
    stack = {"wrappers": [{"type": "FrameStackObservation", "stack_size": 2}]}
    assert is_convolutional(preset({"frame_stack": 2}))
    assert is_convolutional(preset(stack))
    assert is_convolutional(preset(stack, {"policy": "CnnPolicy"}))
    assert not is_convolutional(preset(stack, {"policy": "MlpPolicy"}))
    assert not is_convolutional(preset(stack), weights=["mlp_extractor.policy_net.0.weight"])


def test_the_network_sees_a_stack_as_the_channels_of_one_scaled_image():
    network = StackedFramesCNN(spaces.Box(0, 255, (2, 36, 38, 3), np.uint8), 4)
    frames = th.randint(256, (5, 2, 36, 38, 3)).float()
    image = th.cat([frames[:, 0], frames[:, 1]], dim=-1).permute(0, 3, 1, 2) / 255
    th.testing.assert_close(network(frames), NatureCNN.forward(network, image))
