"""The Python blocks of the README and the manual run, in order, page by page."""

import re
from pathlib import Path

import pymc  # noqa: F401  It keeps the stderr of its import, which must not be one test's capture.
import pytest

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(
        f"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    """A folder with nothing of the repository in it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")


PAGES = [page for page in sorted((ROOT / "docs").glob("*.md")) if blocks(page, "python")]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_of_the_manual_shows_the_verdicts_that_it_gets(page, elsewhere, capsys):
    exec("\n".join(blocks(page, "python")), {"__name__": "manual"})
    printed = capsys.readouterr().out
    assert re.search("rejected|p_value", printed)
    # The draws, and so the numbers, depend on the sampler. The decision and the first fault do not.
    for shown in blocks(page, "text"):
        assert re.match(r".*rejected \(", shown)[0] in printed
        assert all(fault in printed for fault in re.findall(r"  1\. [^:,]*", shown))


def test_the_readme_and_the_start_page_show_one_example():
    for language in "python", "text":
        assert blocks(ROOT / "README.md", language) == blocks(ROOT / "docs/index.md", language)
