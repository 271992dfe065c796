"""Read what a user's loop passes as lists, NumPy arrays or torch tensors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from curriculum_gym.errors import CurriculumError


def as_array(name: str, values: Any) -> NDArray[Any]:
    """``values`` as a NumPy array of numbers, with at least one axis."""
    if hasattr(values, "detach"):
        values = values.tolist()  # A tensor: on any device, of any type, with a gradient or not.
    try:
        array = np.atleast_1d(values)
    except (ValueError, TypeError, RuntimeError):
        array = np.array([None])
    if array.dtype.kind not in "biuf":
        raise CurriculumError(f"{name} must be an array of numbers, not {values!r:.80}.")
    return array


def env_indices(env_ids: Any, n_envs: int) -> NDArray[np.intp]:
    """The envs that ids, a slice or a mask of ``n_envs`` booleans name. None names all.

    >>> env_indices([False, True, True], 3), env_indices(slice(None), 3)
    (array([1, 2]), array([0, 1, 2]))
    """
    if isinstance(env_ids, slice | None):
        return np.arange(n_envs)[env_ids or slice(None)]
    ids = as_array("env_ids", env_ids)
    if ids.dtype == bool and ids.shape == (n_envs,):
        return np.flatnonzero(ids)
    if ids.ndim != 1 or (ids.size and ids.dtype.kind not in "iu"):
        raise CurriculumError(
            f"env_ids must be a flat list of whole numbers, or a mask of {n_envs:,} booleans, not "
            f"{ids.dtype} of shape {ids.shape}. Pass done, or done.nonzero().flatten()."
        )
    for stray in ids[(ids < 0) | (ids >= n_envs)]:
        raise CurriculumError(
            f"There is no env {stray}: the ids run from 0 to {n_envs - 1}. Check n_envs."
        )
    distinct, counts = np.unique(ids, return_counts=True)
    for twice in distinct[counts > 1]:
        raise CurriculumError(
            f"env_ids names env {twice} twice. Name each once, or for a mask of 0 and 1 pass "
            "mask == 1."
        )
    return ids.astype(np.intp)


def one_for_each(name: str, values: Any, ids: NDArray[np.intp]) -> NDArray[Any]:
    """``values``, if they are one finite number for each of the envs ``ids``."""
    array = as_array(name, values)
    if array.shape != ids.shape:
        raise CurriculumError(
            f"{name} has shape {array.shape}, and env_ids names {len(ids)} envs. Give one number "
            f"for each, as in {name}[env_ids]."
        )
    for place in np.flatnonzero(~np.isfinite(array)):
        raise CurriculumError(
            f"{name} holds {array[place]} for env {ids[place]}, and the curriculum will not move "
            "on it. Check the simulation, or give the episode up by asking for that env again."
        )
    return array
