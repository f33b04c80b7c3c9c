"""What a program prints around its values: a time stamp or a tag in front, names, units, an end mark.

One pattern is learnt from the commonest shape of line. It turns those lines into plain delimited ones.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from svmgate.data.grid import Request, distinct, shown, strings
from svmgate.data.text.decoding import CUT, one_cell
from svmgate.data.text.headers import UNIT
from svmgate.models.words import folded

_STAMP = (
    r"(?:\d+[-/.]\d+[-/.]\d+[ T]|[A-Z][a-z]{2} +\d+ )?"
    r"\d\d?:\d\d(?::\d\d)?(?:[.:]\d+)?(?:,\d{3})?(?: ?[AP]M|Z| ?[-+]\d\d:?\d\d| UTC)?"
)
_COLOUR = r"\x1b\[[\d;]*m"
_MARKERS = (
    _COLOUR,
    # A time, unless it is a cell of its own.
    rf"(?>{_STAMP})(?=[ >:]|->|\t[^\t]*,[^\t]*,[^\t]*$)",
    # Brackets and arrows.
    rf"\[[^\]]*\]|<\w+>|[(<]{_STAMP}[)>]|\( *[\d.]+\)(?= )|[-=]>+|>+(?= |\D)|(?<= )[-|](?= )",
    # A start mark.
    r"[@#!*~]+(?=[-+]?\.?\d)",
    # A word in front of those, or between dashes.
    r"[\w$./]+(?= *[-=]?>+ | *[-=]>| +[\[(][\d.]+[\])] | - \w+ - )|(?<= - )\w+(?= - )",
    # A word with a colon, unless it names one value of several.
    r"[^\W\d][\w./]*:(?= *\w+ *[:=]|[^:=]*$)(?![/\\])|[^\W\d]+(?: [^\W\d]+)+:(?=[^:=]*$)",
    # Whatever else shares the first cell with a number.
    rf"(?!{_STAMP})(?:(?![:=] *[-+]?\d)[^,;|\t])*"
    r"(?:(?<!\d)[:=>\])$]|\d\d\d:|\d[:>\])](?= ))(?= *[-+]?\.?\d[^:=]*$)",
    r"(?:\d{3,}|\d+\.\d+|\d[\d.]* ?[mu]?s)(?= -?\d[^ ;\t]*,[^;\t]*,[^;\t]*$)",
)
_LINE = re.compile(
    rf"(?P<lead>(?:(?:{'|'.join(_MARKERS)}):?[ \t]*+)*)(?![,;|\t])"
    r"(?P<open>b'(?=.*'$)|/\*|[(\[{<](?=[^()\[\]{}]*[)\]}>][;,]?$))?(?P<body>.+?)"
    rf"(?P<tail>(?(open)(?:\\[rn])*(?:[)\]}}>']|\*/),?)(?: *;)?(?:{_COLOUR})?)"
)
_LEAD_TOKEN = re.compile(rf"(?P<stamp>{_STAMP})|(?P<number>\d[\d.]*)|(?P<word>[^\W\d]\w*)|(?P<mark>\S)")
_WORD = r'(?![(\[]? ?[-+]?\.?\d)[^\s,;|:="]++'
_NAME = rf'"?(?:{_WORD})(?: \d+| [(\[][^\s:=]+)?"? *[:=](?![/\\])'
# As in X36.3 Y-0.4.
_BARE_NAME = r"[^\W\d]+(?= ?[-+]?\.?\d)"
_NUMBER = r"0x[\da-fA-F]+|[-+]?(?:\d+(?:MARK\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_TOKEN = (
    rf"(?P<stamp>{_STAMP}|\d+[-/]\d+[-/]\d+)|(?P<name>NAME)|(?P<number>{_NUMBER})"
    rf'|(?P<unit>(?<=\d)(?!-){_WORD}|(?<=\d )(?:{UNIT})(?=[\s,;|"]))'
    rf"|(?P<word>{_WORD}(?: (?!{_NAME}){_WORD})*)|(?P<mark>[^ ])"
)
_AROUND_NAMES = "\"'&:= "
_BLANKS = "[ \t]*"
_UNNAMED = "value "
_VALUES = {"stamp": r"[^,;|\t]*?", "number": r"[^,;|\s:=]*?", "word": r'[^,;|\t:="]*?'}
# With digits in its last part only, it cannot swallow a line that has run into it.
_SHORT_WORD = r'[^,;|\t:="\d]*?[^,;|\s:="]*?'
SAMPLE_LINES, LONGEST_LINE = 200, 4000
# More values than this, each with the same word beside it, are readings and no categories.
MANY = 20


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
        parts = _LINE.fullmatch(line.strip()[:LONGEST_LINE])
        body = parts["body"] if parts and not re.fullmatch(rf"{_STAMP}\W*", line) else ""
        if not body or body.startswith("#"):
            return body.replace('"', "")
        if not (self.names or re.search(r'(^|[,;|\t])\s*[-+.]?\d|"', body)):
            return re.sub("[,;|]", "\t", body) if self.separator == "\t" else body
        return one_cell(CUT * bool(re.search(r"\d", body)) + line.strip())


@dataclass(frozen=True)
class _Token:
    """What all lines of one shape have at one place."""

    kind: str
    sequence: list[str]

    @cached_property
    def texts(self) -> Counter[str]:
        return Counter(self.sequence)

    @property
    def falls(self) -> int:
        return sum((len(b), b) < (len(a), a) for a, b in pairwise(self.sequence))

    @property
    def usual(self) -> str:
        return self.texts.most_common(1)[0][0]

    @property
    def varies(self) -> bool:
        return 20 * self.texts[self.usual] < 19 * self.texts.total()


def find_wrapping(head: str, request: Request) -> Wrapping | None:
    lines = head.split("\n")
    # Lines from all over show which words are values, even where the labels come in runs.
    lines = [line.strip(" \0") for line in lines[:: len(lines) // SAMPLE_LINES | 1]]
    lines = [line for line in lines if re.search(r"\d", line) and not re.match(r"#(?!-?\d)", line)]
    parts = [found for line in lines if len(line) < LONGEST_LINE and (found := _LINE.fullmatch(line))]
    parts = _commonest(parts, lambda one: (_shape(_LEAD_TOKEN, one["lead"]), one["open"], one["tail"]))
    if not parts or 2 * len(parts) < len(lines):
        return None
    first = _commonest(parts, lambda one: _outline(one["body"]))[-1]
    lead, opening, body, tail = (first[key] or "" for key in ("lead", "open", "body", "tail"))
    front = _tokens(_LEAD_TOKEN, [one["lead"] for one in parts])
    top = head.lstrip().partition("\n")[0]
    headed = bool(re.fullmatch(r"(?!.*[,;|\t ][-+]?\d)\D.*[,;|\t].*", top))
    if lead and ((headed and lead == "#") or not _is_lead(first, front, len(parts), lines)):
        return None
    bodies = [one["body"] for one in parts]
    fields, names = _fields(bodies, body, request, headed)
    if not fields:
        fields, names = _bare_fields(bodies, body, request, top if headed else None)
    separator = "\t" if fields else next((mark for mark in "\t;,|" if mark in body), " ")
    if not fields:
        # In a table, a time is a column like any other, and a semicolon may end each cell.
        lead = "" if separator == " " and re.fullmatch(rf"(?:{_STAMP} +)+", lead) and " " in body else lead
        tail = "" if not opening and (";" in body or re.fullmatch(r"[-+]?\d+,\d+", body)) else tail
    if not (lead or opening or tail.strip() == ";" or fields):
        return None
    start, tags = _front(front, request) if lead else ("", 0)
    pattern = f"^[ \t\\x00]*{start}{re.escape(opening)}{fields or '(?P<rest>.+?)'}{re.escape(tail)}{_BLANKS}$"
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
    if request.signal or line["open"] or line["tail"] or re.search(_STAMP, line["lead"]):
        return False
    headed = len(header) == len(own) and not any(re.search(r"^\W?\d|[:=]", name) for name in header)
    apart = line["lead"].endswith("\t") or (blanks and line["lead"].endswith(" "))
    few = 1 < max(map(len, changed), default=0) <= min(MANY, len(rows) / 4)
    return few and (headed or (apart and not re.search(_NAME, line["body"])))


def _is_lead(line: re.Match[str], tokens: list[_Token], count: int, lines: list[str]) -> bool:
    """Whether what `count` of the lines have in front is no part of a table's first cell, as in A->B."""
    if not (cells := len(re.findall("[,;|\t]", line[0]))):
        return True
    as_long = sum(len(re.findall("[,;|\t]", other)) == cells for other in lines)
    if count < 0.8 * as_long or "//" in line["lead"]:
        return False
    changing = [token for token in tokens if token.varies and token.kind != "stamp"]
    if re.match(rf"[-+]?\.?\d|{_NAME}|(?:{_WORD} )+[-+]?\d", line["body"]) or line["open"]:
        numbered = any(token.kind == "word" and re.search(r"\d", token.usual) for token in changing)
        return line["lead"].endswith(" ") or not numbered
    closed = re.search(r"([>\]:|] *|- |\d{3} |\t)$", line["lead"])
    return bool(closed) and all(token.kind == "number" for token in changing)


def _shape(tokens: re.Pattern[str], text: str) -> tuple[str | None, ...]:
    kinds = ((token.lastgroup, token[0]) for token in tokens.finditer(text))
    return tuple(text if kind in ("mark", "name") else kind for kind, text in kinds)


def _commonest[T](items: list[T], key: Callable[[T], Hashable]) -> list[T]:
    alike = defaultdict[Hashable, list[T]](list)
    for item in items:
        alike[key(item)].append(item)
    # Of a title and a row, the row comes last.
    return max(reversed(alike.values()), key=len, default=[])


def _tokens(tokens: re.Pattern[str], texts: list[str]) -> list[_Token]:
    places = zip(*map(tokens.finditer, texts), strict=True)
    return [_Token(str(found[0].lastgroup), [one[0] for one in found]) for found in places]


def _front(tokens: list[_Token], request: Request) -> tuple[str, int]:
    """The pattern, and how many values it gives: a tag that takes a few values may be the label."""
    pattern, tags = "", 0
    for token in tokens:
        general = {"stamp": _STAMP, "number": r"-?\d[\d.]*", "word": r"[\pL_][\pL\w]*"}.get(token.kind)
        few = token.varies and 4 * len(token.texts) <= len(token.sequence) and not request.signal
        # A number that neither counts nor keeps time is a reading.
        few |= token.kind == "number" and token.falls > len(token.sequence) / 3 > MANY / 3
        if token.kind == "stamp":
            pattern += f"(?:{general})" if "<stamp>" in pattern else f"(?P<stamp>{general})"
        elif general and (few or token.usual in request.words) and (token.kind == "word" or not pattern):
            pattern, tags = pattern + f"(?P<tag{tags}>{general})", tags + 1
        else:
            pattern += general if general and token.kind == "number" else re.escape(token.usual)
        pattern += _BLANKS
    return pattern, tags


def _kind(before: _Token, token: _Token, after: _Token, last: bool, request: Request) -> str:
    """A word is a value, or else a unit or other text that every line has."""
    if token.kind != "word" or token.varies or token.usual in request.words or before.kind == "name":
        return token.kind
    if last and before.kind == "number" and re.fullmatch(UNIT, token.usual):
        return "unit"
    return "word" if last or before.kind == after.kind == "mark" else "text"


def _bare_fields(bodies: list[str], body: str, request: Request, header: str | None) -> tuple[str, list[str]]:
    """`_fields` for names without a colon. Codes such as A11 are few, or stand beside plain numbers."""
    if len(re.findall(_BARE_NAME, re.sub(r"\d[eE][-+]?\d|0x\w+", "0", body))) < 2 or re.search(_STAMP, body):
        return "", []
    pattern, names = _fields(bodies, body, request, False, _BARE_NAME)
    if not names or any(name.startswith(_UNNAMED) for name in names[1:-1]):
        return "", []
    if header and not pc.match_substring_regex(strings([header]), pattern)[0].as_py():
        return "", []
    if request.answered:
        return (pattern, names) if request.names & set(map(folded, names)) else ("", [])
    found = pc.extract_regex(strings(bodies), f"^{pattern}$").flatten()
    named = [values for name, values in zip(names, found, strict=True) if not name.startswith(_UNNAMED)]
    many = sum(pc.count_distinct(values).as_py() > MANY for values in named)
    return (pattern, names) if many > 1 or request.signal else ("", [])


def _fields(
    bodies: list[str], body: str, request: Request, headed: bool, naming: str = _NAME
) -> tuple[str, list[str]]:
    """The pattern of values that have names or units, and those names. `body` is a usual one."""
    if not re.search(rf"{naming}|[:=]|\d ?[^\d\s,;|.eE]|[^\W\d] [-+]?\d", re.sub(_STAMP, "", body)):
        return "", []
    commas = "," in body and not re.search(r"\d\.\d|(?<!\d),|,(?!\d)|,\d+,", body)
    tokeniser = re.compile(_TOKEN.replace("MARK", "," if commas else r"\.").replace("NAME", naming))
    alike = _commonest(bodies, lambda text: _shape(tokeniser, text))
    edge = _Token("mark", ["|"])
    tokens = [edge, *_tokens(tokeniser, alike), edge]
    pattern, names, name, units = "", list[str](), "", list[_Token]()
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        kind = _kind(before, token, after, after is edge, request)
        if kind in _VALUES:
            value = r"[^;|\s:=]*?" if commas and kind == "number" else _VALUES[kind]
            if kind == "word" and not any(re.search(r"\d.* ", text) for text in token.texts):
                value = _SHORT_WORD
            gap = "[ \t]" if pattern.endswith(f"?){_BLANKS}") else ""
            pattern += f"{gap}(?P<value{len(names)}>{value}){_BLANKS}"
            names, name = [*names, name], ""
            continue
        pattern += re.escape(token.usual) + _BLANKS
        if kind == "name":
            name = f"{name} {token.usual.strip(_AROUND_NAMES)}".strip()
        elif kind == "text" and after.kind == "name":
            name = token.usual
        elif kind == "unit" and not token.varies:
            # A word after whole numbers may make them labels or ids, as in 1200rpm or 17a.
            known = re.fullmatch(UNIT, token.usual) and (after is not edge or len(names) == 1)
            units += [before] if known or units or not before.usual.isdecimal() else []
        elif before is edge and after.kind == "number" and "," in body and len(token.usual) > 2:
            units += [after] if token.usual.isupper() or not headed else []
    if 2 * len(alike) < len(bodies):
        return "", []
    named = [name for name in names if name]
    if len(named) > 1 and (names[0] or 2 * len(named) >= len(names)):
        # Several values under one name, or a label after them, go by its name and a count.
        return pattern, [name or f"{_UNNAMED}{at}" for at, name in enumerate(names)]
    many = any(len(number.texts) > MANY or request.answered or request.signal for number in units)
    cells = max(len(body.split(mark)) for mark in ";|\t" + "," * (not commas))
    plain = not (many or len(units) > 1) or cells not in (1, len(names))
    return "" if plain else pattern, []
