"""What is public. Everything else is internal, and may move or change."""

import importlib

# Each public module, and its public names. An empty list stands for the module's `__all__`.
PUBLIC: dict[str, list[str]] = {
    "curriculum_gym": [],
    "curriculum_gym.callbacks": [],
    "curriculum_gym.geometry": [],
    "curriculum_gym.agents": [],
    "curriculum_gym.agents.ppo": [],
    "curriculum_gym.envs.emotional_user": [],
    "curriculum_gym.envs.emotional_user.supporters": [
        "ask_then_respond",
        "fixed_move",
        "oracle",
        "random_moves",
    ],
    "curriculum_gym.envs.grid_world": ["GridWorld"],
    "curriculum_gym.envs.point_mass_batch": ["PointMassGateBatch"],
    "curriculum_gym.language": [],
    "curriculum_gym.language.chat": [],
    "curriculum_gym.language.chat.tiny": ["pretrain"],
    "curriculum_gym.language.ladder": [],
    "curriculum_gym.language.skills": [],
    "curriculum_gym.studies.geodesics": [],
    "curriculum_gym.studies.task_order": [],
    "curriculum_gym.zoo": [],
    "curriculum_gym.zoo.building.batched": ["make_batched"],
}


def public_names(module: str) -> list[str]:
    """The public names of one of the modules in `PUBLIC`. This imports it."""
    return PUBLIC[module] or list(importlib.import_module(module).__all__)
