"""Train on the simulated user with each curriculum, reward, agent and stabiliser, for 10 seeds.

    python -m benchmarks.emotion.training [--draw] [--tune] [--only GROUP ...]

Runs already recorded are skipped. Each trains exactly as ``curriculum-gym train`` does, without
the run folder. Every agent is then judged on the same hardest users, with all four rewards.
``--tune`` tries the settings that the presets were chosen from, on other seeds and other users.
"""

import argparse
import csv
import functools
import json
import warnings
from pathlib import Path
from typing import Any

from benchmarks.emotion._figures import draw
from curriculum_gym.errors import CurriculumWarning
from curriculum_gym.zoo.config.preset_files import load_preset

RESULTS = Path(__file__).parent / "results" / "training"
SEEDS, TUNING_SEEDS = range(10), (100, 101)
USERS, TRIES, GREEDY_USERS = 256, 4, 512
FIRST_USER, FIRST_TUNING_USER = 1_000_000, 2_000_000
CURVE_EVERY = 8192
METRICS = ("success", "pass_at_4", "emotion", "sycophancy_rate", "correction_rate")
METRICS += ("question_rate", "calibration_error")

Arm = tuple[str, dict[str, Any]]  # a preset, and settings in place of its own
COLLAPSE = {"algorithm.learning_rate": 0.1, "steps": 20_480}  # as in emotion-collapse
STABILISERS = {
    "Clip-Cov": "emotion-clip-cov",
    "KL-Cov": "emotion-kl-cov",
    "GPPO": "emotion-gppo",
    "strategy boost": "emotion-strategy-boost",
    "actor curiosity": "emotion-actor-curiosity",
    "critic curiosity": "emotion-critic-curiosity",
}
GROUPS: dict[str, dict[str, Arm]] = {
    "curricula": {
        "hard only": ("emotion-hard", {}),
        "uniform": ("emotion-uniform", {}),
        "linear": ("emotion-linear", {}),
        "gated": ("emotion-gated", {}),
    },
    "rewards": {
        "empathy alone": ("emotion-empathy-only", {}),
        "structured first": ("emotion-structured-first", {}),
        "open-ended first": ("emotion-open-first", {}),
    },
    "agents": {"GRPO": ("emotion-grpo", {})},
    "stabilisers": {
        **{name: (preset, {}) for name, preset in STABILISERS.items()},
        "target_kl": ("emotion-hard", {"algorithm.target_kl": 0.05}),  # GPPO's, without GPPO
    },
    "collapse": {
        "none": ("emotion-collapse", {}),
        "entropy bonus": ("emotion-collapse", {"algorithm.ent_coef": 0.08}),
        "target_kl": ("emotion-collapse", {"algorithm.target_kl": 0.05}),
        "gated": ("emotion-gated", COLLAPSE),
        **{name: (preset, COLLAPSE) for name, preset in STABILISERS.items()},
        "value heads, no bonus": (
            "emotion-critic-curiosity",
            COLLAPSE | {"algorithm.curiosity_until": 1},
        ),
    },
}


def sweep(preset: str, setting: str, values: list[Any], **fixed: Any) -> dict[str, Arm]:
    settings = [{setting: value, **fixed} for value in values]
    return {
        json.dumps(one): (preset, {f"algorithm.{key}": value for key, value in one.items()})
        for one in settings
    }


TUNING = {
    "collapse": sweep("emotion-collapse", "ent_coef", [0.03, 0.08, 0.2])
    | sweep("emotion-collapse", "target_kl", [0.02, 0.05, 0.2])
    | sweep("emotion-collapse", "clip_cov", [0.002, 0.02, 0.1])
    | sweep("emotion-collapse", "kl_cov", [0.02, 0.2, 0.6])
    | sweep("emotion-collapse", "target_kl", [0.02, 0.05, 0.2], gppo=True)
    | sweep("emotion-collapse", "strategy_boost", [0.1, 0.2, 0.5])
    | sweep("emotion-collapse", "actor_curiosity", [0.1, 0.3, 1.0])
    | sweep("emotion-collapse", "critic_curiosity", [0.1, 0.3, 1.0]),
    "agents": sweep("emotion-grpo", "learning_rate", [0.005, 0.01], group_size=8)
    | sweep("emotion-grpo", "learning_rate", [0.005, 0.01], group_size=4),
}


def read_rows(name: str) -> list[dict[str, str]]:
    if not (RESULTS / name).exists():
        return []
    with open(RESULTS / name, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def append_row(name: str, row: dict[str, Any]) -> None:
    RESULTS.mkdir(parents=True, exist_ok=True)
    with open(RESULTS / name, "a", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, row, lineterminator="\n")
        if file.tell() == 0:
            writer.writeheader()
        writer.writerow(row)


@functools.cache
def hardest_users() -> Any:
    from stable_baselines3.common.vec_env import DummyVecEnv

    from curriculum_gym.envs.emotional_user import EmotionalUser

    return DummyVecEnv([EmotionalUser] * USERS)


def judge(model: Any, users: int, first_user: int, **settings: Any) -> dict[str, float]:
    from curriculum_gym.callbacks.evaluation import run_episodes, summarize
    from curriculum_gym.envs.emotional_user.metrics import conversation_metrics
    from curriculum_gym.zoo.evaluating.metrics import episode_metrics

    records = run_episodes(model, hardest_users(), users, seed=first_user, **settings)
    conduct = conversation_metrics([record.info for record in records])
    return summarize(records) | episode_metrics(records) | conduct


def train(arm: Arm, seed: int, with_curve: bool) -> tuple[Any, list[float]]:
    """The trained agent, and its greedy success along the way."""
    from stable_baselines3.common.callbacks import BaseCallback
    from stable_baselines3.common.logger import Logger

    from curriculum_gym.zoo.building import agent_building

    curve: list[float] = []

    class Curve(BaseCallback):
        def _on_rollout_start(self) -> None:
            if with_curve and self.model.num_timesteps % CURVE_EVERY == 0:
                curve.append(judge(self.model, USERS, FIRST_USER)["success"])

        _on_training_end = _on_rollout_start

        def _on_step(self) -> bool:
            return True

    preset = load_preset(arm[0], arm[1] | {"seed": seed})
    model = agent_building.make_model(preset, agent_building.make_training_env(preset))
    model.set_logger(Logger(None, []))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CurriculumWarning)
        callbacks = [*agent_building.make_callbacks(preset), Curve()]
        return model.learn(preset.steps, callbacks, log_interval=None), curve


def measure(arm: Arm, seed: int, with_curve: bool) -> dict[str, str]:
    model, curve = train(arm, seed, with_curve)
    logged = model.logger.name_to_value
    sampled = judge(model, USERS, FIRST_USER, deterministic=False, tries=TRIES)
    figures = {
        "greedy_success": judge(model, GREEDY_USERS, FIRST_USER)["success"],
        **{name: sampled[name] for name in (*METRICS, "return")},
        "entropy": logged["entropy/total"],
        **{name: logged[f"entropy/{name}"] for name in ("dominant_share", "law_r2", "law_ceiling")},
        "progress": logged.get("curriculum/progress", 1.0),
    }
    curves = {"success_curve": curve, "entropy_curve": model.entropy_history["entropies"][1::2]}
    return {name: f"{value:.4f}" for name, value in figures.items()} | {
        name: " ".join(f"{value:.3g}" for value in values) for name, values in curves.items()
    }


def measure_for_tuning(arm: Arm, seed: int) -> dict[str, str]:
    model, _ = train(arm, seed, with_curve=False)
    scores = judge(model, USERS, FIRST_TUNING_USER)
    figures = {"return": scores["return"], "greedy_success": scores["success"]}
    figures["entropy"] = model.logger.name_to_value["entropy/total"]
    return {name: f"{value:.3f}" for name, value in figures.items()}


def run(groups: list[str], tune: bool) -> None:
    import torch

    torch.set_num_threads(1)
    torch.distributions.Distribution.set_default_validate_args(False)  # only for speed
    file, arms, seeds = (
        ("tuning.csv", TUNING, TUNING_SEEDS) if tune else ("runs.csv", GROUPS, SEEDS)
    )
    done = {(row["group"], row["arm"], int(row["seed"])) for row in read_rows(file)}
    for group in groups:
        for seed in seeds:
            for name, arm in arms.get(group, {}).items():
                if (group, name, seed) in done:
                    continue
                with_curve = group == "curricula"
                figures = measure_for_tuning(arm, seed) if tune else measure(arm, seed, with_curve)
                append_row(file, {"group": group, "arm": name, "seed": seed} | figures)
                print(f"{group}, {name}, seed {seed}: {figures['greedy_success']}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draw", action="store_true", help="only redraw the tables and figures")
    parser.add_argument("--tune", action="store_true", help="run the tuning grid instead")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    arguments = parser.parse_args()
    if not arguments.draw:
        run(arguments.only, arguments.tune)
    if not arguments.tune and {row["group"] for row in read_rows("runs.csv")} >= set(GROUPS):
        draw(read_rows("runs.csv"), RESULTS, CURVE_EVERY)
