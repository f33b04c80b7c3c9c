"""One pattern is learnt from the commonest shape of line. It turns those lines into plain delimited ones."""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from svmgate.data.grid import Request, distinct, shown, strings
from svmgate.data.text.decoding import CUT, one_cell
from svmgate.data.text.wrapping.fields import bare_fields, named_fields
from svmgate.data.text.wrapping.lead import LEAD_TOKEN, LINE, is_lead, lead_pattern
from svmgate.data.text.wrapping.tokens import (
    BLANKS,
    MANY,
    NAME,
    STAMP,
    commonest,
    shape,
    tokens_of,
)

SAMPLE_LINES, LONGEST_LINE = 200, 4000


@dataclass(frozen=True)
class Wrapping:
    """`pattern` has a group for each value, or one for them all, and may have one for the time `stamp`."""

    pattern: str
    separator: str
    names: tuple[str, ...] | None
    remark: str

    def remove(self, chunk: str, stamps: list[pa.Array] | None) -> str:
        """The same lines, plain. One that lacks the wrapping becomes a single cell, unless it is a header."""
        lines = pc.split_pattern(strings([chunk.removesuffix("\n")]), "\n").flatten()
        found = pc.extract_regex(lines, self.pattern)
        groups = dict(zip(found.type.names, found.flatten(), strict=True))
        if (times := groups.pop("stamp", None)) is not None and stamps is not None:
            stamps.append(times)
        plain = pc.binary_join_element_wise(*groups.values(), strings([self.separator])[0])
        if "'" in chunk and re.search(r"\\[(\[]\(\?P<rest>", self.pattern):
            # Python prints the text in a tuple or a list in single quotes.
            plain = pc.replace_substring(plain, "'", '"')
        others = strings([self._other(line) for line in lines.filter(pc.is_null(found)).to_pylist()])
        return "\n".join(pc.replace_with_mask(plain, pc.is_null(found), others).to_pylist()) + "\n"

    def _other(self, line: str) -> str:
        parts = LINE.fullmatch(line.strip()[:LONGEST_LINE])
        body = parts["body"] if parts and not re.fullmatch(rf"{STAMP}\W*", line) else ""
        if not body or body.startswith("#"):
            return body.replace('"', "")
        if not (self.names or re.search(r'(^|[,;|\t])\s*[-+.]?\d|"', body)):
            return re.sub("[,;|]", "\t", body) if self.separator == "\t" else body
        return one_cell(CUT * bool(re.search(r"\d", body)) + line.strip())


def find_wrapping(head: str, request: Request) -> Wrapping | None:
    lines = head.split("\n")
    # Lines from all over show which words are values, even where the labels come in runs.
    lines = [line.strip(" \0") for line in lines[:: len(lines) // SAMPLE_LINES | 1]]
    lines = [line for line in lines if re.search(r"\d", line) and not re.match(r"#(?!-?\d)", line)]
    parts = [found for line in lines if len(line) < LONGEST_LINE and (found := LINE.fullmatch(line))]
    parts = commonest(parts, lambda one: (shape(LEAD_TOKEN, one["lead"]), one["open"], one["tail"]))
    if not parts or 2 * len(parts) < len(lines):
        return None
    first = commonest(parts, lambda one: _outline(one["body"]))[-1]
    lead, opening, body, tail = (first[key] or "" for key in ("lead", "open", "body", "tail"))
    front = tokens_of(LEAD_TOKEN, [one["lead"] for one in parts])
    top = head.lstrip().partition("\n")[0]
    headed = bool(re.fullmatch(r"(?!\W*\d|.*[,;|\t ][-+]?\d).+[,;|\t].*", top))
    if lead and ((headed and lead == "#") or not is_lead(first, front, len(parts), lines)):
        return None
    bodies = [one["body"] for one in parts]
    fields, names = named_fields(bodies, body, request, headed)
    if not fields:
        fields, names = bare_fields(bodies, body, request, top if headed else "")
    separator = "\t" if fields else next((mark for mark in "\t;,|" if mark in body), " ")
    if not fields:
        # In a table, a time is a column like any other, and a semicolon may end each cell.
        lead = "" if separator == " " and re.fullmatch(rf"(?:{STAMP} +)+", lead) and " " in body else lead
        tail = "" if not opening and (";" in body or re.fullmatch(r"[-+]?\d+,\d+", body)) else tail
    if not (lead or opening or tail.strip() == ";" or fields):
        return None
    start, tags = lead_pattern(front, request) if lead else ("", 0)
    pattern = f"^[ \t\\x00]*{start}{re.escape(opening)}{fields or '(?P<rest>.+?)'}{re.escape(tail)}{BLANKS}$"
    plain = pc.extract_regex(strings([first[0]]), pattern)[0].as_py() or {}
    if _has_categories(first, "\t".join(plain.values()), [one[0] for one in parts], top, request):
        return None
    remark = f"Took the values out of lines such as {shown(first[0])}."
    return Wrapping(pattern, separator, distinct(["tag"] * tags + names) if names else None, remark)


def _outline(text: str) -> str:
    return re.sub(r"[^\W\d]+", "a", re.sub(r"[-+.\d ]+", "0", text))


def _has_categories(line: re.Match[str], values: str, lines: list[str], top: str, request: Request) -> bool:
    """Whether the cells that are none of the `values` of this line are a table's words, as 5 kg or [0-10]."""
    blanks = not re.search("[,;|\t]", line[0])
    cells = re.compile(r"\s+" if blanks else " *[,;|\t] *").split
    own, header, plain = cells(line[0]), cells(top), cells(values)
    rows = [row for row in map(cells, lines) if len(row) == len(own)]
    changed = [
        {row[at] for row in rows} for at, cell in enumerate(own) if own.count(cell) > plain.count(cell)
    ]
    if request.answered:
        return any(words & request.words for words in changed)
    if request.signal or line["open"] or line["tail"] or re.search(STAMP, line["lead"]):
        return False
    headed = len(header) == len(own) and not any(re.search(r"^\W?\d|[:=]", name) for name in header)
    apart = line["lead"].endswith("\t") or (blanks and line["lead"].endswith(" "))
    few = 1 < max(map(len, changed), default=0) <= min(MANY, len(rows) / 4)
    return few and (headed or (apart and not re.search(NAME, line["body"])))
