"""Gather the site's pages in build/pages: docs/, the README, the files they link to, and the API.

Pages link by their paths in the repository, so that they read the same there and on the site.
Zensical then builds the site from that folder, and fails on a broken link.
"""

import posixpath
import re
import shutil
import sys
from pathlib import Path

import griffe

from curriculum_gym.surface import PUBLIC, public_names

ROOT = Path(__file__).parents[1]
PAGES = ROOT / "build" / "pages"
LINK = re.compile(r"(?<=\]\()(?!https?:)[^)#\s]+")
DOCTEST = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)
NOT_ON_SITE = re.compile(r"<!-- not on the site -->.*", re.DOTALL)


class FenceExamples(griffe.Extension):
    """Shows a docstring's doctests as code, which Markdown would take for quotations."""

    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        if obj.docstring:
            obj.docstring.value = DOCTEST.sub(r"```pycon\n\g<0>\n```", obj.docstring.value)


def place_on_site(path: str) -> str:
    """Where a file of the repository goes. Any that is no page gets one that lists it."""
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    return {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}.get(path, f"files/{path}.md")


def add_page(path: str) -> None:
    """Write the page for a file of the repository, and those for the files that it links to."""
    place = place_on_site(path)
    if (PAGES / place).exists() or not (ROOT / path).is_file():
        return
    text, linked = (ROOT / path).read_text(encoding="utf-8"), []

    def on_site(link: re.Match[str]) -> str:
        linked.append(posixpath.normpath(posixpath.join(posixpath.dirname(path), link[0])))
        return posixpath.relpath(place_on_site(linked[-1]), posixpath.dirname(place) or ".")

    if place.startswith("files/"):
        listing = f"````{Path(path).suffix[1:] or 'text'}\n{text}````"
        text = f"---\nsearch: {{exclude: true}}\n---\n# {path}\n\n{listing}\n"
    else:
        text = LINK.sub(on_site, NOT_ON_SITE.sub("", text))
        text += api_entries() if place == "api.md" else ""
    (PAGES / place).parent.mkdir(parents=True, exist_ok=True)
    (PAGES / place).write_text(text, encoding="utf-8")
    for target in linked:
        add_page(target)


def api_entries() -> str:
    """An entry for each public module, less the names that its parent shows."""
    entries = []
    for module in PUBLIC:
        parent = module.rpartition(".")[0]
        shown = public_names(parent) if parent in PUBLIC else []
        names = sorted({*public_names(module)} - {*shown}, key=str.lower)
        entries.append(f"\n::: {module}\n    options: {{members: {names}}}\n")
    return "".join(entries)


if __name__ == "__main__":
    shutil.rmtree(PAGES, ignore_errors=True)
    left_out = shutil.ignore_patterns("*.md", "*.py", "__pycache__")
    shutil.copytree(ROOT / "docs", PAGES, ignore=left_out)
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        add_page(page.relative_to(ROOT).as_posix())
    # Zensical does not notice a page that no menu leads to, or a menu entry with no page.
    listed = set(re.findall(r"[\w/-]+\.md\b", (ROOT / "mkdocs.yml").read_text(encoding="utf-8")))
    made = {page.relative_to(PAGES).as_posix() for page in PAGES.rglob("*.md")}
    if odd := sorted(page for page in listed ^ made if not page.startswith("files/")):
        sys.exit(f"These are in the nav of mkdocs.yml or in docs/, but not in both: {odd}")
