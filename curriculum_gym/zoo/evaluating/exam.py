"""One evaluation of a saved agent, in the form that ``eval`` calls."""

from pathlib import Path
from typing import Any

from curriculum_gym.zoo.config.preset import Preset
from curriculum_gym.zoo.evaluating.saved_agent import Evaluation, evaluate


def examine(model: Any, teachers: Any, env: Any, settings: Any, *rest: Any) -> Evaluation:
    """`evaluate`, with the task, the set, the seed and the progress callback in order."""
    preset = Preset.model_construct(env=env, eval=settings)
    task, spec, seed, shown = rest
    return evaluate(
        model, teachers, Path(), preset, task=task, spec=spec, seed=seed, on_progress=shown
    )
