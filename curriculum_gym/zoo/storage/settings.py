"""Write a run's settings out, and compare them."""

from typing import Any

import yaml

from curriculum_gym.files import as_number
from curriculum_gym.zoo.storage.run_record import Changes


class _Dumper(yaml.SafeDumper):
    """Quotes text that our reader would take for a number, and writes no aliases."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, text: str) -> yaml.ScalarNode:
        style = None if as_number(text) is None else "'"
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def to_yaml(data: Any) -> str:
    """Plain data as YAML, in its own order."""
    options: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 100}
    return yaml.dump(data, Dumper=_Dumper, default_flow_style=None, **options)


def flattened(data: Any, prefix: str = "") -> dict[str, Any]:
    """Nested settings by their dotted keys."""
    if isinstance(data, list) and any(isinstance(item, dict) for item in data):
        data = dict(enumerate(data))
    if not isinstance(data, dict):
        return {prefix.rstrip("."): data}
    parts = (flattened(value, f"{prefix}{key}.") for key, value in data.items())
    return {key: value for part in parts for key, value in part.items()}


def describe_changes(changes: Changes) -> str:
    """The first few changes, in words."""
    words = {
        key: ["unset" if one is None else one for one in pair] for key, pair in changes.items()
    }
    phrases = [f"{key} was {old!s:.60} and is now {new!s:.60}" for key, (old, new) in words.items()]
    return "; ".join(phrases[:8])
