"""A curriculum for a batched torch simulator, in the manner of Isaac Lab's curriculum terms.

A robot is paid only for reaching its goal, and the target's goal is too far to find by chance.
"""

import torch

import curriculum_gym as cg

TARGET = {"distance": 8.0, "wind": 0.5}
PARAMETERS = {"distance": (0.5, 8.0), "wind": (0.0, 0.5)}
EPISODE_STEPS, ROLLOUT_STEPS = 60, 20


class Reach:
    """Every env has a row in each tensor, its task's parameters included."""

    def __init__(self, n_envs, curriculum_term):
        self.curriculum_term = curriculum_term
        self.distance, self.wind, self.returns = torch.zeros(3, n_envs)
        self.lengths = torch.zeros(n_envs, dtype=torch.long)
        self.to_goal = torch.zeros(n_envs, 2)
        self.reset(torch.arange(n_envs))

    def reset(self, env_ids):
        self.curriculum_term(self, env_ids)
        directions = torch.nn.functional.normalize(torch.randn(len(env_ids), 2))
        self.to_goal[env_ids] = self.distance[env_ids, None] * directions
        self.returns[env_ids] = self.lengths[env_ids] = 0

    def step(self, actions):
        gusts = self.wind[:, None] * torch.randn_like(actions)
        self.to_goal -= 0.2 * (actions.clamp(-1, 1) + gusts)
        rewards = (self.to_goal.norm(dim=1) < 0.3).float()
        self.returns += rewards
        self.lengths += 1
        dones = (rewards > 0) | (self.lengths >= EPISODE_STEPS)
        self.reset(dones.nonzero().flatten())
        return rewards, dones


def curriculum_term(driver):
    """Called with the envs that are about to reset: tell how they did, and ask what comes next."""

    def term(env, env_ids):
        ended = env_ids[env.lengths[env_ids] > 0]  # At the first reset, nothing has been played.
        returns = env.returns[ended]
        driver.tell(ended, returns=returns, lengths=env.lengths[ended], success=returns > 0)
        for name, values in driver.ask(env_ids).items():
            getattr(env, name)[env_ids] = torch.as_tensor(values, dtype=torch.float32)

    return term


def on_target(env, env_ids):
    env.distance[env_ids], env.wind[env_ids] = TARGET["distance"], TARGET["wind"]


def train(env, steps):
    """REINFORCE on a linear policy. Any trainer would do, as none needs to know of the teacher."""
    policy = torch.nn.Linear(2, 2, bias=False)
    torch.nn.init.zeros_(policy.weight)
    optimizer = torch.optim.Adam(policy.parameters(), lr=0.03)
    for _ in range(steps // (ROLLOUT_STEPS * len(env.wind))):
        rollout = []
        for _ in range(ROLLOUT_STEPS):
            choice = torch.distributions.Normal(policy(env.to_goal.clone()), 0.5)
            actions = choice.sample()
            rollout.append((choice.log_prob(actions).sum(1), *env.step(actions)))
        loss = to_come = 0.0
        for log_prob, rewards, dones in reversed(rollout):
            to_come = rewards + 0.9 * ~dones * to_come
            loss -= (log_prob * (to_come - to_come.mean())).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return policy


@torch.no_grad()
def success_on_target(policy):
    env, won = Reach(1000, on_target), torch.zeros(1000)
    for _ in range(EPISODE_STEPS):
        won = won.maximum(env.step(policy(env.to_goal))[0])
    return won.mean().item()


def main(steps=6_000_000, n_envs=4096):
    torch.manual_seed(0)
    driver = cg.Driver(cg.Pathfinder(TARGET), PARAMETERS, n_envs, horizon=steps, seed=0)
    env = Reach(n_envs, curriculum_term(driver))
    print(f"With Pathfinder: {success_on_target(train(env, steps)):.0%} reach the target's goal.")
    alone = train(Reach(n_envs, on_target), steps)
    print(f"On the target alone: {success_on_target(alone):.0%}.")
    return env, driver


if __name__ == "__main__":
    main()
