"""PPO in NumPy, several times quicker than SB3's on small nets, with its tasks from a `Driver`.

It follows SB3's: separate 64 x 64 tanh nets, a learnt log standard deviation, clipped ratios,
normalised advantages and rewards, and a bootstrapped value where the time limit cuts an episode.
"""

from typing import NamedTuple

import numpy as np

F = np.float32
HIDDEN, CLIP, LARGEST_GRADIENT = 64, 0.2, 0.5


class Settings(NamedTuple):
    n_envs: int = 16
    n_steps: int = 64
    batch_size: int = 256
    n_epochs: int = 4
    learning_rate: float = 1e-3
    anneal: bool = False
    gamma: float = 0.99
    gae_lambda: float = 0.95
    ent_coef: float = 0.0
    log_std: float = 0.0
    normalize: bool = True


class Moments:
    """The mean and standard deviation of all rows so far."""

    def __init__(self):
        self.count, self.total, self.squares = 0, 0.0, 0.0
        self.mean, self.std = F(0), F(1)

    def add(self, rows):
        self.count += len(rows)
        self.total += rows.sum(axis=0, dtype=float)
        self.squares += np.square(rows, dtype=float).sum(axis=0)
        mean = self.total / self.count
        self.mean, self.std = F(mean), F(np.sqrt(abs(self.squares / self.count - mean**2) + 1e-8))


class Agent:
    """The actor and the critic, stacked so that one product serves both: net 0 and net 1."""

    def __init__(self, inputs, space, settings, rng):
        self.settings, self.rng, self.seen = settings, rng, Moments()
        self.is_discrete = hasattr(space, "n")
        outputs = int(space.n) if self.is_discrete else space.shape[0]
        layers = [(inputs, HIDDEN), (HIDDEN, HIDDEN), (HIDDEN, outputs)]
        shapes = [(2, rows, b) for a, b in layers for rows in (a, 1)] + [(outputs,)]
        cuts = np.cumsum([np.prod(shape) for shape in shapes])
        self.flat, self.gradient, self.momentum, self.power = np.zeros((4, cuts[-1]), F)
        self.weights, self.gradients = (
            [part.reshape(shape) for part, shape in zip(np.split(one, cuts), shapes, strict=False)]
            for one in (self.flat, self.gradient)
        )
        for weight, gains in zip(
            self.weights[:6:2], [(2**0.5,) * 2] * 2 + [(0.01, 1)], strict=True
        ):
            for net, gain in enumerate(gains):
                left, _, right = np.linalg.svd(rng.normal(size=weight[net].shape), False)
                weight[net] = gain * left @ right
        self.log_std, self.updates = self.weights[-1], 0
        self.log_std[:] = settings.log_std

    def normalized(self, observations):
        if not self.settings.normalize:
            return observations.copy()
        return np.minimum(np.maximum((observations - self.seen.mean) / self.seen.std, -10), 10)

    def forward(self, inputs, nets=slice(None)):
        w1, b1, w2, b2, w3, b3, _ = self.weights
        first = np.tanh(inputs @ w1[nets] + b1[nets])
        second = np.tanh(first @ w2[nets] + b2[nets])
        return first, second, second @ w3[nets] + b3[nets]

    def act(self, inputs):
        out = self.forward(inputs, 0)[-1]
        if self.is_discrete:
            return (out + self.rng.gumbel(size=out.shape)).argmax(axis=1)
        return out + np.exp(self.log_std) * self.rng.standard_normal(out.shape, F)

    def value(self, inputs):
        return self.forward(inputs, 1)[-1][:, 0]

    def likelihood(self, out, actions):
        """log π, its gradients in the actor's output and in log σ, and the entropy's in both."""
        if self.is_discrete:
            logs = out - np.logaddexp.reduce(out.T)[:, None]
            chances, taken = np.exp(logs), np.eye(out.shape[1], dtype=F)[actions]
            spreading = -chances * (logs - np.einsum("ij,ij->i", chances, logs)[:, None])
            return np.einsum("ij,ij->i", logs, taken), (taken - chances, 0 * out), (spreading, 0)
        std = np.exp(self.log_std)
        noise = (actions - out) / std
        logs = -0.5 * np.einsum("ij,ij->i", noise, noise) - self.log_std.sum()
        return logs, (noise / std, noise**2 - 1), (0, 1)

    def learn(self, inputs, actions, advantages, returns, learning_rate):
        size, bonus = self.settings.batch_size, self.settings.ent_coef
        before = self.likelihood(self.forward(inputs, 0)[-1], actions)[0]
        (w1, _, w2, _, w3, _, _), ones = self.weights, np.ones((1, size), F)
        for _ in range(self.settings.n_epochs):
            for rows in self.rng.permutation(len(inputs)).reshape(-1, size):
                given, gains = inputs[rows], advantages[rows]
                gains -= gains.sum() / size
                gains /= np.sqrt(gains @ gains / size) + F(1e-8)
                first, second, out = self.forward(given)
                logs, slopes, spreading = self.likelihood(out[0], actions[rows])
                ratios = np.exp(logs - before[rows])
                pulls = (gains * ratios * (np.sign(gains) * (ratios - 1) < CLIP))[:, None]
                errors = np.zeros_like(out)
                errors[0] = -(pulls * slopes[0] + bonus * spreading[0]) / size
                errors[1, :, 0] = (out[1, :, 0] - returns[rows]) / size
                self.gradients[6][:] = -(pulls[:, 0] @ slopes[1]) / size - bonus * spreading[1]
                for layer, below, weight in ((2, second, w3), (1, first, w2), (0, given, w1)):
                    np.matmul(below.mT, errors, out=self.gradients[2 * layer])
                    np.matmul(ones, errors, out=self.gradients[2 * layer + 1])
                    if layer:
                        errors = errors @ weight.mT.copy() * (1 - below * below)
                self.adam(learning_rate)

    def adam(self, learning_rate):
        gradient = self.gradient
        gradient *= min(1.0, LARGEST_GRADIENT / (float(gradient @ gradient) ** 0.5 + 1e-6))
        gradient += F(1e-12)  # Keeps out denormal numbers, which are slow.
        self.updates += 1
        self.momentum += 0.1 * (gradient - self.momentum)
        self.power += 0.001 * (gradient * gradient - self.power)
        spread = np.sqrt(self.power / (1 - 0.999**self.updates)) + 1e-5
        self.flat -= learning_rate / (1 - 0.9**self.updates) * self.momentum / spread


def train(agent, envs, driver, rollouts, limit):
    """Train, and yield the number of rollouts done after each. ``limit`` is the time limit."""
    settings, rewarded = agent.settings, Moments()
    count, gamma = settings.n_envs, settings.gamma
    everyone = np.arange(count)
    observations = envs.reset(everyone, driver.ask(everyone))
    ages, totals, discounted = np.zeros(count, int), np.zeros(count), np.zeros(count)
    for rollout in range(rollouts):
        steps = []
        for step in range(settings.n_steps):
            if settings.normalize and (rollout < 2 or step % 4 == 0):
                agent.seen.add(observations)
            inputs = agent.normalized(observations)
            actions = agent.act(inputs)
            observations, rewards, terminated, success = envs.step(everyone, actions)
            ages += 1
            totals += rewards
            discounted = gamma * discounted + rewards
            ended, rest = terminated | (ages >= limit), np.zeros(count)
            steps.append((inputs, actions, rewards, discounted.copy(), ended, rest))
            if len(ids := ended.nonzero()[0]):
                if len(cut := ids[~terminated[ids]]):
                    rest[cut] = gamma * agent.value(agent.normalized(observations[cut]))
                won = None if success is None else success[ids]
                driver.tell(ids, returns=totals[ids], lengths=ages[ids], success=won)
                observations[ids] = envs.reset(ids, driver.ask(ids))
                ages[ids] = totals[ids] = discounted[ids] = 0
        inputs, actions, rewards, sums, ended, rest = map(np.concatenate, zip(*steps, strict=True))
        rewarded.add(sums)
        rewards = ((rewards / rewarded.std).clip(-10, 10) + rest).reshape(-1, count)
        values = agent.value(np.vstack([inputs, agent.normalized(observations)])).reshape(-1, count)
        carried = gamma * ~ended.reshape(-1, count)
        advantages = (rewards + carried * values[1:] - values[:-1]).astype(F)
        for step in range(settings.n_steps - 2, -1, -1):
            advantages[step] += settings.gae_lambda * carried[step] * advantages[step + 1]
        rate = settings.learning_rate * (1 - settings.anneal * rollout / rollouts)
        agent.learn(inputs, actions, advantages.ravel(), (advantages + values[:-1]).ravel(), rate)
        yield rollout + 1


def evaluate(agent, envs, tasks, limit, discount=1.0):
    """The return of one episode of sampled actions on each task, which is a column by name."""
    ids = np.arange(len(next(iter(tasks.values()))))
    observations, returns = envs.reset(ids, tasks), np.zeros(len(ids))
    for step in range(limit):
        actions = agent.act(agent.normalized(observations))
        observations, rewards, terminated, _ = envs.step(ids, actions)
        returns[ids] += discount**step * rewards
        ids, observations = ids[~terminated], observations[~terminated]
        if not len(ids):
            break
    return returns
