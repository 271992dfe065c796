import gymnasium as gym
import pytest
import torch
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

import curriculum_gym as cg
from curriculum_gym.agents import GRPO, StabilizedPPO


def pendulum():
    return gym.make("Pendulum-v1", max_episode_steps=4)


def wrapped(env):
    return cg.CurriculumWrapper(env, attributes={"g": (1, 12)})


def shrunk(env):
    return gym.wrappers.TransformReward(env, lambda reward: reward / 100)


def vector(make):
    return DummyVecEnv([make] * 4)


def normalized(env):
    return VecNormalize(env, norm_obs=False)


STACKS = {
    "VecNormalize outside": lambda: normalized(VecMonitor(vector(pendulum))),
    "VecNormalize inside": lambda: VecMonitor(normalized(vector(pendulum))),
    "NormalizeReward outside": lambda: vector(
        lambda: gym.wrappers.NormalizeReward(wrapped(pendulum()))
    ),
    "ClipReward inside, and VecNormalize": lambda: normalized(
        vector(lambda: wrapped(gym.wrappers.ClipReward(pendulum(), -0.1, 0)))
    ),
}


@pytest.mark.parametrize("stack", STACKS)
def test_group_advantages_and_the_actor_bonus_ignore_rescaling(train, stack):
    plain, rescaled = (
        train(GRPO, env, 1, group_size=4, actor_curiosity=0.5)
        for env in (vector(pendulum), STACKS[stack]())
    )
    assert plain.rollout_buffer.advantages.std() == pytest.approx(1, abs=1e-3)
    assert rescaled.rollout_buffer.advantages == pytest.approx(
        plain.rollout_buffer.advantages, abs=1e-4
    )
    bonuses = [model.logger.name_to_value["train/actor_bonus"] for model in (plain, rescaled)]
    assert bonuses[1] == pytest.approx(bonuses[0], rel=1e-5)


def test_the_actor_bonus_shrinks_with_the_rewards_that_it_joins(train):
    def bonuses(make):
        with_bonus, without = (
            train(StabilizedPPO, vector(make), 1, actor_curiosity=weight).rollout_buffer.rewards
            for weight in (0.5, 0)
        )
        return with_bonus - without

    plain = bonuses(pendulum)
    assert plain.max() > 0.1
    assert bonuses(lambda: shrunk(wrapped(pendulum()))) == pytest.approx(plain / 100, abs=1e-6)


def test_with_no_curriculum_wrapper_only_a_normaliser_in_each_env_is_refused(train):
    scaled = train(GRPO, vector(lambda: shrunk(pendulum())), 1, group_size=4)
    assert scaled.rollout_buffer.advantages.std() == pytest.approx(1, abs=0.01)
    with pytest.raises(cg.CurriculumError, match="Use VecNormalize"):
        train(GRPO, vector(lambda: gym.wrappers.NormalizeReward(pendulum())), 1, group_size=4)


def test_a_policy_with_several_value_heads_loads_alone(toy, train, tmp_path):
    policy = train(StabilizedPPO, toy(), critic_curiosity=0.1).policy
    policy.save(str(tmp_path / "policy.pt"))
    loaded = type(policy).load(str(tmp_path / "policy.pt"))
    observations = torch.linspace(-1, 1, 12).reshape(6, 2)
    torch.testing.assert_close(loaded(observations, True), policy(observations, True))
    assert policy.value_net.heads.out_features == 4
