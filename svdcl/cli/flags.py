"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from svdcl import names


def option(text: str, *declarations: str, metavar: str | None = None) -> Any:
    return typer.Option(*declarations, help=text, metavar=metavar, show_default=False)


Format = Annotated[str, option("table (default), markdown, latex, csv or json.", "--format", metavar="NAME")]
DataDir = Annotated[
    Path | None, option("Where named data sets are kept; also SVDCL_DATA_DIR.", metavar="DIR")
]
Offline = Annotated[bool, option("Never download; also SVDCL_OFFLINE=1.", "--offline")]
ImageSize = Annotated[
    str | None, option("Resize images, as in 32 or 48x64 (height x width).", metavar="SIZE")
]
Plugins = Annotated[
    list[Path] | None,
    option("A Python file of rules, learners and memories; repeatable.", "--plugin", metavar="FILE"),
]


def given(**values: object) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def choose_format(name: str) -> str:
    return names.match(name, ("table", "markdown", "latex", "csv", "json"), "format")
