import json
import os
import re
import shutil
import subprocess
from html import unescape

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.text import Text

import pymc_credal as pc
from pymc_credal.reporting.page import _table

MARKUP = "<img src=x><script>document.title='run'</script>"
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--allow-file-access-from-files",
]
# The report may run no script, so a page around it reads what the browser made of it.
PROBE = """<iframe src="report.html" width="1000" onload="
const page = this.contentDocument;
document.querySelector('pre').textContent = JSON.stringify({
  title: page.title,
  text: page.body.innerText,
  widths: [...page.images].map(image => image.naturalWidth),
  markup: page.querySelectorAll('script, b').length,
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
})"></iframe><pre></pre>"""


@pytest.fixture(scope="module")
def page(stored, tmp_path_factory):
    warned = stored("equality").dataset.assign_attrs(warnings=json.dumps(["<b>Mind this."]))
    path = tmp_path_factory.mktemp("page") / "report.html"
    before = pyplot.get_fignums()
    assert pc.report({MARKUP: pc.CredalResult(warned)}, path) == path.resolve()
    assert pyplot.get_fignums() == before
    return path


def test_the_page_holds_all_that_it_needs_and_how_to_repeat_the_run(page):
    text = page.read_text("utf-8")
    assert set(re.findall(r'(?:src|href)="(.{14})', text)) == {"data:image/png"}
    assert re.search(r"<td>random_seed</td>\s*<td>1</td>", text)
    assert "pymc-credal: 0.1.0" in text  # the release that made the stored result


def test_a_browser_shows_the_plots_and_keeps_names_as_text(page):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not on PATH")
    probe = page.with_name("probe.html")
    probe.write_text(PROBE)
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    profile = f"--user-data-dir={page.with_name('profile')}"
    command = [browser, *FLAGS, *as_root, profile, "--dump-dom", probe.as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    seen = json.loads(unescape(re.search("<pre>(.*)</pre>", dom.stdout, re.S)[1]))
    assert (seen["title"], seen["markup"], seen["overflow"]) == ("Credal tests", 0, 0)
    assert len(seen["widths"]) == 5
    assert min(seen["widths"]) > 800
    for text in MARKUP, "Equality test: rejected", "Warning: <b>Mind this.", "$x^$":
        assert text in seen["text"]


def test_a_report_needs_an_existing_folder(stored, tmp_path):
    with pytest.raises(pc.InputError, match="no folder"):
        pc.report(stored("by"), tmp_path / "missing" / "report.html")


def test_censored_rivals_get_no_map_on_which_they_would_coincide(fit_path, tmp_path):
    def has_map(*names):
        fits = {str(index): fit_path(name) for index, name in enumerate(names)}
        result = pc.check_model(fits, n_resamples=49, random_seed=1)
        return "Map of the hulls" in pc.report(result, tmp_path / "page.html").read_text("utf-8")

    assert has_map("newcomb_normal", "newcomb_student")
    assert not has_map("gbsg_lognormal", "gbsg_lognormal")


def test_the_page_of_a_model_check_and_its_plots_never_say_vertex(tmp_path, monkeypatch):
    def words(plot, shown, title):
        texts = plot(shown).viz["figure"].item().findobj(Text)
        return " ".join([title, *(text.get_text() for text in texts)])

    monkeypatch.setattr("pymc_credal.reporting.page._figure", words)
    rng = np.random.default_rng(0)
    models = {f"m{i}": rng.normal(i / 10, 1, (60, 30)) for i in range(22)}
    result = pc.check_model(models, observed=rng.normal(size=30), n_resamples=49, random_seed=1)
    text = pc.report(result, tmp_path / "page.html").read_text("utf-8")
    assert not re.findall("vertex|vertices", text)
    for said in "<th>model</th>", "By model", "2 more models hold":
        assert said in text


def test_a_table_keeps_text_as_text_and_rounds_its_values_but_not_its_labels():
    name = MARKUP * 3
    columns = {"<i>_note": [name, None], "p_value": [0.123456, np.nan], "reject": [True, False]}
    labels = pd.MultiIndex.from_tuples([(MARKUP, 0.123456), ("b", 1.0)], names=["<u>", "group"])
    text = _table(pd.DataFrame(columns, labels))
    assert set(re.findall(r"<(\w+)", text)) == {"div", "table", "thead", "tbody", "tr", "th", "td"}
    assert list(map(unescape, re.findall("<t[hd]>(.*?)</t[hd]>", text))) == [
        *("<u>", "group", "<i> note", "p value", "reject"),
        *(MARKUP, "0.123456", name, "0.123", "yes"),
        *("b", "1.0", "–", "–", "no"),
    ]


def test_many_groups_get_one_table_and_one_picture_with_adjusted_p_values(tmp_path):
    week = np.repeat(np.arange(12), 40)
    labels = (np.arange(480) % 2 == 0) | (week == 7)
    result = pc.calibration_test(np.full(480, 0.5), labels, by={"week": week}, random_seed=1)
    text = pc.report(result, tmp_path / "page.html").read_text("utf-8")
    shown = text.partition("<h2>Details")[0]
    assert (shown.count("<table"), shown.count("<img")) == (1, 1)
    assert re.findall("<t[hd]>(.*?)</t[hd]>", shown)[:10] == [
        *("week", "p value", "adjusted p value", "reject", "conclusive", "finding"),
        *("7", "0.001", "0.012", "yes"),
    ]
