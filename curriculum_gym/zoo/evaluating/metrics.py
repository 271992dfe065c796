"""Figures that sum up evaluation episodes: success, pass@k, and the env's own."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from curriculum_gym.callbacks.episodes import EpisodeRecord, summarize
from curriculum_gym.core.metrics import pass_at_k
from curriculum_gym.errors import CurriculumError

_HOOK = "summarize_episodes"


def all_metrics(env: VecEnv, episodes: Sequence[EpisodeRecord]) -> dict[str, float]:
    """Returns, success, pass@k and the env's own metrics. The env's cannot replace ours."""
    ours = summarize(episodes) | episode_metrics(episodes)
    return ours | env_metrics(env, episodes) | ours


def episode_metrics(episodes: Sequence[EpisodeRecord]) -> dict[str, float]:
    """``success`` and, where episodes share a seed, ``pass_at_K``; nothing if none was judged.

    K is 2, 4, 8 and so on, and the number of tries.
    """
    if all(episode.success is None for episode in episodes):
        return {}
    metrics = {"success": float(np.mean([bool(episode.success) for episode in episodes]))}
    by_seed = defaultdict(list)
    for episode in episodes:
        by_seed[episode.seed].append(bool(episode.success))
    tries = min(map(len, by_seed.values()), default=1)
    for k in sorted({tries, *(2**power for power in range(tries.bit_length()))} - {1}):
        chances = [pass_at_k(len(group), sum(group), k) for group in by_seed.values()]
        metrics[f"pass_at_{k}"] = float(np.mean(chances))
    return metrics


def env_metrics(env: VecEnv, episodes: Sequence[EpisodeRecord]) -> dict[str, float]:
    """What the env's own ``summarize_episodes(infos)`` makes of each episode's last ``info``."""
    if not env.has_attr(_HOOK):
        return {}
    figures = env.env_method(_HOOK, [episode.info for episode in episodes], indices=[0])[0]
    try:
        return {str(name): float(value) for name, value in figures.items()}
    except (AttributeError, TypeError, ValueError):
        raise CurriculumError(
            f"The env's {_HOOK} returned {figures!r:.60}. Return a dict of numbers."
        ) from None
