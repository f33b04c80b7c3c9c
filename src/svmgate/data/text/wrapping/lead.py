"""What a line has in front of its values, such as a time stamp or a tag, and brackets around them."""

import re

from svmgate.data.grid import Request
from svmgate.data.text.wrapping.tokens import (
    BLANKS,
    MANY,
    NAME,
    STAMP,
    WORD,
    Token,
)

_COLOUR = r"\x1b\[[\d;]*m"
_MARKERS = (
    _COLOUR,
    # A time, unless it is a cell of its own.
    rf"(?>{STAMP})(?=[ >:]|->|\t[^\t]*,[^\t]*,[^\t]*$)",
    # Brackets and arrows.
    rf"\[[^\]]*\]|<\w+>|[(<]{STAMP}[)>]|\( *[\d.]+\)(?= )|[-=]>+|>+(?= |\D)|(?<= )[-|](?= )",
    # A start mark.
    r"[@#!*~]+(?=[-+]?\.?\d)",
    # A word in front of those, or between dashes.
    r"[\w$./]+(?= *[-=]?>+ | *[-=]>| +[\[(][\d.]+[\])] | - \w+ - )|(?<= - )\w+(?= - )",
    # A word with a colon, unless it names one value of several.
    r"[^\W\d][\w./]*:(?= *\w+ *[:=]|[^:=]*$)(?![/\\])|[^\W\d]+(?: [^\W\d]+)+:(?=[^:=]*$)",
    # Whatever else shares the first cell with a number.
    rf"(?!{STAMP})(?:(?![:=] *[-+]?\d)[^,;|\t])*"
    r"(?:(?<!\d)[:=>\])$]|\d\d\d:|\d[:>\])](?= ))(?= *[-+]?\.?\d[^:=]*$)",
    r"(?:\d{3,}|\d+\.\d+|\d[\d.]* ?[mu]?s)(?= -?\d[^ ;\t]*,[^;\t]*,[^;\t]*$)",
)
LINE = re.compile(
    rf"(?P<lead>(?:(?:{'|'.join(_MARKERS)}):?[ \t]*+)*)(?![,;|\t])"
    r"(?P<open>b'(?=.*'$)|/\*|[(\[{<](?=[^()\[\]{}]*[)\]}>][;,]?$))?(?P<body>.+?)"
    rf"(?P<tail>(?(open)(?:\\[rn])*(?:[)\]}}>']|\*/),?)(?: *;)?(?:{_COLOUR})?)"
)
LEAD_TOKEN = re.compile(rf"(?P<stamp>{STAMP})|(?P<number>\d[\d.]*)|(?P<word>[^\W\d]\w*)|(?P<mark>\S)")


def is_lead(line: re.Match[str], tokens: list[Token], count: int, lines: list[str]) -> bool:
    """Whether what `count` of the lines have in front is no part of a table's first cell, as in A->B."""
    if not (cells := len(re.findall("[,;|\t]", line[0]))):
        return count >= 0.8 * sum(len(other.split()) == len(line[0].split()) for other in lines)
    as_long = sum(len(re.findall("[,;|\t]", other)) == cells for other in lines)
    if count < 0.8 * as_long or "//" in line["lead"]:
        return False
    changing = [token for token in tokens if token.varies and token.kind != "stamp"]
    if re.match(rf"[-+]?\.?\d|{NAME}|(?:{WORD} )+[-+]?\d", line["body"]) or line["open"]:
        numbered = any(token.kind == "word" and re.search(r"\d", token.usual) for token in changing)
        return line["lead"].endswith(" ") or not numbered
    closed = re.search(r"([>\]:|] *|- |\d{3} |\t)$", line["lead"])
    return bool(closed) and all(token.kind == "number" for token in changing)


def lead_pattern(tokens: list[Token], request: Request) -> tuple[str, int]:
    """The pattern, and how many values it gives: a tag that takes a few values may be the label."""
    pattern, tags = "", 0
    for token in tokens:
        general = {"stamp": STAMP, "number": r"-?\d[\d.]*", "word": r"[\pL_][\pL\w]*"}.get(token.kind)
        few = token.varies and 4 * len(token.texts) <= len(token.sequence) and not request.signal
        # A number that neither counts nor keeps time is a reading.
        few |= token.kind == "number" and token.falls > len(token.sequence) / 3 > MANY / 3
        if token.kind == "stamp":
            pattern += f"(?:{general})" if "<stamp>" in pattern else f"(?P<stamp>{general})"
        elif general and (few or token.usual in request.words) and (token.kind == "word" or not pattern):
            pattern, tags = pattern + f"(?P<tag{tags}>{general})", tags + 1
        else:
            pattern += general if general and token.kind == "number" else re.escape(token.usual)
        pattern += BLANKS
    return pattern, tags
