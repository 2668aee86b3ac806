"""Flow records in CSV files, as the datasets publish them and as spreadsheets save them."""

import csv
import difflib
import lzma
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.io.common import get_handle

from tercet.errors import TercetError

LABEL = "label"

_CHUNK_ROWS = 50_000
_PREVIEW_CHARACTERS = 1 << 19
_TITLE_LINES = 50
_DELIMITERS = ",;\t|"
_MISSING = ["", "NaN", "nan", "NA", "N/A", "n/a", "#N/A", "null", "NULL"]
_TEXT = {"encoding": "utf-8-sig", "errors": "replace"}
_GROUPED = "[-+]?[1-9][0-9]{0,2}(?:[, \xa0\u202f][0-9]{3})+(?:[.][0-9]+)?"
_FRACTION = re.compile(r"[-+\N{MINUS SIGN}]?(?![1-9]\d{0,2}[.,]\d{3}$)\d+([.,])\d+([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Layout:
    name: str
    columns: tuple[str, ...]
    text: tuple[str, ...] = ()  # the columns that hold categories; the others hold numbers
    bare_widths: tuple[int, ...] = ()  # of files with no header, whose label follows the columns

    @property
    def numeric(self) -> list[str]:
        return [column for column in self.columns if column not in self.text]


@dataclass(frozen=True)
class _Shape:
    delimiter: str
    skipped: int  # lines before the first record
    cells: list[str]  # the header, or the first record where there is none
    places: dict[str, int]
    has_header: bool


def read_table(path: Path, layout: Layout, labelled: bool) -> Iterator[pd.DataFrame]:
    """The layout's columns, in parts, indexed by line. Blank lines and repeated headers are left out."""
    try:
        with get_handle(path, "r", compression="infer", **_TEXT) as opened:
            preview = opened.handle.read(_PREVIEW_CHARACTERS)
        if "\0" in preview:
            raise TercetError(f"{path}: not UTF-8 text: save it as CSV UTF-8")
        lines = re.split(r"\r\n|\r|\n", preview)
        shape = _find_shape(path, lines[:_TITLE_LINES], layout, labelled)
        yield from _read_records(path, layout, shape, _decimal_mark(lines, shape, layout))
    except (ValueError, EOFError, csv.Error, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise TercetError(f"{path}: unreadable: {str(error).strip()}") from None
    except OSError as error:
        raise TercetError(f"{path}: {error.strerror or error}") from None


def _key(name: str) -> str:
    """`Flow Byts/s` and `flow_byts_s` are one column."""
    return re.sub(r"[\W_]+", "", name).casefold()


def _find_shape(path: Path, lines: list[str], layout: Layout, labelled: bool) -> _Shape:
    wanted = [*layout.columns, LABEL] if labelled else list(layout.columns)
    known = {_key(column) for column in layout.columns}
    readings = [
        _Shape(delimiter, number, _trimmed(next(csv.reader([line], delimiter=delimiter), [])), {}, False)
        for number, line in enumerate(lines)
        for delimiter in _DELIMITERS
    ]
    header = max(readings, key=lambda reading: len(known & set(map(_key, reading.cells))))
    if len(known & set(map(_key, header.cells))) > 1:
        places = _places(path, header.cells, wanted)
        return _Shape(header.delimiter, header.skipped + 1, header.cells, places, True)
    widest = max(len(reading.cells) for reading in readings)
    first = next(reading for reading in readings if 2 * len(reading.cells) >= widest)
    widths = [width for width in layout.bare_widths if width >= len(wanted)]
    if len(first.cells) in widths:
        return _Shape(first.delimiter, first.skipped, first.cells, {name: at for at, name in enumerate(wanted)}, False)
    if not widest:
        raise TercetError(f"{path}: the file is empty")
    bare = f", or {widths[0]} to {widths[-1]} columns without one (found {len(first.cells)})" if widths else ""
    raise TercetError(
        f"{path}: not {layout.name} flows: expected a header with {', '.join(wanted[:3])} and so on{bare}"
    )


def _trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _places(path: Path, header: list[str], wanted: list[str]) -> dict[str, int]:
    keys = [LABEL if key in ("class", "labels") else key for key in map(_key, header)]
    if missing := [column for column in wanted if _key(column) not in keys]:
        known = set(map(_key, wanted))
        others = {key: cell for key, cell in zip(keys, header, strict=True) if key not in known}
        words = []
        for column in missing[:8]:
            close = difflib.get_close_matches(_key(column), others, 1)
            words.append(f"{column!r} (the file has {others[close[0]]!r})" if close else repr(column))
        more = f" and {len(missing) - len(words)} more" if len(missing) > len(words) else ""
        raise TercetError(f"{path}: missing column {', '.join(words)}{more}")
    for column in wanted:
        if keys.count(_key(column)) > 1:
            raise TercetError(f"{path}: the column {column!r} occurs twice")
    return {column: keys.index(_key(column)) for column in wanted}


def _decimal_mark(lines: list[str], shape: _Shape, layout: Layout) -> str | None:
    """The mark of the first number that proves one, as 0,5 does and 1,234 does not. It holds for the whole file."""
    places = {shape.places[column] for column in layout.numeric}
    for cells in csv.reader(lines[shape.skipped :], delimiter=shape.delimiter):
        for at, cell in enumerate(cells):
            if at in places and (fraction := _FRACTION.fullmatch(cell.strip())):
                return fraction[1]
    return None


def _read_records(path: Path, layout: Layout, shape: _Shape, decimal: str | None) -> Iterator[pd.DataFrame]:
    spare = len(shape.cells)  # one column past the last, which only a record with too many cells fills
    numeric = layout.numeric
    # Reading a repeated header as missing values keeps its columns on the parser's fast, numeric path.
    missing = {at: [*_MISSING, cell.lstrip()] if shape.has_header else _MISSING for at, cell in enumerate(shape.cells)}
    reader = pd.read_csv(
        path,
        sep=shape.delimiter,
        decimal=decimal or ".",
        skiprows=shape.skipped,
        names=range(spare + 1),
        index_col=False,
        dtype={at: "category" for column, at in shape.places.items() if column not in numeric},
        na_values=missing | {spare: [""]},
        keep_default_na=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
        chunksize=_CHUNK_ROWS,
        encoding=_TEXT["encoding"],
        encoding_errors=_TEXT["errors"],
    )
    with reader:
        while True:
            with warnings.catch_warnings(action="ignore", category=pd.errors.ParserWarning):
                cells = next(reader, None)
            if cells is None:
                return
            cells.index += shape.skipped + 1
            cells = cells.dropna(how="all", subset=list(shape.places.values()))
            _check_widths(path, cells, max(shape.places.values()))
            columns = {
                column: _numbers(path, column, cells[at], decimal) if column in numeric else _text(cells[at])
                for column, at in shape.places.items()
            }
            if len(cells):
                yield pd.DataFrame(columns)


def _check_widths(path: Path, cells: pd.DataFrame, last_needed: int) -> None:
    """A cell too many or too few would move values into the wrong columns."""
    spare = cells.columns[-1]
    for line in cells.index[cells[spare].notna()][:1]:
        raise TercetError(f"{path}:{line}: more than {spare} cells")
    for line in cells.index[cells.loc[:, last_needed:].isna().all(axis=1)][:1]:
        raise TercetError(f"{path}:{line}: the record ends before column {last_needed + 1}")


def _numbers(path: Path, column: str, cells: pd.Series, decimal: str | None) -> pd.Series:
    if pd.api.types.is_numeric_dtype(cells):
        return cells.astype(np.float64)
    text = cells.astype("string").str.strip().str.replace("\N{MINUS SIGN}", "-").replace("", None)
    plain = text.str.translate(str.maketrans(",.", ".,")) if decimal == "," else text
    if decimal:  # only then can the other mark be known to group thousands
        plain = plain.mask(plain.str.fullmatch(_GROUPED, na=False), plain.str.replace(r"[^-+.\d]", "", regex=True))
    numbers = pd.to_numeric(plain, errors="coerce").astype(np.float64)
    for line in cells.index[numbers.isna() & text.notna()][:1]:
        raise TercetError(
            f"{path}:{line}: column {column!r}: {text[line][:40]!r} is not a plain number such as 1234{decimal or '.'}5"
        )
    return numbers


def _text(cells: pd.Series) -> pd.Series:
    return cells.astype("str").fillna("").str.strip().astype("category")
