"""Summaries of recorded runs over their seeds."""

import numpy as np


def column(rows: list[dict[str, str]], name: str) -> np.ndarray:
    """``[runs]``, or ``[runs, values]`` if each cell holds several."""
    values = np.array([row[name].split() for row in rows], dtype=float)
    return values if name in ("curve", "scales") else values.ravel()


def spread(values: np.ndarray, digits: int = 2) -> str:
    return f"{values.mean():.{digits}f} ± {values.std(ddof=1):.{digits}f}"


def lead(first: list[dict[str, str]], second: list[dict[str, str]], digits: int = 2) -> str:
    """The first runs' lead in final score on the seeds that both have, with a 95% t interval."""
    from scipy import stats

    others = {row["seed"]: float(row["score"]) for row in second}
    leads = np.array([float(r["score"]) - others[r["seed"]] for r in first if r["seed"] in others])
    margin = stats.t.ppf(0.975, len(leads) - 1) * stats.sem(leads)
    mean, low, high = (f"{leads.mean() + k * margin:+.{digits}f}" for k in (0, -1, 1))
    return f"{mean} ({low} to {high})"
