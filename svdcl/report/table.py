"""A grid of text with a caption, which any format can print."""

from dataclasses import dataclass
from typing import NamedTuple


class Text(NamedTuple):
    text: str
    bold: bool = False
    aside: str = ""  # follows the text, and is never bold


@dataclass
class Table:
    header: list[str]  # a heading may have several lines
    sections: list[list[list[Text]]]  # rows, with a rule between sections
    caption: str
    left_aligned: int = 1  # how many of the first columns
