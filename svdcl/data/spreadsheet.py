"""Read a CSV file in Kaggle's MNIST form: a label column, and a column per pixel or feature."""

import csv
import math
import re
import warnings
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from svdcl import names
from svdcl.data.assemble import Array, Examples, natural_order
from svdcl.errors import InputError, log

LABEL_COLUMNS = ("label", "labels", "class", "target", "y")
_ROW_NAMES = re.compile(r"(id|index|)", re.IGNORECASE)
_PIXEL = re.compile(r"(pixel|pix|px|p)?[ _.]?\d+(x\d+)?", re.IGNORECASE)
_GROUPED = r"[+-]?[1-9]\d{0,2},\d{3}"


def read_csv(path: Path) -> Examples:
    try:
        table, delimiter = _read_table(path)
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from None
    except (pd.errors.ParserError, pd.errors.ParserWarning, csv.Error) as error:
        raise InputError(f"{path} has rows that do not fit its header: {str(error).strip()}") from None
    labels = _names(path, table.pop(_label_column(path, list(table.columns))))
    domain = names.find("domain", table.columns)
    domains = _names(path, table.pop(domain)) if domain else None
    table, shape = _inputs(path, table)
    if table.empty:
        raise InputError(f"{path} has no data rows, or no columns beside its labels")
    for column in table.select_dtypes(exclude=["number", "bool"]):
        table[column] = _numbers(path, table[column], delimiter)
    gaps = table.isna().any()
    if gaps.any():
        raise _bad_cell(path, table[gaps.idxmax()], table[gaps.idxmax()].isna(), "is empty")
    x = table.to_numpy(np.float32)
    return Examples(x.reshape(len(x), *shape), labels, domains)


def _read_table(path: Path) -> tuple[pd.DataFrame, str]:
    """The rows that hold anything, indexed by line number."""
    skipped, delimiter, header = _find_header(path)
    text = {i: str for i, name in enumerate(header) if names.find(name, (*LABEL_COLUMNS, "domain"))}
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)  # pandas would drop a long row's last cells
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        table = pd.read_csv(
            path,
            sep=delimiter,
            encoding="utf-8-sig",
            skiprows=skipped + 1,
            names=range(len(header) + 1),  # one spare, for rows that end with a delimiter
            index_col=False,
            dtype=text,
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    table.index += skipped + 2
    table = table.dropna(how="all")
    for place, name in enumerate([*header, ""]):
        if not name and place and table[place].notna().any():
            line = int(table[place].dropna().index[0])
            raise InputError(f"{path}, line {line}: column {place + 1} has a value but no name in the header")
    kept = [place for place, name in enumerate(header) if not _ROW_NAMES.fullmatch(name)]
    if len({header[place] for place in kept}) < len(kept):
        raise InputError(f"{path} repeats a column name; give each column its own")
    return table[kept].set_axis([header[place] for place in kept], axis=1), delimiter


def _find_header(path: Path) -> tuple[int, str, list[str]]:
    """The header is the first line with a label column; a title or a `sep=` line may stand above it."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        for number, line in enumerate(islice(file, 30)):
            for delimiter in ",;\t|":
                cells = [
                    c.strip()
                    for c in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                ]
                if sum(map(bool, cells)) > 1 and any(names.find(cell, LABEL_COLUMNS) for cell in cells):
                    return number, delimiter, cells
    raise InputError(f"{path} has no header with a label column; name one column 'label'")


def _label_column(path: Path, columns: list[str]) -> str:
    found = [column for column in columns if names.find(column, LABEL_COLUMNS)]
    named = [column for column in found if names.fold(column) != "y"]  # beside another, y is a coordinate
    if len(named) > 1:
        raise InputError(f"{path} has several label columns ({', '.join(named)}); keep one")
    return (named or found)[0]


def _names(path: Path, column: "pd.Series[str]") -> Array:
    text = column.fillna("").str.strip()
    if (text == "").any():
        raise _bad_cell(path, column, text == "", "is empty")
    values = pd.to_numeric(text.str.replace(r",0*$", "", regex=True), errors="coerce")
    whole = values.abs().lt(2**53) & values.eq(values.round())
    if whole.all():
        return values.to_numpy(np.int64)
    if (totals := text.str.fullmatch(r"(?i)(grand |sub)?total:?|sum")).sum() == 1:
        raise _bad_cell(path, column, totals, "looks like a row of totals; delete that row")
    if (absent := text.str.fullmatch(r"(?i)nan|n/a|null|#.*[!?]|#n/a")).any():
        raise _bad_cell(path, column, absent, "stands for a missing value; fill it in or delete the row")
    if whole.mean() > 0.9 or text.str.fullmatch(r"[+-]?\d*[.,]?\d+").all():
        raise _bad_cell(path, column, ~whole, "is not a class; the labels here are whole numbers")
    spellings = text.drop_duplicates()
    if (clash := spellings.str.casefold().duplicated()).any() and spellings[clash].str.len().min() > 1:
        raise _bad_cell(path, column, clash, "differs from another label only in case; spell them alike")
    return text.to_numpy(str)


def _numbers(path: Path, column: "pd.Series[str]", delimiter: str) -> "pd.Series[float]":
    text = column.astype("string").str.strip()
    commas = text.str.contains(",").fillna(False)
    if commas.any():
        # Where commas do not separate the cells they are decimal marks, unless they could group thousands.
        if (
            delimiter == ","
            or text[commas].str.fullmatch(_GROUPED).all()
            or text.str.contains(".", regex=False).any()
        ):
            raise _bad_cell(path, column, commas, "is ambiguous; write numbers like 1234.5")
        text = text.str.replace(",", ".")
    numbers = pd.to_numeric(text, errors="coerce").astype(float)
    if (bad := numbers.isna() & column.notna()).any():
        raise _bad_cell(path, column, bad, "is not a number; correct it, or delete the column")
    return numbers


def _bad_cell(path: Path, column: "pd.Series[str]", bad: "pd.Series[bool]", problem: str) -> InputError:
    line = int(bad.index[bad][0])
    value = "the cell" if pd.isna(column.loc[line]) else f"'{column.loc[line]}'"
    return InputError(f"{path}, line {line}, column '{column.name}': {value} {problem}")


def _inputs(path: Path, table: pd.DataFrame) -> tuple[pd.DataFrame, tuple[int, ...]]:
    """Numbered pixel columns that fill a square are a grey image; anything else is a feature vector."""
    columns = list(table.columns)
    pixels = sorted(filter(_PIXEL.fullmatch, columns), key=natural_order)
    side = math.isqrt(len(pixels))
    named = bool(pixels) and all(column.lower().startswith("pix") for column in pixels)
    if side**2 == len(pixels) and (named or (side >= 8 and len(pixels) == len(columns))):
        if others := [column for column in columns if not _PIXEL.fullmatch(column)]:
            log.warning("%s: reading only the pixel columns, and not %s", path, ", ".join(others))
        return table[pixels], (1, side, side)
    if named:
        log.warning(
            "%s: %d pixel columns fill no square, so they are read as flat features", path, len(pixels)
        )
    return table, (len(columns),)
