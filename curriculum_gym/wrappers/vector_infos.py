"""Cut a vector env's info, a dict of columns, into a dict for each env."""

import itertools
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

Info = dict[str, Any]


def split_infos(columns: Mapping[str, Any], count: int) -> list[Info]:
    """An info for each of ``count`` envs. The column ``_key`` says which of them have ``key``.

    >>> won = np.array([True, False])
    >>> split_infos({"task": {"g": np.array([2, 3])}, "won": won, "_won": won}, 2)
    [{'task': {'g': 2}, 'won': True}, {'task': {'g': 3}}]
    """
    keys, values, masks = [], [], []
    for key, column in columns.items():
        if _is_mask(key, columns):
            masks.append(key)
            continue
        keys.append(key)
        if isinstance(column, np.ndarray) and column.ndim:
            values.append(column.tolist() if column.ndim == 1 else column)
        else:
            is_nested = isinstance(column, dict)
            values.append(split_infos(column, count) if is_nested else [column] * count)
    if not keys:
        return [{} for _ in range(count)]
    infos = list(map(dict, map(zip, itertools.repeat(keys), zip(*values, strict=True))))
    for mask in masks:
        for index in (~columns[mask]).nonzero()[0]:
            del infos[index][mask[1:]]
    return infos


def some_infos(
    columns: Mapping[str, Any], envs: list[int], keys: Collection[str] = ()
) -> dict[int, Info]:
    """As `split_infos`, for these envs. With ``keys``, only those are taken."""
    if not envs:
        return {}
    if keys:
        columns = {k: columns[k] for key in keys for k in (key, f"_{key}") if k in columns}
    return dict(
        zip(envs, split_infos(_rows(dict(columns), np.array(envs)), len(envs)), strict=True)
    )


def _rows(column: Any, envs: np.ndarray) -> Any:
    if isinstance(column, dict):
        return {key: _rows(part, envs) for key, part in column.items()}
    return column[envs] if isinstance(column, np.ndarray) and column.ndim else column


def one_info(columns: Mapping[str, Any], index: int, keys: Collection[str] = ()) -> Info:
    """As `split_infos`, for one env. With ``keys``, only those are taken."""
    info = {}
    for key in columns.keys() & keys if keys else columns:
        column, mask = columns[key], columns.get(f"_{key}")
        if _is_mask(key, columns) or not (mask is None or mask[index]):
            continue
        if isinstance(column, dict):
            column = one_info(column, index)
        elif isinstance(column, np.ndarray) and column.ndim:
            column = column.item(index) if column.ndim == 1 else column[index]
        info[key] = column
    return info


def _is_mask(key: Any, columns: Mapping[str, Any]) -> bool:
    return isinstance(key, str) and key[:1] == "_" and key[1:] in columns
