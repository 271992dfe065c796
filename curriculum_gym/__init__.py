"""Curricula for Gymnasium and Stable-Baselines3, paced by measured friction."""

from curriculum_gym.core.curriculum import Curriculum
from curriculum_gym.core.driver import Driver
from curriculum_gym.core.gates import EntropyGate, Gate, SuccessGate, Verdict
from curriculum_gym.core.paces import MEW, Constant, Pace, Stages
from curriculum_gym.core.parameters import Parameter
from curriculum_gym.core.parts import Episode, Feedback, Setting
from curriculum_gym.core.paths import Line, TaskList, Waypoints
from curriculum_gym.core.samplers import Learnability, LearningProgress, Rehearse, Sampler, Uniform
from curriculum_gym.core.teacher import Mix, Teacher
from curriculum_gym.envs import TaskEnv
from curriculum_gym.errors import CurriculumError, CurriculumWarning
from curriculum_gym.teachers.alp_gmm import ALPGMM
from curriculum_gym.teachers.currot import CURROT
from curriculum_gym.teachers.level_replay import LevelReplay
from curriculum_gym.teachers.pathfinder import Pathfinder
from curriculum_gym.teachers.randomize import Randomize
from curriculum_gym.wrappers import CurriculumVectorWrapper, CurriculumWrapper, Transition

__version__ = "0.2.0"

__all__ = [
    "ALPGMM",
    "CURROT",
    "MEW",
    "Constant",
    "Curriculum",
    "CurriculumError",
    "CurriculumVectorWrapper",
    "CurriculumWarning",
    "CurriculumWrapper",
    "Driver",
    "EntropyGate",
    "Episode",
    "Feedback",
    "Gate",
    "Learnability",
    "LearningProgress",
    "LevelReplay",
    "Line",
    "Mix",
    "Pace",
    "Parameter",
    "Pathfinder",
    "Randomize",
    "Rehearse",
    "Sampler",
    "Setting",
    "Stages",
    "SuccessGate",
    "TaskEnv",
    "TaskList",
    "Teacher",
    "Transition",
    "Uniform",
    "Verdict",
    "Waypoints",
]
