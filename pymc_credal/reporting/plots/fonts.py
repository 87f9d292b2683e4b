"""Fonts for names in scripts that matplotlib's own font lacks, such as Chinese."""

import functools
from contextlib import suppress
from typing import Any

from pymc_credal.errors import warn

NO_FONT = (
    "No installed font has all the characters of your names, so the plot shows their codes. "
    "Install one that does, such as Noto Sans CJK, and delete matplotlib's font cache; or rename "
    "them with labeller=."
)


def make_legible(figure: Any) -> None:
    """Give each text of a matplotlib figure the fonts that it needs, or spell out what none has."""
    from matplotlib import font_manager
    from matplotlib.text import Text

    is_spelled = False
    for text in figure.findobj(Text):
        words = text.get_text()
        if words.isascii() and words.replace("\n", "").isprintable():
            continue
        own = _characters(font_manager.findfont(text.get_fontproperties()))
        families = {char: _family_with(char) for char in {*words} - {"\n"} if ord(char) not in own}
        found = sorted({family for family in families.values() if family})
        text.set_fontfamily([*text.get_fontfamily(), *found])
        if codes := {ord(c): f"<{ord(c):04X}>" for c, family in families.items() if not family}:
            _respell(figure, text, words.translate(codes))
            is_spelled = True
    if is_spelled:
        warn(NO_FONT)


def _respell(figure: Any, text: Any, new: str) -> None:
    text.set_text(new)
    # A tick's text is written again from its axis whenever the figure is drawn.
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        labels = [tick.label1 for tick in axis.majorTicks]
        if any(label is text for label in labels):
            places = axis.get_majorticklocs()
            axis.set_ticks(places, [label.get_text() for label in labels[: len(places)]])


@functools.cache
def _characters(path: str) -> frozenset[int]:
    from matplotlib.ft2font import FT2Font

    with suppress(OSError, RuntimeError):  # The font was removed, or is of a kind that cannot load.
        return frozenset(FT2Font(path).get_charmap())
    return frozenset()


@functools.cache
def _family_with(char: str) -> str:
    from matplotlib import font_manager

    # The last resort has a box for every character.
    fonts = (one for one in font_manager.fontManager.ttflist if "Last Resort" not in one.name)
    plain = (one for one in fonts if one.style == "normal" and one.weight == 400)
    return next((one.name for one in plain if ord(char) in _characters(one.fname)), "")
