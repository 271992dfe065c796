"""Train gate-pathfinder once, and animate its map as docs/figures/pathfinder.gif."""

import sys
import tempfile
from pathlib import Path

from curriculum_gym.zoo import RunFolder, train
from curriculum_gym.zoo.reporting.figures.animation import animations
from curriculum_gym.zoo.reporting.history import read_history
from curriculum_gym.zoo.reporting.score_maps import training_map

GIF = Path(__file__).parent / "figures/pathfinder.gif"
# The third parameter, drag, stays at the target's value.
GRID = {"gate_position": "-4:4:21", "gate_width": "0.5:8:16"}
# About half of the preset's steps, since little moves after that, in 21 frames.
CHANGES = {
    "steps": 204_800,
    "eval.every": 10_240,
    "eval.sets": {"map": {"grid": GRID, "episodes": 2}},
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        # Name a folder to keep the run, and to redraw it without training again.
        folder = RunFolder(sys.argv[1] if sys.argv[1:] else scratch)
        if not folder.is_finished:
            train("gate-pathfinder", out=folder.path, overrides=CHANGES)
        history = read_history(folder)
        (animation,) = animations([("", training_map(history, "return"), history)], dpi=100)
        GIF.write_bytes(animation.as_gif())
        print(f"{GIF}: {GIF.stat().st_size / 1000:.0f} kB")
