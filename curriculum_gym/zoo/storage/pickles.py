"""Read SB3's pickles as data: they import nothing, and call nothing but the user's own classes.

A pickle is parsed into inert records. Arrays, tensors and containers are then built from those. An
object's attributes are given to its twin in an agent that was built from the run's settings, and
that agent also supplies every class and function.
"""

import functools
import io
import pickle
import sys
import warnings
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import IO, Any

import gymnasium as gym
import numpy as np
import torch as th
from stable_baselines3.common.vec_env import VecEnv

from curriculum_gym.errors import CurriculumError, located
from curriculum_gym.naming import top_module

_CONTAINERS = {
    f"{kind.__module__}.{kind.__name__}": kind
    for kind in (dict, list, set, int, float, deque, OrderedDict, defaultdict)
}
# What a curriculum adds to a stock replay buffer, so that a new agent has no twin of it.
_OUR_MODULES = ("curriculum_gym.callbacks.replay", "curriculum_gym.callbacks.reward_table")
# Their spaces, devices, enums and the like follow from the settings.
_LIBRARIES = ("gymnasium", "numpy", "sb3_contrib", "stable_baselines3", "torch")
_NO_TWIN: Any = object()


class _Record:
    """A call that a pickle asks for. Each name in the pickle gets a subclass."""

    module = name = ""
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __new__(cls, *arguments: Any) -> "_Record":
        record = super().__new__(cls)
        record.arguments = arguments
        return record

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __call__(self, *arguments: Any) -> "_Record":
        return _Record(*arguments)


def _stand_in(module: str, name: str) -> type:
    return type("Record", (_Record,), {"module": module, "name": name})


class _Parser(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name == "_make_skeleton_class":  # cloudpickle's, for a class from a script
            return lambda _, name, bases, namespace, *rest: _stand_in(namespace["__module__"], name)
        return _CONTAINERS.get(f"{module}.{name}") or _stand_in(module, name)


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Blame ``file`` for whatever is raised inside."""
    with located(file):
        try:
            yield
        except CurriculumError:
            raise
        except Exception as error:  # A damaged pickle or zip can raise nearly anything.
            raise CurriculumError(
                f"It is damaged, or holds more than data ({error!r:.200}). Copy it again, or go "
                "on from the weights alone, with --from and another --out."
            ) from None


def read_bounds(stream: IO[bytes]) -> tuple[Any, Any] | None:
    """The ``low`` and ``high`` of a pickled space, if it is a ``Box``."""
    space = _Parser(stream).load()
    if space.name != "Box":
        return None
    return Restorer((), th.device("cpu"))._restore((space.state["low"], space.state["high"]))


class Restorer:
    """Builds what pickles describe.

    Args:
        own: The user's top-level modules, which the run's settings have imported. An object of
            theirs needs no twin.
        device: Where tensors go.
    """

    def __init__(self, own: Collection[str], device: th.device) -> None:
        self._own = set(own) - {"curriculum_gym", *_LIBRARIES} - sys.stdlib_module_names
        self._device = device
        self._built: dict[int, tuple[Any, Any]] = {}

    def read(self, stream: IO[bytes], owner: Any, name: str) -> Any:
        """The pickled value of an attribute. ``owner``'s is its twin, and may be changed."""
        with located(name):
            return self._restore(_Parser(stream).load(), vars(owner).get(name, _NO_TWIN))

    def _restore(self, saved: Any, twin: Any = _NO_TWIN) -> Any:
        if isinstance(saved, type) and issubclass(saved, _Record):
            return self._find(saved) or _as_it_was_built(saved, twin)
        if not isinstance(saved, _Record | dict | list | tuple | deque):
            return saved
        if id(saved) not in self._built:
            self._built[id(saved)] = saved, self._build(saved, twin)
        return self._built[id(saved)][1]

    def _build(self, saved: Any, twin: Any) -> Any:
        if isinstance(saved, dict):
            twins = twin if isinstance(twin, dict) else {}
            for key in saved:
                saved[key] = self._restore(saved[key], twins.get(key, _NO_TWIN))
            return saved
        if not isinstance(saved, _Record):
            twins = dict(enumerate(twin if isinstance(twin, list | tuple) else ()))
            items = [self._restore(one, twins.get(at, _NO_TWIN)) for at, one in enumerate(saved)]
            return deque(items, saved.maxlen) if isinstance(saved, deque) else type(saved)(items)
        match top_module(saved.module), saved.name, saved.arguments, saved.state:
            case "numpy", "dtype", (code, *_), (_, byte_order, None, None, *_):
                return np.dtype(byte_order + code)
            case "numpy", "scalar", (dtype, data), _:
                return self._array(data, dtype)[0]
            case "numpy", "_reconstruct", _, (_, shape, dtype, is_fortran, data):
                return self._array(data, dtype).reshape(shape, order="F" if is_fortran else "C")
            case "numpy", "_frombuffer", (data, dtype, shape, "K", axes), _:
                return self._array(data, dtype).reshape(shape).transpose(axes)
            case "numpy", "_frombuffer", (data, dtype, shape, order, *_), _:
                return self._array(data, dtype).reshape(shape, order=order)
            case "torch", "_rebuild_tensor_v2", (storage, offset, shape, strides, *_), _:
                with warnings.catch_warnings(action="ignore"):  # about its typed storages
                    values = th.load(io.BytesIO(storage.arguments[0]), "cpu", weights_only=True)
                    flat = th.empty(0, dtype=values.dtype).set_(values)
                return flat.as_strided(shape, strides, offset).to(self._device)
            case "torch", "_rebuild_parameter", (tensor, is_trained, *_), _:
                return th.nn.Parameter(self._restore(tensor), is_trained)
            case "collections", "Counter", arguments, _:
                return Counter(*self._restore(arguments))
            case "functools", "partial", _, (function, arguments, keywords, _) if twin is _NO_TWIN:
                function, arguments, keywords = self._restore((function, arguments, keywords))
                return functools.partial(function, *arguments, **(keywords or {}))
        return self._object(saved, twin)

    def _array(self, data: Any, dtype: Any) -> np.ndarray:
        # NumPy refuses to read objects from bytes, where they would be raw addresses.
        if isinstance(data, list):
            return np.fromiter(self._restore(data), object, len(data))
        array = np.frombuffer(data, self._restore(dtype))
        return array if array.flags.writeable else array.copy()

    def _object(self, saved: _Record, twin: Any) -> Any:
        if isinstance(twin, gym.Env | gym.Space | VecEnv | ModuleType | type):
            return twin  # No file gets to change these.
        kind = self._find(type(saved))
        is_twin = (type(twin).__module__, type(twin).__name__) == (saved.module, saved.name)
        if isinstance(kind, type) and saved.arguments:  # such as a named tuple
            twin, is_twin = kind(*self._restore(saved.arguments)), True
        elif isinstance(kind, type) and not is_twin:
            twin, is_twin = object.__new__(kind), True
        if not is_twin or not (kind or isinstance(saved.state, dict)):
            return _as_it_was_built(saved, twin)
        self._built[id(saved)] = saved, twin  # Its attributes may refer to it.
        if hasattr(twin, "__setstate__") and self._is_own(twin.__setstate__.__module__):
            twin.__setstate__(self._restore(saved.state))
        elif saved.state is not None:
            for name, value in saved.state.items():
                with located(name):
                    vars(twin)[name] = self._restore(value, vars(twin).get(name, _NO_TWIN))
        return twin

    def _is_own(self, module: str) -> bool:
        return top_module(module) in self._own or module in _OUR_MODULES

    def _find(self, saved: type[_Record]) -> Any:
        """A class or function that one of the user's modules defines, or None."""
        found = getattr(sys.modules.get(saved.module), "__dict__", {}).get(saved.name)
        is_defined_there = getattr(found, "__module__", None) == saved.module
        return found if is_defined_there and self._is_own(saved.module) else None


def _as_it_was_built(saved: Any, twin: Any) -> Any:
    if callable(twin) or top_module(type(twin).__module__) in _LIBRARIES:
        return twin
    raise CurriculumError(
        f"Its {saved.module}.{saved.name} could only be restored by running what the file says. "
        "Go on from the weights alone, with --from and another --out."
    )
