"""A file's content, opened by the module for its format. The format is told from the content."""

import re
from contextlib import suppress

from kpiloop.domain.errors import InvalidInput
from kpiloop.sources.files.errors import damaged
from kpiloop.sources.files.formats import (
    annotated_csv,
    delimited,
    line_protocol,
    parquet,
    unsupported,
    workbook,
)
from kpiloop.sources.files.formats.cells import Cells, head_of
from kpiloop.sources.files.options import FileOptions

__all__ = ["Cells", "load"]


def load(content: bytes, options: FileOptions) -> tuple[list[Cells], list[str]]:
    """The tables in a file, and the worksheets that hold none."""
    with damaged():
        if content.startswith(b"PK\x03\x04") and b"xl/workbook.xml" in content:
            return workbook.load(content)
        if content.startswith(b"PAR1"):
            return [parquet.load(content)], []
        unsupported.refuse(content)
        content = _as_utf8(content, options.encoding)
        # A line of a text file ends in any of three ways, and patterns know only one.
        head = re.sub("\r\n?", "\n", head_of(content, 65_536))
        for module in (annotated_csv, line_protocol):
            if module.SIGNATURE.match(head):
                if b"\r" in content:
                    content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
                return [module.load(content, options)], []
        return [delimited.load(content, options)], []


def _as_utf8(content: bytes, encoding: str | None) -> bytes:
    """With no byte order mark. ASCII is UTF-8 as it stands, so most files need no copy."""
    with suppress(UnicodeError):
        if encoding or not content.isascii():
            content = content.decode(encoding or "utf-8").removeprefix("\ufeff").encode()
        if b"\0" not in content[:10]:
            return content
    raise InvalidInput(
        f"is not {encoding or 'UTF-8'} text; name its encoding with --encoding, such as cp1252 or utf-16"
    )
