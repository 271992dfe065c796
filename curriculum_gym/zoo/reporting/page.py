"""Write a report's page, with its style, script, pictures and CSV files inside and beside it."""

import base64
import datetime
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from curriculum_gym import __version__
from curriculum_gym.zoo.reporting.csv_files import Row, as_csv
from curriculum_gym.zoo.reporting.figures.animation import Animation, encode
from curriculum_gym.zoo.reporting.formatting import format_number, slug
from curriculum_gym.zoo.reporting.gallery import Picture
from curriculum_gym.zoo.storage.writing import ELSEWHERE, writing


def write_page(
    page: Path,
    template: str,
    pictures: Sequence[Picture],
    maps: Mapping[int, Animation],
    rows: Mapping[str, Sequence[Row]],
    **context: Any,
) -> None:
    """Write the page and, beside it, ``<its stem>-<slug>.png``, ``.gif`` and ``.csv`` files."""
    downloads = {f"{page.stem}-{name}.csv": _utf8(as_csv(own)) for name, own in rows.items()}
    files = downloads | {f"{page.stem}-map-{n}.gif": one.as_gif() for n, one in maps.items()}
    for panel, png in pictures:
        name = f"{page.stem}-{slug(panel.title)}"
        names = (f"{name}{f'-{number}' * (number > 1)}.png" for number in range(1, len(files) + 2))
        files[next(name for name in names if name not in files)] = png
    context |= {"pictures": pictures, "maps": list(maps.values()), "downloads": downloads}
    files[page.name] = _utf8(_render(template, context))
    with writing(page.parent, ELSEWHERE):
        page.parent.mkdir(parents=True, exist_ok=True)
        for name, contents in files.items():
            # In someone else's folder, the name may be a link to a file outside it.
            page.with_name(name).unlink(missing_ok=True)
            page.with_name(name).write_bytes(contents)


def _render(template: str, context: Mapping[str, Any]) -> str:
    loader = jinja2.PackageLoader(__package__)
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    templates.filters |= {"base64": _base64, "png": encode, "number": format_number}
    script = loader.get_source(templates, "page.js")[0]
    return templates.get_template(template).render(
        context,
        script=script,
        # The page's policy lets the browser run this one script, and fetch nothing.
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        date=datetime.datetime.now(datetime.UTC),
        version=__version__,
    )


def _utf8(text: str) -> bytes:
    return text.encode(errors="replace")


def _base64(contents: bytes) -> str:
    return base64.b64encode(contents).decode()
