"""A file's content, opened by the module for its format. The format is told from the content."""

import re

from kpiloop.domain.errors import InvalidInput
from kpiloop.sources.files.formats import (
    annotated_csv,
    delimited,
    line_protocol,
    parquet,
    unsupported,
    workbook,
)
from kpiloop.sources.files.formats.cells import Cells
from kpiloop.sources.files.sheet import FileOptions, damaged

__all__ = ["Cells", "load"]


def load(content: bytes, options: FileOptions) -> tuple[list[Cells], list[str]]:
    """The tables in a file, and the worksheets that hold none."""
    with damaged():
        if content.startswith(b"PK\x03\x04") and b"xl/workbook.xml" in content:
            return workbook.load(content)
        if content.startswith(b"PAR1"):
            return [parquet.load(content)], []
        unsupported.refuse(content)
        text = _decoded(content, options.encoding)
        # A line of a text file ends in any of three ways, and patterns know only one.
        head = re.sub("\r\n?", "\n", text[:65_536])
        for module in (annotated_csv, line_protocol):
            if module.SIGNATURE.search(head):
                text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
                return [module.load(text, options)], []
        return [delimited.load(text, text.encode() if options.encoding else content, options)], []


def _decoded(content: bytes, encoding: str | None) -> str:
    try:
        text = content.decode(encoding or "utf-8-sig").removeprefix("\ufeff")
    except UnicodeError:
        text = None
    if text is None or "\0" in text[:10]:
        raise InvalidInput(
            f"is not {encoding or 'UTF-8'} text; name its encoding with --encoding, such as cp1252 or utf-16"
        )
    return text
