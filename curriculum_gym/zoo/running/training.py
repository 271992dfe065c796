"""Train a checked preset in its folder."""

import json
import shutil
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch as th
from PIL import Image
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from curriculum_gym.callbacks.acting import check_finite_weights
from curriculum_gym.callbacks.recording import env_parameters
from curriculum_gym.callbacks.replay import ReplayWeights
from curriculum_gym.core.task_sets import distinct, target_set
from curriculum_gym.core.teacher import Teacher
from curriculum_gym.core.team import combined_targets
from curriculum_gym.errors import located
from curriculum_gym.zoo.building import agent_building
from curriculum_gym.zoo.config import trust
from curriculum_gym.zoo.reporting.run_plot import map_frames, plot_run
from curriculum_gym.zoo.running.checkpointer import Checkpointer
from curriculum_gym.zoo.running.evaluator import Evaluator
from curriculum_gym.zoo.running.interruption import StopRequest
from curriculum_gym.zoo.running.launch import Launch
from curriculum_gym.zoo.running.refill import Refill
from curriculum_gym.zoo.running.summary import summarize_run
from curriculum_gym.zoo.running.taught import TaughtLog
from curriculum_gym.zoo.storage import run_folder
from curriculum_gym.zoo.storage.checkpoints import Checkpoint, load_model, newest_checkpoint
from curriculum_gym.zoo.storage.logs import TensorBoardFiles
from curriculum_gym.zoo.storage.model_files import load_weights, save_agent
from curriculum_gym.zoo.storage.run_folder import RunFolder
from curriculum_gym.zoo.storage.writing import writing


def run(launch: Launch, listeners: Sequence[Callable[[int, int], None]]) -> dict[str, Any]:
    """Train to the preset's last step. Nothing is written until training is sure to start."""
    preset, folder = launch.preset, launch.folder

    def report(done: int, total: int) -> None:
        for listener in listeners:
            listener(done, total)

    with ExitStack() as stack:
        stack.callback(th.set_num_threads, th.get_num_threads())
        th.set_num_threads(launch.threads)
        checkpoint = newest_checkpoint(folder)
        with located(preset.name):
            env = agent_building.make_training_env(preset)
            stack.callback(env.close)
            callbacks = agent_building.make_callbacks(preset)
            teachers = agent_building.prepared_teachers(callbacks, env)
            targets = target_set(distinct(combined_targets(teachers)), preset.eval.episodes)
            episodes = len(targets.tasks) * targets.episodes
            eval_env = agent_building.make_evaluation_env(preset.env, episodes)
            stack.callback(eval_env.close)
            model = _first_model(launch, checkpoint, env, teachers)
        if checkpoint and isinstance(model, OffPolicyAlgorithm):
            callbacks.insert(0, Refill())
        # The checkpointer adds the log files once the run is sure to start.
        model.set_logger(Logger(str(folder.path), []))
        stack.callback(model.logger.close)
        evaluator, taught = Evaluator(eval_env, preset, folder), TaughtLog(folder, preset.eval)
        stack.callback(evaluator.close)
        stop = stack.enter_context(StopRequest())
        checkpointer = Checkpointer(launch, checkpoint, evaluator, taught, stop, report)
        steps_left = preset.steps - model.num_timesteps
        _learn(model, steps_left, [*callbacks, taught, evaluator, checkpointer], checkpoint is None)
        report(preset.steps, preset.steps)

        save_agent(model, folder.path / run_folder.MODEL)
        summary = summarize_run(preset, evaluator, folder.record().target_count)
        summary["seconds"] = checkpointer.seconds
        _draw(folder, checkpointer.tensorboard, model.num_timesteps)
        folder.write_text(run_folder.SUMMARY, json.dumps(summary, indent=2) + "\n")
        shutil.rmtree(folder.path / run_folder.CHECKPOINTS, ignore_errors=True)
        return summary


def _draw(folder: RunFolder, tensorboard: TensorBoardFiles, steps: int) -> None:
    """Save the run's plot, and send it to TensorBoard with each frame of the map."""
    file = folder.path / run_folder.PLOT
    with writing(folder.path):
        plot_run(folder, file)
    if not file.exists():
        return
    with Image.open(file) as plot:
        tensorboard.add_picture("pictures/training", np.array(plot.convert("RGB")), steps)
    for step, pixels in map_frames(folder).items():
        tensorboard.add_picture("pictures/map", pixels, step)


def _first_model(
    launch: Launch, checkpoint: Checkpoint | None, env: VecEnv, teachers: list[Teacher]
) -> BaseAlgorithm:
    file = checkpoint.path / run_folder.MODEL if checkpoint else launch.first_weights
    if file is None:
        return agent_building.make_model(launch.preset, env)
    model = agent_building.make_model_for(file, launch.preset, env)
    if checkpoint:
        # This shows whether the saved buffer must have the reward's terms.
        ReplayWeights(model, teachers, env_parameters(env))
        return load_model(checkpoint, model, trust.own_packages(launch.preset.to_data()))
    with located("--from"):
        load_weights(model, file, "this preset")
    return model


def _learn(model: BaseAlgorithm, steps: int, callbacks: list[BaseCallback], is_new: bool) -> None:
    try:
        model.learn(steps, callbacks, reset_num_timesteps=is_new)
    except (ValueError, RuntimeError):
        # Torch's complaint about a distribution's parameters is only the symptom.
        check_finite_weights(model)
        raise
    check_finite_weights(model)
