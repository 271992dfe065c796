"""Record an episode as a GIF or an MP4, with or without a screen."""

import contextlib
import functools
import importlib.util
import itertools
import math
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from curriculum_gym.atomic import replacing
from curriculum_gym.errors import CurriculumError
from curriculum_gym.zoo.storage.writing import writing

Frame = NDArray[np.uint8]

MAX_STEPS = 3000
# Browsers slow down a GIF that is much faster, and rendering in software is the main cost.
_MAX_FPS = 34
_DRAW_ONCE = """
import mujoco
context = mujoco.GLContext(8, 8)
context.make_current()
mujoco.MjrContext(mujoco.MjModel.from_xml_string("<mujoco/>"), 100)
"""


def prepare_video(path: str | PathLike[str]) -> None:
    """Refuse a file that cannot be written, and choose how MuJoCo draws on a headless machine.

    Call it before any env is made, as MuJoCo reads ``MUJOCO_GL`` when it is imported.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in (".gif", ".mp4") or Path(path).is_dir():
        raise CurriculumError(f"Cannot record to {path}. Name a file that ends in .gif or .mp4.")
    if suffix == ".mp4" and importlib.util.find_spec("imageio_ffmpeg") is None:
        raise CurriculumError(
            "An MP4 needs an encoder. Run 'pip install imageio-ffmpeg', or record a .gif."
        )
    if not os.environ.get("MUJOCO_GL") and (backend := _working_backend()):
        os.environ["MUJOCO_GL"] = backend


def record(
    model: Any,
    make_env: Callable[[], gym.Env[Any, Any]],
    path: str | PathLike[str],
    *,
    deterministic: bool = True,
    seed: int = 0,
    normalize_observation: Callable[[Any], Any] | None = None,
    max_steps: int = MAX_STEPS,
) -> int:
    """Record one episode in real time, and return the number of frames.

    Args:
        model: Anything with the ``predict`` of an SB3 agent or policy.
        make_env: Makes one env, on the task to show, with ``render_mode="rgb_array"``.
        path: A ``.gif`` or ``.mp4`` file. It is replaced only once the recording is complete.
        deterministic: Whether the agent takes its most likely action.
        seed: For the env's reset.
        normalize_observation: Applied to each observation before the agent sees it.
        max_steps: Where to cut an episode that has not ended.
    """
    prepare_video(path)
    path = Path(path)
    with make_env() as env:
        _check_renders(env)
        fps = env.metadata.get("render_fps") or 30
        stride = math.ceil(fps / _MAX_FPS)
        steps = _play(model, env, deterministic, seed, normalize_observation or (lambda x: x))
        frames = (_render(env) for _ in itertools.islice(steps, 0, max_steps + 1, stride))
        write = _write_gif if path.suffix.lower() == ".gif" else _write_mp4
        with contextlib.ExitStack() as stack:
            with writing(path, "Choose another place."):
                path.parent.mkdir(parents=True, exist_ok=True)
                partial = stack.enter_context(replacing(path))
                partial.touch()
            count = write(frames, partial, fps / stride)
    return count


def _working_backend() -> str | None:
    """The value of ``MUJOCO_GL`` under which this Linux machine can draw."""
    if sys.platform != "linux":
        return None
    has_screen = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return next(filter(_can_draw, ["egl", "osmesa", *(["glfw"] if has_screen else [])]), None)


@functools.cache
def _can_draw(backend: str) -> bool:
    # In a process of its own: a failed attempt can abort, and it binds PyOpenGL to that backend.
    attempt = subprocess.run(
        [sys.executable, "-P", "-c", _DRAW_ONCE],
        env=os.environ | {"MUJOCO_GL": backend},
        capture_output=True,
    )
    return attempt.returncode == 0


def _check_renders(env: gym.Env[Any, Any]) -> None:
    name = env.spec.id if env.spec else type(env.unwrapped).__name__
    if "rgb_array" not in env.metadata.get("render_modes", ()):
        raise CurriculumError(f"{name} draws no images, so it cannot be recorded.")
    if env.render_mode != "rgb_array":
        raise CurriculumError(f"To record {name}, make it with render_mode='rgb_array'.")
    if sys.platform != "linux" or not hasattr(env.unwrapped, "mujoco_renderer"):
        return
    backend = os.environ.get("MUJOCO_GL")
    if not backend or not _can_draw(backend):
        cause = f"with MUJOCO_GL={backend}. Unset it, or install" if backend else "here. Install"
        raise CurriculumError(
            f"MuJoCo cannot draw {cause} EGL (on Debian or Ubuntu: 'apt install libegl1 "
            "libgl1-mesa-dri') or OSMesa ('apt install libosmesa6')."
        )


def _play(
    model: Any,
    env: gym.Env[Any, Any],
    deterministic: bool,
    seed: int,
    normalize: Callable[[Any], Any],
) -> Iterator[None]:
    """Run an episode, pausing after the reset and after each step."""
    # It loads torch, which a refusal by `prepare_video` need not wait for.
    from curriculum_gym.callbacks.acting import takes_masks

    observation, _ = env.reset(seed=seed)
    yield
    state, ended = None, False
    is_masked = takes_masks(model) and env.has_wrapper_attr("action_masks")
    if getattr(model, "use_sde", False):
        getattr(model, "policy", model).reset_noise(1)
    while not ended:
        masks = {"action_masks": env.get_wrapper_attr("action_masks")()} if is_masked else {}
        action, state = model.predict(
            normalize(observation), state=state, deterministic=deterministic, **masks
        )
        if isinstance(env.action_space, gym.spaces.Discrete):
            action = np.asarray(action).item()  # An array cannot index an env's lookup table.
        observation, _, terminated, truncated, _ = env.step(action)
        ended = terminated or truncated
        yield


def _render(env: gym.Env[Any, Any]) -> Frame:
    viewer = getattr(getattr(env.unwrapped, "mujoco_renderer", None), "viewer", None)
    if viewer is not None:
        # Once another MuJoCo env has drawn or closed, this one's frames would come out black.
        viewer.make_context_current()
    try:
        return np.array(env.render(), dtype=np.uint8)
    except gym.error.DependencyNotInstalled as error:
        raise CurriculumError(f"This env cannot draw yet: {error}") from None


def _write_gif(frames: Iterator[Frame], path: Path, fps: float) -> int:
    first, *rest = (
        Image.fromarray(frame).quantize(method=Image.Quantize.FASTOCTREE) for frame in frames
    )
    first.save(path, save_all=True, append_images=rest, duration=round(100 / fps) * 10, loop=0)
    return 1 + len(rest)


def _write_mp4(frames: Iterator[Frame], path: Path, fps: float) -> int:
    import imageio

    count = 0
    with imageio.get_writer(path, fps=fps, macro_block_size=1) as writer:
        for frame in frames:
            # H.264 takes even sizes only.
            padding = [(0, frame.shape[0] % 2), (0, frame.shape[1] % 2), (0, 0)]
            writer.append_data(np.pad(frame, padding, mode="edge"))
            count += 1
    return count
