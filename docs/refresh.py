"""Run pages of the manual, and rewrite the output and the picture that follow each Python block.

From the repository's root: `python docs/refresh.py [PAGE ...]`. The picture is the block's `plot`.
"""

import contextlib
import io
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

DOCS = Path(__file__).resolve().parent
README = DOCS.parent / "README.md"
BLOCK = re.compile(
    r"^```python\n(?P<code>(?:(?!```).*\n)*)```\n"
    r"(?:\n```text\n(?P<shown>(?:(?!```).*\n)*)```\n)?"
    r"(?:\n!\[[^\]]*\]\((?P<picture>.*)\))?",
    re.MULTILINE,
)


def refresh(page: Path) -> None:
    namespace: dict[str, Any] = {}

    def rerun(block: re.Match[str]) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(block["code"], namespace)
        if block["picture"]:
            namespace["plot"].savefig(page.parent / block["picture"], dpi=80)
        if block["shown"] is None:
            return block[0]
        before, after = (block.start(), block.start("shown")), (block.end("shown"), block.end())
        output = re.sub(r" +$", "", printed.getvalue(), flags=re.MULTILINE)  # pandas pads its lines
        return block.string[slice(*before)] + output + block.string[slice(*after)]

    page.write_text(BLOCK.sub(rerun, page.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    pages = [Path(name).resolve() for name in sys.argv[1:]] or [README, *DOCS.glob("*.md")]
    # Some pages write files.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for page in pages:
            refresh(page)
