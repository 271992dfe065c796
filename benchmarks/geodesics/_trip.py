"""The grid world's usual trip: the reward moves from one corner to the other."""

START = {"top_right": 0.0, "bottom_left": 1.0}
END = {"top_right": 1.0, "bottom_left": 0.0}
BOUNDS = dict.fromkeys(START, (-1.0, 1.0))
