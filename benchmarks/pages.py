"""Write measured tables into the manual, between markers."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def read_block(page: str, name: str) -> str:
    """What lies between ``<!-- name -->`` and ``<!-- /name -->``."""
    return _split(page, name)[1]


def write_block(page: str, name: str, text: str) -> None:
    before, _, after = _split(page, name)
    write_atomically(DOCS / page, f"{before}<!-- {name} -->\n\n{text}\n\n<!-- /{name} -->{after}")


def write_atomically(path: Path, text: str) -> None:
    """An interruption leaves the old file whole."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(text, "utf-8", newline="\n")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _split(page: str, name: str) -> list[str]:
    parts = re.split(f"<!-- /?{name} -->", (DOCS / page).read_text("utf-8"))
    if len(parts) != 3:
        raise SystemExit(f"{DOCS / page} needs exactly one pair of <!-- {name} --> markers.")
    return parts
