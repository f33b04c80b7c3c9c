"""A text file's bytes as chunks of whole lines. chardet names the encoding."""

import bz2
import gzip
import io
import lzma
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import chardet

from svmgate.base.errors import BadInput
from svmgate.data.grid import MAX_LINE

COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# One code page only: a few accents among numbers are too little to tell code pages apart.
ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
CHUNK = 4 << 20
# This is added to what is left of a row, which makes it a word that is no title.
CUT = "..."
_PRINTABLE = bytes(range(32, 127)) + b"\t\r\n"
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f\x7f]|^[\x80-\xff]{3,}[-\d]")
# No Western word has four accents in a row, and Windows-1252 has no such characters.
_FOREIGN = re.compile(rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]")
_UNDECODED = re.compile("[\udc80-\udcff]")


def open_bytes(path: Path) -> IO[bytes]:
    return COMPRESSED.get(path.suffix.lower(), open)(path, "rb")


def read_chunks(path: Path, remarks: list[str]) -> Iterator[str]:
    """A line that cannot be decoded comes as `one_cell`, so that it is never taken for a row."""
    with open_bytes(path) as file:
        raw = file.read(CHUNK)
    quiet = _without_noise(raw)
    found = chardet.detect(quiet, include_encodings=ENCODINGS, max_bytes=CHUNK, compat_names=False)[
        "encoding"
    ]
    if found == "cp1252":
        if _FOREIGN.search(quiet):
            raise BadInput("its text is neither Unicode nor Windows-1252; save it as UTF-8")
        remarks.append("Read the text as Windows-1252, since it is not Unicode.")
    encoding = "utf-8-sig" if found in (None, "ascii", "utf-8") else found
    undecoded = _UNDECODED.search
    with io.TextIOWrapper(open_bytes(path), encoding, "surrogateescape" if found else "strict") as file:
        while chunk := file.read(CHUNK):
            chunk += (end := file.readline(MAX_LINE))
            if len(end) == MAX_LINE:
                raise BadInput(f"it has a line longer than the limit of {MAX_LINE >> 20} MiB")
            # A quoted cell may hold line breaks.
            if '"' in chunk and chunk.count('"') % 2:
                for _ in range(100):
                    chunk += (end := file.readline(MAX_LINE))
                    if end.count('"') % 2 or len(chunk) > 2 * CHUNK:
                        break
            if not chunk.isascii() and undecoded(chunk):
                lines = chunk.split("\n")
                chunk = "\n".join([one_cell(x) if not x.isascii() and undecoded(x) else x for x in lines])
            yield chunk


def one_cell(line: str) -> str:
    line = _UNDECODED.sub("\ufffd", line.strip().strip('"').replace('"', "'"))
    return f'"{line}"'


def _without_noise(raw: bytes) -> bytes:
    """A serial line gives stray bytes while a chip starts, and those say nothing of the encoding."""
    if not raw.translate(None, _PRINTABLE):
        return raw
    lines = [line for line in raw.splitlines() if line]

    def marks(line: bytes) -> int:
        return len(line) - len(line.translate(None, b",;\t| "))

    some = lines[:2000]
    fewest = min((n for n, often in Counter(map(marks, some)).items() if 10 * often > len(some)), default=0)
    odd = {line for line in lines if line.translate(None, _PRINTABLE)}
    noise = {x for x in odd if _CONTROL.search(x) or (marks(x) < fewest and _FOREIGN.search(x))}
    kept = [line for line in lines if line not in noise]
    # UTF-16 has control bytes on every line.
    return b"\n".join(kept) if 0.7 * len(lines) < len(kept) < len(lines) else raw
