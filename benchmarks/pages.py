"""Write measured tables into the manual, between markers."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def write_block(page: str, name: str, text: str) -> None:
    """Replace what lies between ``<!-- name -->`` and ``<!-- /name -->``."""
    path = DOCS / page
    pattern = re.compile(f"(<!-- {name} -->).*?(<!-- /{name} -->)", re.DOTALL)
    updated, count = pattern.subn(lambda m: f"{m[1]}\n\n{text}\n\n{m[2]}", path.read_text("utf-8"))
    if count != 1:
        raise SystemExit(f"{path} needs exactly one pair of <!-- {name} --> markers.")
    path.write_text(updated, "utf-8")
