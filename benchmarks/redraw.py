"""Redraw every study's tables and figures from its result files, and put them in the docs.

python -m benchmarks.redraw [SUBJECT[.SCRIPT] ...]
"""

import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PAGES = sorted((HERE.parent / "docs").rglob("*.md"))
SLOT = re.compile(r"(<!-- table: (\S+) -->\n).*?(<!-- end table -->)", re.DOTALL)


def filled(page: str) -> str:
    """The page, with each slot holding the current table of the study that it names."""

    def fill(slot: re.Match[str]) -> str:
        subject, script, name = f"{slot[2]}/table".split("/")[:3]
        table = (HERE / subject / "results" / script / f"{name}.md").read_text(encoding="utf-8")
        return f"{slot[1]}{table.strip()}\n{slot[3]}"

    return SLOT.sub(fill, page)


if __name__ == "__main__":
    for script in sorted(HERE.glob("*/[!_]*.py")):
        name = f"{script.parent.name}.{script.stem}"
        if name.startswith(tuple(sys.argv[1:]) or ""):
            print(name, flush=True)
            command = [sys.executable, "-m", f"benchmarks.{name}", "--draw"]
            subprocess.run(command, check=True, cwd=HERE.parent, stdout=subprocess.DEVNULL)
    for page in PAGES:
        page.write_text(filled(page.read_text(encoding="utf-8")), encoding="utf-8")
