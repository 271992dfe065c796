"""What each physics multiplier scales in a MuJoCo model."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from curriculum_gym.errors import unknown

# Each multiplier, with the kind of object that a name after its dot picks out.
MULTIPLIERS = {
    "gravity": None,
    "mass": "body",
    "contact_friction": "geom",
    "actuator_strength": "actuator",
    "damping": "joint",
}
_PROBED_POSES = 5


def is_mujoco(env: Any) -> bool:
    """Whether a bare env keeps a MuJoCo model as ``model``."""
    return hasattr(getattr(env, "model", None), "body_inertia")


def field(model: Any, name: str) -> Any:
    """One of the model's arrays."""
    return getattr(model.opt if name == "gravity" else model, name)


def object_names(model: Any, kind: str | None) -> list[str]:
    """The names of the model's objects of a kind. An unnamed actuator goes by its joint's name,
    and any other unnamed object by its index."""
    if kind is None:
        return []
    rows = {"body": "body_mass", "joint": "jnt_type"}.get(kind, f"{kind}_group")
    names = [getattr(model, kind)(index).name for index in range(len(getattr(model, rows)))]
    if kind == "actuator":
        joints = [model.joint(one).name if one >= 0 else "" for one in _targets(model, "JOINT")]
        alone = [one if [*names, *joints].count(one) == 1 else "" for one in joints]
        names = [name or joint for name, joint in zip(names, alone, strict=True)]
    return [name or str(index) for index, name in enumerate(names)]


def chosen_objects(model: Any, multiplier: str) -> Any:
    """The mask of the objects that a multiplier such as ``mass.torso`` scales."""
    whole, dot, name = multiplier.partition(".")
    if whole not in MULTIPLIERS or (dot and not MULTIPLIERS[whole]):
        raise unknown("physics parameter", multiplier, MULTIPLIERS)
    names = object_names(model, MULTIPLIERS[whole])
    if dot and name not in names:
        raise unknown(f"{MULTIPLIERS[whole]} in {multiplier}:", name, names)
    return np.array([one == name or not dot for one in names], bool)


def scaled_entries(model: Any, multiplier: str) -> dict[str, Any]:
    """For each field that a multiplier scales, a mask that broadcasts to its entries."""
    chosen, whole = chosen_objects(model, multiplier), multiplier.partition(".")[0]
    entries: dict[str, Any] = {"gravity": True}
    if whole == "mass":
        # Muscles are not scaled, but their force must be spelt out: see `nominal_values`.
        entries = {"body_mass": chosen, "body_inertia": chosen[:, None]}
        entries |= {"actuator_gainprm": False, "actuator_biasprm": False}
    elif whole == "contact_friction":
        paired = chosen[model.pair_geom1] | chosen[model.pair_geom2]
        entries = {"geom_friction": chosen[:, None], "pair_friction": paired[:, None]}
    elif whole == "damping":
        dofs = chosen[model.dof_jntid]
        entries = {"dof_damping": dofs, "dof_dampingpoly": dofs[:, None]}
    elif whole == "actuator_strength":
        # A gear would also scale the length and speed that an actuator senses, and its armature.
        columns = np.arange(model.actuator_gainprm.shape[1])
        forces = chosen[:, None] & np.where(_muscles(model)[:, None], columns == 2, columns < 3)
        entries = {"actuator_gainprm": forces, "actuator_biasprm": forces}
        entries["actuator_forcerange"] = chosen[:, None]
        for name, kind, count in (
            ("jnt", "JOINT", model.njnt),
            ("tendon", "TENDON", model.ntendon),
        ):
            driven = np.isin(np.arange(count), _targets(model, kind)[chosen]) | chosen.all()
            entries[f"{name}_actfrcrange"] = driven[:, None]
    return {name: one for name, one in entries.items() if name == "gravity" or hasattr(model, name)}


def nominal_values(model: Any, fields: Any) -> dict[str, Any]:
    """Copies of these fields, with each muscle's peak force as a number.

    By default it is a scale over ``actuator_acc0``, which would grow with the masses.
    """
    values = {name: field(model, name).copy() for name in fields}
    for name in values.keys() & {"actuator_gainprm", "actuator_biasprm"}:
        for index in np.flatnonzero(_muscles(model) & (values[name][:, 2] < 0)):
            output = model.actuator_outadr[index] if hasattr(model, "actuator_outadr") else index
            values[name][index, 2] = values[name][index, 3] / max(
                model.actuator_acc0[output], 1e-15
            )
    return values


def geom_frictions(model: Any, nominal: Any, factors: Any, whole: float) -> Any:
    """Geoms' frictions ``[G, 3]`` that scale each contact's by its two geoms' ``factors``.

    A contact takes the larger friction of its geoms, so lowering one geom's may take lowering the
    floor's, and raising the others' to make up for that. None if no values will do.
    """
    pairs = _rubbing_pairs(model)
    priority = model.geom_priority[pairs]
    has_say = (priority >= priority[::-1])[..., None]

    def contacts(frictions: Any) -> Any:
        return np.where(has_say, frictions[pairs], 0).max(axis=0)

    wanted = contacts(nominal) * whole * factors[pairs].prod(axis=0)[:, None]
    most = np.full_like(nominal, np.inf)
    np.minimum.at(most, pairs, np.where(has_say, wanted, np.inf))
    frictions = np.minimum(nominal * whole * factors[:, None], most)
    short = pairs[:, ~np.isclose(contacts(frictions), wanted).all(axis=1)]
    frictions[short] = np.where(np.isfinite(most[short]), most[short], frictions[short])
    return frictions if np.allclose(contacts(frictions), wanted) else None


def actuator_outputs(model: Any) -> tuple[Any, Any]:
    """In one arbitrary state, each actuator's total force and how fast the activations change."""
    import mujoco

    data, rng = mujoco.MjData(model), np.random.default_rng(0)
    for values in (data.qvel, data.ctrl, data.act):
        values[:] = rng.uniform(0.2, 0.8, len(values))
    mujoco.mj_forward(model, data)
    starts = getattr(model, "actuator_outadr", np.arange(model.nu))
    return np.add.reduceat(np.abs(data.actuator_force), starts), data.act_dot.copy()


def why_no_effect(model: Any, multiplier: str, nominal: Mapping[str, Any]) -> str | None:
    """Why a multiplier cannot change how ``model`` moves; None if it can."""
    import mujoco

    entries = scaled_entries(model, multiplier)
    if not any(np.any(nominal[name] * mask) for name, mask in entries.items()):
        return "all that it multiplies is zero"
    if "geom_friction" in entries:
        rubs = entries["geom_friction"][_rubbing_pairs(model)].any()
        is_off = model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
        if is_off or not (rubs or entries["pair_friction"][model.pair_dim > 1].any()):
            return "none of those contacts has friction"
    if multiplier != "gravity":
        return None
    data, rng = mujoco.MjData(model), np.random.default_rng(0)
    for _ in range(_PROBED_POSES):
        mujoco.mj_forward(model, data)
        if np.abs(data.qfrc_bias).max(initial=0) > 1e-9:  # At rest, this is gravity's pull.
            return None
        mujoco.mj_integratePos(model, data.qpos, rng.normal(size=model.nv), 0.3)
    return "gravity pulls on none of its joints"


def _rubbing_pairs(model: Any) -> Any:
    """The pairs of geoms ``[2, P]`` whose contacts would have friction."""
    bodies = model.body_weldid[model.geom_bodyid]
    touches = (model.geom_contype[:, None] & model.geom_conaffinity).astype(bool)
    rubs = np.maximum.outer(model.geom_condim, model.geom_condim) > 1
    return np.array(np.nonzero(touches & rubs & (bodies[:, None] != bodies)))


def _muscles(model: Any) -> Any:
    import mujoco

    return model.actuator_gaintype == mujoco.mjtGain.mjGAIN_MUSCLE


def _targets(model: Any, kind: str) -> Any:
    """The index of the joint or tendon that each actuator drives, or -1."""
    import mujoco

    types = [int(one) for name, one in mujoco.mjtTrn.__members__.items() if kind in name]
    return np.where(np.isin(model.actuator_trntype, types), model.actuator_trnid[:, 0], -1)
