"""Print a table for the terminal, Markdown, LaTeX, CSV or JSON. Users' text stays text in each."""

import csv
import io
import json
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, starmap, zip_longest
from typing import Any

from svdcl.report.latex import as_latex
from svdcl.report.table import Table, Text
from svdcl.text import visible, visible_lines


def render(rows: Sequence[dict[str, Any]], table: Table, style: str) -> str:
    """Programs get the `rows`, and people the `table`."""
    if style in ("json", "csv"):
        return as_json(rows) if style == "json" else as_csv(rows)
    return {"table": as_terminal, "markdown": as_markdown, "latex": as_latex}[style](_made_visible(table))


def _made_visible(table: Table) -> Table:
    sections = [
        [[Text(visible(c.text), c.bold, visible(c.aside), c.brief) for c in row] for row in section]
        for section in table.sections
    ]
    header, caption = list(map(visible_lines, table.header)), visible(table.caption).strip()
    return replace(table, header=header, sections=sections, caption=caption)


def as_json(document: object) -> str:
    return json.dumps(document, indent=1, allow_nan=False)


def as_csv(rows: Sequence[dict[str, Any]]) -> str:
    def field(value: object) -> object:
        if isinstance(value, list | dict):
            return json.dumps(value)
        if not isinstance(value, str):
            return value
        text = visible(value)
        return (
            f"'{text}" if text.lstrip().startswith(tuple("=+-@")) else text
        )  # or a spreadsheet would run it

    writer = csv.DictWriter(
        file := io.StringIO(), dict.fromkeys(key for row in rows for key in row), lineterminator="\n"
    )
    writer.writeheader()
    writer.writerows({key: field(value) for key, value in row.items()} for row in rows)
    return file.getvalue().removesuffix("\n")


def as_terminal(table: Table) -> str:
    """Padded here, since rich's own tables take a second for each thousand rows.

    Too wide a table is left for the terminal to wrap: cutting it would lose digits.
    """
    from rich.cells import cell_len
    from rich.console import Console
    from rich.style import Style
    from rich.text import Text as Plain

    console = Console(file=sys.stdout)
    mark = not console.is_terminal or console.is_dumb_terminal  # a pipe cannot show bold
    headings = [heading.split("\n")[::-1] for heading in table.header]
    head = [[Text(part, not mark) for part in line] for line in zip_longest(*headings, fillvalue="")][::-1]
    sections = [head, *filter(None, table.sections)]

    def size(cell: Text) -> int:
        return cell_len(cell.text + cell.aside) + (mark and cell.bold)

    def entry(place: int, cell: Text) -> str:
        text = cell.text if not cell.bold else f"*{cell.text}" if mark else Style(bold=True).render(cell.text)
        room = " " * (widths[place] - size(cell))
        return text + cell.aside + room if place < table.left_aligned else room + text + cell.aside

    widths = [max(map(size, column)) for column in zip(*chain(*sections), strict=True)]
    rule = ("-" if console.options.ascii_only else "─") * (sum(widths) + 3 * (len(widths) - 1))
    grid = f"\n{rule}\n".join(
        "\n".join("   ".join(starmap(entry, enumerate(row))) for row in rows) for rows in sections
    )
    caption = Plain(table.caption.replace("Bold: the best", "*: the best") if mark else table.caption)
    lines = [*grid.split("\n"), "", *(line.plain for line in caption.wrap(console, console.width))]
    return "\n".join(map(str.rstrip, lines))


def escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]|~$&#]|<(?!0\.0001$)", r"\\\g<0>", text).replace("\n", " ")


def _escape_paragraph(text: str) -> str:
    """At the start of a line, more characters have a meaning: those of lists, quotes and rules."""
    return re.sub(r"^(\d+(?=[.)])|(?=[-+>=:]))", r"\1\\", escape_markdown(text))


def as_markdown(table: Table) -> str:
    from tabulate import tabulate

    def entry(cell: Text) -> str:
        mark = "**" * cell.bold
        return f"{mark}{escape_markdown(cell.text)}{mark}{escape_markdown(cell.aside)}"

    rows = [list(map(entry, row)) for section in table.sections for row in section]
    aligned = ["left" if place < table.left_aligned else "right" for place in range(len(table.header))]
    grid = tabulate(
        rows, list(map(escape_markdown, table.header)), "pipe", disable_numparse=True, colalign=aligned
    )
    return f"{grid}\n\n{_escape_paragraph(table.caption)}"
