"""A run's agent and envs, for benchmarks/curricula/gate.py."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from curriculum_gym.core.team import combined_targets
from curriculum_gym.zoo.building.agent_building import make_evaluation_env
from curriculum_gym.zoo.evaluating.saved_agent import open_agent
from curriculum_gym.zoo.storage.run_folder import RunFolder


@contextmanager
def opened_run(
    folder: RunFolder, file: Path, episodes: int, task: Mapping[str, float]
) -> Iterator[tuple[Any, Any]]:
    """The run's agent, and envs on its first target."""
    with (
        open_agent(folder, file) as agent,
        closing(make_evaluation_env(agent.env_settings, episodes)) as env,
    ):
        if target := combined_targets(agent.teachers)[0] | dict(task):
            env.env_method("pin_task", target)
        yield agent.model, env
