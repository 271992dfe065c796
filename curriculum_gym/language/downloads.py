"""Find a pretrained model's files: in a folder, in the cache, or on the Hugging Face Hub."""

import json
import sys
from contextlib import suppress
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from curriculum_gym.errors import CurriculumError
from curriculum_gym.language.extra import require

# What a model and its tokenizer load. A repository often holds the same weights in several
# formats, and safetensors runs no code.
_NEEDED = [
    "*config*",
    "*token*",
    "vocab*",
    "merges*",
    "chat_template*",
    "*.model",
    "model*.safetensors*",
]


def model_folder(model: str | PathLike[str]) -> Path:
    """The folder that holds a model, to give to ``from_pretrained``.

    A model that is already in the Hugging Face cache is used with no network. Any other is named
    with its size on standard error, and then downloaded into that cache.

    Args:
        model: A folder, or a name on the Hub such as ``"HuggingFaceTB/SmolLM2-135M-Instruct"``.
    """
    name, folder = fspath(model), Path(model).expanduser()
    if folder.is_dir():
        if not (folder / "config.json").is_file():
            raise CurriculumError(
                f"The folder {name!r} has no config.json, so it holds no model. Give the folder "
                "that save_pretrained wrote."
            )
        return folder
    require("Downloading a model", "huggingface_hub")
    from huggingface_hub import errors, snapshot_download

    fetch: Any = partial(snapshot_download, name, allow_patterns=_NEEDED, ignore_patterns="*/*")
    with suppress(OSError, ValueError):
        if _is_whole(folder := Path(fetch(local_files_only=True))):
            return folder
    try:
        files = fetch(dry_run=True)
        if any(file.filename.endswith(".safetensors") for file in files):
            megabytes = sum(file.file_size for file in files if file.will_download) / 1e6
            print(f"Downloading {name} ({megabytes:,.0f} MB).", file=sys.stderr, flush=True)
            return Path(fetch())
    except errors.HFValidationError:
        raise CurriculumError(
            f"{name!r} is neither a folder nor a model's name. Give a folder that exists, or a "
            "name on the Hugging Face Hub such as 'sentence-transformers/all-MiniLM-L6-v2'."
        ) from None
    except Exception as error:  # the client lets its HTTP library's errors through
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise CurriculumError(
            f"The model {name} is not in the cache, and cannot be downloaded ({cause}). Check the "
            f"name and the connection. Or run 'hf download {name} --local-dir FOLDER' on a "
            "machine that is online, copy FOLDER here, and give its path in place of the name."
        ) from None
    raise CurriculumError(
        f"The model {name} has no safetensors weights. Choose another, or download it yourself "
        "and give its folder."
    )


def _is_whole(folder: Path) -> bool:
    """``from_pretrained`` caches single files, and leaves no listing to check them against."""
    index = folder / "model.safetensors.index.json"
    weights = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else None
    has_tokenizer = any(any(folder.glob(one)) for one in ("tokenizer.json", "vocab.*", "*.model"))
    needed = {"config.json", *(weights or ["model.safetensors"])}
    return has_tokenizer and all((folder / file).exists() for file in needed)
