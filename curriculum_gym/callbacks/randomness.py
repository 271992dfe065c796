"""Keep a callback's use of random numbers from changing training."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch as th
from stable_baselines3.common.base_class import BaseAlgorithm


@contextmanager
def isolated(model: BaseAlgorithm, seed: int) -> Iterator[None]:
    """Seed the generators that SB3 draws from, and put them back afterwards."""
    explorer = model.action_space.np_random.bit_generator  # DQN's random actions
    python_state, numpy_state, explorer_state = (
        random.getstate(),
        np.random.get_state(),
        explorer.state,
    )
    device = model.device
    with th.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        try:
            random.seed(seed)
            np.random.seed(seed % 2**32)
            explorer.state = type(explorer)(seed).state
            th.default_generator.manual_seed(seed)
            if device.type == "cuda":
                with th.cuda.device(device):
                    th.cuda.manual_seed(seed)
            elif device.type != "cpu":
                th.get_device_module(device.type).manual_seed(seed)
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
            explorer.state = explorer_state
