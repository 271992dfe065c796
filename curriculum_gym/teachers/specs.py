"""Build teachers from plain data, as presets and RL Zoo's YAML files give them."""

from collections.abc import Mapping, Sequence
from typing import Any

from curriculum_gym.core.curriculum import Curriculum
from curriculum_gym.core.gates import EntropyGate, SuccessGate
from curriculum_gym.core.paces import MEW, Constant, Stages
from curriculum_gym.core.paths import Line, TaskList, Waypoints
from curriculum_gym.core.samplers import Learnability, LearningProgress, Rehearse, Uniform
from curriculum_gym.core.teacher import Teacher
from curriculum_gym.core.team import check_disjoint
from curriculum_gym.core.waypoint_files import read_waypoints
from curriculum_gym.errors import CurriculumError, located, unknown
from curriculum_gym.files import with_numbers
from curriculum_gym.naming import check_arguments, import_name, is_dotted, split_type
from curriculum_gym.teachers.alp_gmm import ALPGMM
from curriculum_gym.teachers.currot import CURROT
from curriculum_gym.teachers.level_replay import LevelReplay
from curriculum_gym.teachers.pathfinder import Pathfinder
from curriculum_gym.teachers.randomize import Randomize

Curricula = Teacher | Mapping[str, Any] | str | Sequence[Teacher | Mapping[str, Any] | str]

# What plain data can name without a module.
SHIPPED: tuple[type[Teacher], ...] = (Pathfinder, CURROT, LevelReplay, ALPGMM, Randomize)
_PARTS: dict[str, tuple[type, ...]] = {
    "path": (Line, Waypoints, TaskList),
    "pace": (Constant, Stages, MEW),
    "gates": (SuccessGate, EntropyGate),
    "sampler": (Rehearse, Uniform, Learnability, LearningProgress),
}


def as_curricula(given: Curricula) -> list[Teacher]:
    """Turn a teacher, its description as plain data, or a list of either into a list.

    >>> spec = {"path": {"type": "Line", "g": [2, 10]}, "pace": {"type": "Stages", "count": 8}}
    >>> as_curricula(spec)[0].targets
    [{'g': 10.0}]
    """
    if isinstance(given, Teacher):
        return [given]
    if isinstance(given, Mapping):
        is_path = str(given.get("type", "curriculum")).lower() == "curriculum"
        return [*_build_curricula(given)] if is_path else [_build_teacher(given)]
    if isinstance(given, str):
        return [_build_teacher(given)]
    if not isinstance(given, list | tuple):
        raise CurriculumError(
            "Expected a curriculum or another teacher, like Pathfinder({'g': 10}) or "
            f"Curriculum(Line(g=(2, 10)), Constant()), not {given!r}."
        )
    curricula = [curriculum for item in given for curriculum in as_curricula(item)]
    check_disjoint([curriculum.names for curriculum in curricula])
    return curricula


def _build_curricula(spec: Mapping[str, Any]) -> list[Curriculum]:
    keys = [*_PARTS, "independent", "type"]
    if "target" in spec:
        raise CurriculumError("A target with no path needs a teacher. Add 'type: Pathfinder'.")
    for key in spec:
        if key not in keys:
            raise unknown("key", key, keys)
    if spec.get("path") is None:
        raise CurriculumError("A curriculum needs a path, like 'path: {type: Line, g: [2, 10]}'.")
    if not isinstance(spec.get("independent", False), bool):
        raise CurriculumError(f"independent must be true or false, not {spec['independent']!r}.")
    gates = spec.get("gates") or []
    parts: dict[str, Any] = {
        role: _build_part(role, spec.get(role)) for role in ("path", "pace", "sampler")
    }
    parts["gates"] = [
        _build_part("gates", gate) for gate in (gates if isinstance(gates, list) else [gates])
    ]
    return Curriculum.independent(**parts) if spec.get("independent") else [Curriculum(**parts)]


def _build_part(role: str, spec: Any) -> Any:
    if spec is None:
        return None
    with located(role):
        name, arguments = split_type(spec)
        factory = _find(name, _PARTS[role])
        if factory in (Waypoints, TaskList) and "file" in arguments:
            arguments["points"] = read_waypoints(str(arguments.pop("file")))
        check_arguments(factory, arguments)
        return factory(**with_numbers(arguments))


def _build_teacher(spec: Any) -> Teacher:
    name, arguments = split_type(spec)
    factory = _find(name, (Curriculum, *SHIPPED))
    if not (isinstance(factory, type) and issubclass(factory, Teacher)):
        raise CurriculumError(f"{name} is no subclass of Teacher. Name one that is.")
    check_arguments(factory, arguments)
    return factory(**with_numbers(arguments))


def _find(name: str, shipped: Sequence[type]) -> Any:
    """The shipped class of this name in any letter case, or what a dotted name imports."""
    if is_dotted(name):
        return import_name(name)
    for kind in shipped:
        if kind.__name__.lower() == name.lower():
            return kind
    raise unknown("type", name, [kind.__name__ for kind in shipped])
