"""Multipliers on a MuJoCo model's physics."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from curriculum_gym.core.parameters import Task, declare
from curriculum_gym.errors import CurriculumError, CurriculumWarning
from curriculum_gym.wrappers import mujoco_model
from curriculum_gym.wrappers.adapters import Adapter, Reset, Stack, check_mapping
from curriculum_gym.wrappers.mujoco_model import field
from curriculum_gym.wrappers.sharing import claim

_USUAL = ("gravity", "mass", "contact_friction", "actuator_strength")
_BOUNDS = (0.1, 10.0)


class Physics(Adapter):
    """Scales the model's nominal values, so that nothing compounds from reset to reset.

    If the env's ``reset`` edits or replaces the model, what it leaves are the nominal values.
    """

    def __init__(self, stack: Stack, specs: bool | Sequence[str] | Mapping[str, Any]) -> None:
        self._env = stack[-1]
        if not mujoco_model.is_mujoco(self._env):
            raise CurriculumError(
                f"physics= needs a MuJoCo env, and {type(self._env).__name__} is not one. "
                "Use attributes=, kwargs= or apply=."
            )
        specs = _USUAL if specs is True else specs
        listed = dict.fromkeys(specs, _BOUNDS) if isinstance(specs, list | tuple) else specs
        bounds = check_mapping("physics", listed)
        self.parameters = tuple(declare(name, spec, 1.0) for name, spec in bounds.items())
        for one in self.parameters:
            if one.choices or one.low < 0 or (one.low == 0 and one.name.startswith("mass")):
                raise CurriculumError(
                    f"{one.name} multiplies the model's own value, so it needs bounds above 0, "
                    "like (0.5, 2)."
                )
        claim(self._env, ("model",), is_in_place=True)
        self._factors = self._ones = dict.fromkeys(bounds, 1.0)
        self._reset_edits = False
        self._read_model()
        self._idle = {
            name: mujoco_model.why_no_effect(self._model, name, self._nominal) for name in bounds
        }
        for one in self.parameters:
            if one.name.startswith("actuator_strength") and self._model.nu:
                self._check_strength(one.name)
            if one.name.startswith("contact_friction."):
                for bound in (one.low, one.high, 1.0):
                    self._scale(self._ones | {one.name: bound})

    def apply(self, task: Task) -> None:
        self._factors = self._own(task)
        self._scale(self._factors)
        for name, factor in self._factors.items():
            if factor != 1 and (reason := self._idle.pop(name, None)):
                warnings.warn(
                    f"{name} has no effect on {type(self._env).__name__}, since {reason}. Move "
                    "another parameter.",
                    CurriculumWarning,
                    stacklevel=2,
                )

    def before_reset(self, reset: Reset) -> None:
        if self._reset_edits or self._env.model is not self._model:
            self._scale(self._ones if self._reset_edits else self._factors)
        self._before = {name: field(self._model, name).copy() for name in self._nominal}

    def after_reset(self, reset: Reset) -> bool:
        model, before = self._env.model, self._before
        if model is self._model:
            edited = {name: field(model, name) != values for name, values in before.items()}
            if not self._reset_edits and not any(one.any() for one in edited.values()):
                return False
            for name, values in mujoco_model.nominal_values(model, before).items():
                np.copyto(self._nominal[name], values, where=edited[name])
            if not self._reset_edits:  # It may have worked from scaled values.
                self._reset_edits = True
                return True
        self._scale(self._factors)
        return False

    def _read_model(self) -> None:
        self._model = model = self._env.model
        self._entries = {name: mujoco_model.scaled_entries(model, name) for name in self._ones}
        fields = {name for entries in self._entries.values() for name in entries}
        self._nominal = mujoco_model.nominal_values(model, fields)

    def _scale(self, factors: Task) -> None:
        import mujoco

        if self._env.model is not self._model:
            self._read_model()
        model, values = self._model, dict(self._nominal)
        for name, factor in factors.items():
            for key, mask in self._entries[name].items():
                values[key] = values[key] * np.where(mask, factor, 1.0)
        if any(name.startswith("contact_friction.") for name in factors):
            values["geom_friction"] = self._frictions(factors)
        moves_mass = "body_mass" in values and (values["body_mass"] != model.body_mass).any()
        for key, scaled in values.items():
            field(model, key)[...] = scaled
        if moves_mass:
            # This recomputes what follows from masses. It would also reset a live MjData's pose,
            # and the offsets of welds, which an env may have set for itself.
            welds = model.eq_data.copy()
            mujoco.mj_setConst(model, mujoco.MjData(model))
            model.eq_data[...] = welds

    def _frictions(self, factors: Task) -> Any:
        nominal = self._nominal["geom_friction"]
        named = {name: one for name, one in factors.items() if name.startswith("contact_friction.")}
        masks = np.hstack([self._entries[name]["geom_friction"] for name in named])
        each = np.where(masks, list(named.values()), 1.0).prod(axis=1)
        whole = factors.get("contact_friction", 1.0)
        frictions = mujoco_model.geom_frictions(self._model, nominal, each, whole)
        if frictions is None:
            moved = ", ".join(f"{name} = {one:g}" for name, one in named.items() if one != 1)
            raise CurriculumError(
                f"{moved} cannot be put in force: a contact takes the larger friction of its two "
                "geoms, and the others also touch each other. Give that geom a higher priority in "
                "the model, narrow the bounds, or move contact_friction as a whole."
            )
        return frictions

    def _check_strength(self, name: str) -> None:
        """Some kinds of actuator keep other things in their gains, so see the force double."""
        forces, rates = mujoco_model.actuator_outputs(self._model)
        self._scale(self._ones | {name: 2.0})
        doubled, new_rates = mujoco_model.actuator_outputs(self._model)
        self._scale(self._ones)
        chosen = mujoco_model.chosen_objects(self._model, name)
        is_wrong = chosen & ~np.isclose(doubled, 2 * forces)
        if is_wrong.any() or not np.allclose(rates, new_rates):
            names = np.array(mujoco_model.object_names(self._model, "actuator"))
            raise CurriculumError(
                f"{name} cannot scale the force of the actuator "
                f"{', '.join(names[is_wrong if is_wrong.any() else chosen])}, as its gains are "
                "not plain multipliers. Set its fields in apply=fn(env, task), and name the "
                "others as actuator_strength.NAME."
            )
