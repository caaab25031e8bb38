"""The files in folders and zip archives, their content, and the entity that each one's name gives."""

import gzip
import io
import os
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from kpiloop.domain.errors import InvalidInput
from kpiloop.sources.files.errors import check_limit, damaged, in_file

MAX_FILES = 2_000_000
MAX_BYTES = 1 << 30  # of one file, once unpacked
MAX_ARCHIVE_BYTES = 32 << 30  # of all the files in one zip

READ = r"csv|tsv|xlsx|xlsm|parquet|pq|lp|line|xml|zip"
# A 3GPP file is known by its name, which need not end in .xml.
IN_FOLDERS = re.compile(rf"(?i)\.(?:{READ})(?:\.gz)?$|^[A-D]\d{{8}}\.\d{{4}}")
NOT_READ = re.compile(
    r"(?i)\.(?:xls|xlsb|ods|json|jsonl|txt|dat|ulg|bin|bag|h5|7z|rar|tar|tgz|gz|bz2|xz|zst)$"
)
EXTENSIONS = re.compile(rf"(?i)(?<=.)(?:\.(?:{READ}|txt|dat|gz))+$")
HIDDEN = (".", "~$", "__MACOSX")


class File(NamedTuple):
    path: Path  # in an archive, as if the archive were a folder
    named: bool  # by the user, and not found in a folder or an archive
    unzip: Callable[[], bytes] | None = None

    def content(self) -> bytes:
        with damaged():
            content = self.unzip() if self.unzip else _read(self.path)
            if content.startswith(b"\x1f\x8b"):
                stream, blocks, size = gzip.GzipFile(fileobj=io.BytesIO(content)), [], 0
                while block := stream.read(16 * len(content)):
                    check_limit(size := size + len(block), MAX_BYTES, "bytes")
                    blocks.append(block)
                content = b"".join(blocks)
        if not content:
            raise InvalidInput("is empty")
        return content


def _read(path: Path) -> bytes:
    with io.FileIO(path) as file:  # a buffer costs more than reading a small file
        check_limit(os.fstat(file.fileno()).st_size, MAX_BYTES, "bytes")
        return file.readall()


class Finder:
    def __init__(self) -> None:
        self.not_read: list[Path] = []  # files in folders that may hold data, in a format that is not read
        self._archive = lru_cache(16)(zipfile.ZipFile)  # there may be more than can be open at once

    def files(self, paths: Iterable[Path]) -> list[File]:
        files: dict[str, File] = {}
        for path in paths:
            before, empty = len(self.not_read), True
            for file in self._in_folder(path) if path.is_dir() else self._unpacked(path, True):
                files.setdefault(os.path.abspath(file.path), file)  # noqa: PTH100 - a link keeps its own name
                empty = False
                if len(files) > MAX_FILES:
                    raise InvalidInput(
                        f"{path}: is over the limit of {MAX_FILES:,} files; read fewer at a time"
                    )
            if empty:
                others = self.not_read[before:]
                raise InvalidInput(
                    f"{path}: has no CSV, XLSX, Parquet, line protocol or 3GPP XML file; "
                    + (f"to try another file, name it, such as {others[0]}" if others else "check the path")
                )
        return list(files.values())

    def _wanted(self, path: Path) -> bool:
        if path.name.startswith(HIDDEN):
            return False
        if not (wanted := bool(IN_FOLDERS.search(path.name))) and NOT_READ.search(path.name):
            self.not_read.append(path)
        return wanted

    def _in_folder(self, path: Path) -> Iterator[File]:
        def refuse(error: OSError) -> None:
            raise InvalidInput(f"{error.filename}: cannot be read: {error.strerror}")

        found: list[Path] = []
        for folder, inner, names in os.walk(path, onerror=refuse):
            inner[:] = [name for name in inner if not name.startswith(HIDDEN)]
            found += filter(self._wanted, map(Path(folder).joinpath, names))
            if len(found) > MAX_FILES:
                break
        for one in sorted(found, key=lambda one: one.parts):
            yield from self._unpacked(one, False)

    def _unpacked(self, path: Path, named: bool) -> list[File]:
        """The files in a zip archive, or else the file itself."""
        if not (
            path.name.lower().endswith(".zip") or (named and path.is_file() and zipfile.is_zipfile(path))
        ):
            return [File(path, named)]
        with in_file(path), damaged():
            members = {one.filename: one for one in self._archive(path).infolist() if not one.is_dir()}
            if "[Content_Types].xml" in members or "mimetype" in members:  # an office document
                return [File(path, named)]
            check_limit(sum(one.file_size for one in members.values()), MAX_ARCHIVE_BYTES, "bytes unpacked")
        inside = {name: path / name.lstrip("/") for name in sorted(members) if "__MACOSX" not in name}
        return [
            File(one, False, partial(self._unzip, path, name))
            for name, one in inside.items()
            if self._wanted(one)
        ]

    def _unzip(self, path: Path, name: str) -> bytes:
        archive = self._archive(path)
        member = archive.getinfo(name)
        check_limit(member.file_size, MAX_BYTES, "bytes")
        if member.flag_bits & 1:
            raise InvalidInput("is protected by a password; unpack the archive first")
        with archive.open(member) as file:
            return file.read(member.file_size)


def entity_names(paths: list[Path]) -> list[str]:
    """Each file's name without extensions, with enough of its path to make it unique."""
    names = [EXTENSIONS.sub("", path.name) for path in paths]
    counts, repeated = Counter(names), defaultdict(list)
    for index, name in enumerate(names):
        if counts[name] > 1:
            repeated[name].append(index)
    for indices in repeated.values():
        root = os.path.commonpath([paths[index].absolute().parent for index in indices])
        whole = [paths[index].absolute().relative_to(root).as_posix() for index in indices]
        short = [EXTENSIONS.sub("", one) for one in whole]
        for index, name in zip(indices, short if len(set(short)) == len(short) else whole, strict=True):
            names[index] = name
    return [os.fsencode(name).decode(errors="backslashreplace") for name in names]
