"""What a finished run says of itself."""

import math
from typing import Any

from curriculum_gym.callbacks.episodes import shared_values
from curriculum_gym.callbacks.evaluation import teachers_of
from curriculum_gym.callbacks.recording import all_callbacks
from curriculum_gym.core.teacher import Teacher
from curriculum_gym.zoo.config.preset import FORMAT, Preset
from curriculum_gym.zoo.evaluating.metrics import all_metrics
from curriculum_gym.zoo.running.evaluator import Evaluator


def summarize_run(preset: Preset, evaluator: Evaluator, target_count: int) -> dict[str, Any]:
    """The contents of summary.json, but for the time taken. The last model must be saved first."""
    model, records, best = evaluator.model, evaluator.final_records(), evaluator.best or {}
    scores = all_metrics(evaluator.eval_env, records)
    for name in evaluator.sets:
        for key in ("return", "success", "worst_return", "worst_success"):
            if (value := evaluator.history[-1].get(f"{name}/{key}")) is not None:
                # A set named "worst" or "discounted" must not pass for the targets' own score.
                scores.setdefault(f"{name}_{key}", value)
    results = {f"eval_{key}": value for key, value in scores.items()}
    results["best_model_return"] = evaluator.best_return()
    results["best_eval_return"] = best.get("return", math.nan)
    return {
        "format": FORMAT,
        "name": preset.name,
        "seed": preset.seed,
        "steps": model.num_timesteps,
        "target": shared_values([record.task for record in records]),
        **({"target_count": target_count} if target_count > 1 else {}),
        **arrival(teachers_of(all_callbacks(evaluator))),
        # JSON has no NaN.
        **{key: value if math.isfinite(value) else None for key, value in results.items()},
        "best_steps": best.get("steps"),
        **({"update_path": model.update_path} if hasattr(model, "update_path") else {}),
    }


def arrival(teachers: list[Teacher]) -> dict[str, Any]:
    """Whether the teachers have reached their targets and, if not, where they are and why."""
    if not teachers:
        return {}
    obstacles = [obstacle for teacher in teachers if (obstacle := teacher.obstacle())]
    if not obstacles:
        verdict = " ".join(one.verdict() for one in teachers if hasattr(one, "verdict"))
        return {"reached_target": True} | ({"verdict": verdict} if verdict else {})
    place = {name: float(value) for teacher in teachers for name, value in teacher.task.items()}
    return {"reached_target": False, "stopped_at": place, "obstacle": " ".join(obstacles)}
