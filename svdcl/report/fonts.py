"""Draw users' text in whichever installed fonts have its characters."""

from contextlib import suppress

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

from svdcl.errors import log


def add_fallbacks(figure: Figure) -> None:
    texts = figure.findobj(Text)
    wanted = {character for text in texts for character in text.get_text() if not character.isascii()}
    missing = _lacked_by(font_manager.findfont(font_manager.FontProperties()), wanted)
    families: list[str] = []
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.name) if missing else ():
        # The last resort has a box for everything.
        if (font.weight, font.style) == (400, "normal") and not font.name.startswith("Last Resort"):
            with suppress(OSError, RuntimeError):  # a font that is gone, or that matplotlib cannot draw
                if (left := _lacked_by(font.fname, missing)) != missing:
                    missing, families = left, [*families, font.name]
    for text in texts if families else ():
        text.set_fontfamily([*text.get_fontfamily(), *families])
    if missing:
        log.warning(
            "no font that matplotlib knows has %s, so the figure shows boxes; install one, "
            "such as Noto Sans, and delete matplotlib's font cache",
            " ".join(sorted(missing)[:5]),
        )


def _lacked_by(file: str, characters: set[str]) -> set[str]:
    face = font_manager.get_font(file)
    return {character for character in characters if not face.get_char_index(ord(character))}
