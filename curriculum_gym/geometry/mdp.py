"""A finite MDP whose reward is linear in named weights."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from curriculum_gym.errors import CurriculumError
from curriculum_gym.geometry.chains import ChainPattern
from curriculum_gym.geometry.space import task_vector


class FiniteMDP:
    """S states and A actions, with the reward ``base_reward[s, a] + features[s, a] @ weights``.

    Args:
        transitions: The chance of each next state: an array ``[S, A, S]``, or a dense or SciPy
            sparse matrix ``[S·A, S]`` whose row ``s·A + a`` is for action a in state s.
        features: The forces ∂r/∂λ, ``[S, A, K]``.
        names: The K weights' names, which tasks use as keys.
        base_reward: The part of the reward that has no weight, ``[S, A]``. Zero by default.

    >>> stay_or_swap = [[[1, 0], [0, 1]], [[0, 1], [1, 0]]]
    >>> in_second_state = [[[0], [0]], [[1], [1]]]
    >>> FiniteMDP(stay_or_swap, in_second_state, ["prize"]).weights({"prize": 2})
    array([2.])
    """

    def __init__(
        self,
        transitions: Any,
        features: ArrayLike,
        names: Sequence[str],
        base_reward: ArrayLike | None = None,
    ) -> None:
        self.names = tuple(names)
        self.features = _finite_array("features", features)
        if self.features.shape[2:] != (len(set(self.names)),) or not self.features.size:
            raise CurriculumError(
                f"features has shape {self.features.shape} for the names {self.names}. Give "
                "[states, actions, weights], and a different name for each weight."
            )
        self.states, self.actions = shape = self.features.shape[:2]
        self.base_reward = _finite_array(
            "base_reward", np.zeros(shape) if base_reward is None else base_reward
        )
        if self.base_reward.shape != shape:
            raise CurriculumError(f"base_reward has shape {self.base_reward.shape}. Give {shape}.")
        self.transitions = _check_transitions(transitions, self.states, self.actions)

    @functools.cached_property
    def chains(self) -> ChainPattern:
        """What the Markov chains of all soft policies share. An error if they do not mix."""
        return ChainPattern(self.transitions)

    def weights(self, task: Mapping[str, float]) -> np.ndarray:
        """A task's values in the order of ``names``."""
        return task_vector(task, self.names)

    def rewards(self, weights: np.ndarray) -> np.ndarray:
        """The reward of each state and action, ``[S, A]``."""
        return self.base_reward + np.inner(self.features, weights)

    def expect_next(self, values: np.ndarray) -> np.ndarray:
        """The mean of ``values`` ``[S, ...]`` over the next state, ``[S, A, ...]``."""
        return (self.transitions @ values).reshape(self.states, self.actions, *values.shape[1:])


def _finite_array(name: str, values: Any) -> np.ndarray:
    try:
        array = np.array(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise CurriculumError(f"{name} must be a rectangular array of numbers.") from None
    if not np.isfinite(array).all():
        raise CurriculumError(f"{name} holds NaN or infinity. Give finite numbers.")
    array.flags.writeable = False
    return array


def _check_transitions(transitions: Any, states: int, actions: int) -> sparse.csr_array:
    if not sparse.issparse(transitions):
        transitions = _finite_array("transitions", transitions)
    if transitions.shape not in ((states, actions, states), (states * actions, states)):
        raise CurriculumError(
            f"transitions has shape {transitions.shape}, but features has {states} states and "
            f"{actions} actions. Give {(states, actions, states)} or {(states * actions, states)}."
        )
    matrix = sparse.csr_array(transitions.reshape(-1, states), dtype=np.float64, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    totals = matrix.sum(axis=1)
    wrong = ~(np.abs(totals - 1) < 1e-6) | (matrix.minimum(0).sum(axis=1) < 0)
    if wrong.any():
        state, action = divmod(int(wrong.argmax()), actions)
        raise CurriculumError(
            f"The transitions of state {state}, action {action} are not probabilities (their sum "
            f"is {totals[wrong][0]:g}). Make them at least 0, with a sum of 1."
        )
    matrix.data /= np.repeat(totals, np.diff(matrix.indptr))
    return matrix
