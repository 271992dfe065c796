"""Describe each row of a dataset by numbers from which its pass rate can be predicted."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from curriculum_gym.errors import CurriculumError, located
from curriculum_gym.language.rewards import prompt_text
from curriculum_gym.language.sources import read_column

Matrix = NDArray[np.float32]
Features = str | Sequence[str] | ArrayLike | Callable[[Mapping[str, Any]], Any]

_WORDS, _CATEGORIES, _MOST_WIDTH = 96, 64, 64
_DIGIT, _NUMBER = re.compile(r"\d"), re.compile(r"\d+")


def describe(data: Any, features: Features | None) -> Matrix:
    """``[rows, d]``: a constant, the prompt's text, and ``features``, each standardised."""
    blocks = [_standardised(text_features(list(map(prompt_text, read_column(data, "prompt")))))]
    given: dict[str, Any]
    if callable(features):
        given = {"features(row)": [features(row) for row in data]}
    elif isinstance(features, str):
        given = {f"The column {features!r}": read_column(data, features)}
    elif isinstance(features, list | tuple) and all(isinstance(one, str) for one in features):
        given = {f"The column {name!r}": read_column(data, name) for name in features}
    else:
        given = {} if features is None else {"features": features}
    for place, cells in given.items():
        with located(place):
            blocks.append(_narrowed(_standardised(_as_numbers(cells, len(data)))))
    # Row by row in memory, since each step reads a few rows of very many.
    return np.ascontiguousarray(np.hstack([np.ones((len(data), 1), np.float32), *blocks]))


def text_features(texts: Sequence[str]) -> Matrix:
    """ln(1 + count) of hashed words and signs, and of four measures of a text's size."""
    from sklearn.feature_extraction.text import HashingVectorizer

    words = HashingVectorizer(
        token_pattern=r"[^\W\d_]+|\S",
        # All digits are one word, or a selector would avoid the digits that a model has to learn.
        preprocessor=lambda text: _DIGIT.sub("0", text.lower()),
        n_features=_WORDS,
        alternate_sign=False,
        norm=None,
        dtype=np.float32,
    )
    digits = ([*map(len, _NUMBER.findall(text))] for text in texts)
    sizes = [
        (len(text), len(numbers), sum(numbers), max(numbers, default=0))
        for text, numbers in zip(texts, digits, strict=True)
    ]
    counts = np.hstack([words.transform(texts).toarray(), np.array(sizes, np.float32)])
    return np.log1p(counts, out=counts)


def _as_numbers(cells: Any, rows: int) -> NDArray[Any]:
    if hasattr(cells, "detach"):
        cells = cells.detach().cpu().float()
    if not hasattr(cells, "__len__") or len(cells) != rows:
        raise CurriculumError(
            f"data has {rows:,} rows, so give as many values or vectors, or else the names of "
            "columns, or a function of a row."
        )
    if any(isinstance(cell, str) for cell in cells):
        # The commonest categories get a column each.
        _, codes, counts = np.unique([*map(str, cells)], return_inverse=True, return_counts=True)
        return np.equal.outer(codes, np.argsort(-counts, kind="stable")[:_CATEGORIES])
    try:
        numbers = np.array(cells, np.float64 if np.ndim(cells) == 1 else np.float32)
    except (TypeError, ValueError):
        numbers = np.array([np.inf])
    if np.isinf(numbers).any():
        raise CurriculumError(
            "Each row needs a finite number, a text, or a vector as long as the other rows'."
        )
    return numbers.reshape(rows, -1)


def _standardised(block: NDArray[Any]) -> Matrix:
    """Each column that varies, with a mean of 0 and a variance of 1. NaN stands for the mean."""
    block = block[:, np.fmax.reduce(block) > np.fmin.reduce(block)]
    block = block.astype(np.result_type(block, np.float32), copy=False)
    block -= np.nanmean(block, axis=0, dtype=np.float64)
    block[np.isnan(block)] = 0
    block /= np.sqrt(np.square(block).mean(axis=0, dtype=np.float64))
    # One rare word would otherwise outweigh all the rest of its row.
    return block.clip(-5, 5, out=block).astype(np.float32, copy=False)


def _narrowed(block: Matrix) -> Matrix:
    """An embedding's principal components, since a step's work grows with the width cubed."""
    from sklearn.decomposition import PCA

    if block.shape[1] <= _MOST_WIDTH:
        return block
    sample = block[:: 1 + len(block) // 20_000]
    fitted = PCA(min(_MOST_WIDTH, len(sample)), random_state=0).fit(sample)
    narrow = fitted.transform(block)
    return (narrow / narrow.std()).astype(np.float32)
