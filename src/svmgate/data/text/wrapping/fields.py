"""Values that have names or units beside them, as in ax:264mg."""

import re

import pyarrow.compute as pc

from svmgate.data.grid import Request, strings
from svmgate.data.text.headers import UNIT
from svmgate.data.text.wrapping.tokens import (
    BLANKS,
    MANY,
    NAME,
    STAMP,
    WORD,
    Token,
    commonest,
    shape,
    tokens_of,
)
from svmgate.models.words import folded

# As in X36.3 Y-0.4.
_BARE_NAME = r"[^\W\d]+(?= ?[-+]?\.?\d)"
_NUMBER = r"0x[\da-fA-F]+|[-+]?(?:\d+(?:MARK\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_TOKEN = (
    rf"(?P<stamp>{STAMP}|\d+[-/]\d+[-/]\d+)|(?P<name>NAMING)|(?P<number>{_NUMBER})"
    rf'|(?P<unit>(?<=\d)(?!-){WORD}|(?<=\d )(?:{UNIT})(?=[\s,;|"]))'
    rf"|(?P<word>{WORD}(?: (?!{NAME}){WORD})*)|(?P<mark>[^ ])"
)
_AROUND_NAMES = "\"'&:= "
_UNNAMED = "value "
_VALUES = {"stamp": r"[^,;|\t]*?", "number": r"[^,;|\s:=]*?", "word": r'[^,;|\t:="]*?'}
# With digits in its last part only, it cannot swallow a line that has run into it.
_SHORT_WORD = r'[^,;|\t:="\d]*?[^,;|\s:="]*?'


def bare_fields(bodies: list[str], body: str, request: Request, header: str) -> tuple[str, list[str]]:
    """`named_fields` for names without a colon. Codes such as A11 are few, or stand beside plain numbers."""
    if len(re.findall(_BARE_NAME, re.sub(r"\d[eE][-+]?\d|0x\w+", "0", body))) < 2 or re.search(STAMP, body):
        return "", []
    pattern, names = named_fields(bodies, body, request, False, _BARE_NAME)
    if not names or any(name.startswith(_UNNAMED) for name in names[1:-1]):
        return "", []
    # A first line that is cut short also lacks the pattern.
    fits = len(re.findall("[,;|\t]", header)) == len(re.findall("[,;|\t]", body))
    if header and fits and not re.search(rf"\d\.\d|-\d|{re.escape(names[1])} ?\d", header):
        return "", []
    if request.answered:
        return (pattern, names) if request.names & set(map(folded, names)) else ("", [])
    found = pc.extract_regex(strings(bodies), f"^{pattern}$").flatten()
    named = [values for name, values in zip(names, found, strict=True) if not name.startswith(_UNNAMED)]
    many = sum(pc.count_distinct(values).as_py() > MANY for values in named)
    fractions = len(re.findall(rf"{_BARE_NAME} ?[-+]?\d+\.\d", body))
    only_readings = request.signal and len(named) == len(names)
    return (pattern, names) if max(many, fractions) > 1 or only_readings else ("", [])


def named_fields(
    bodies: list[str], body: str, request: Request, headed: bool, naming: str = NAME
) -> tuple[str, list[str]]:
    """The pattern of values that have names or units, and those names. `body` is a usual one."""
    if not re.search(rf"{naming}|[:=]|\d ?[^\d\s,;|.eE]|[^\W\d] [-+]?\d", re.sub(STAMP, "", body)):
        return "", []
    commas = "," in body and not re.search(r"\d\.\d|(?<!\d),|,(?!\d)|,\d+,", body)
    tokeniser = re.compile(_TOKEN.replace("MARK", "," if commas else r"\.").replace("NAMING", naming))
    alike = commonest(bodies, lambda text: shape(tokeniser, text))
    edge = Token("mark", ["|"])
    tokens = [edge, *tokens_of(tokeniser, alike), edge]
    pattern, names, name, units = "", list[str](), "", list[Token]()
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        kind = _kind(before, token, after, after is edge, request)
        if kind in _VALUES:
            value = r"[^;|\s:=]*?" if commas and kind == "number" else _VALUES[kind]
            if kind == "word" and not any(re.search(r"\d.* ", text) for text in token.texts):
                value = _SHORT_WORD
            gap = "[ \t]" if pattern.endswith(f"?){BLANKS}") else ""
            pattern += f"{gap}(?P<value{len(names)}>{value}){BLANKS}"
            names, name = [*names, name], ""
            continue
        pattern += re.escape(token.usual) + BLANKS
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


def _kind(before: Token, token: Token, after: Token, last: bool, request: Request) -> str:
    """A word is a value, or else a unit or other text that every line has."""
    if token.kind != "word" or token.varies or token.usual in request.words or before.kind == "name":
        return token.kind
    if last and before.kind == "number" and re.fullmatch(UNIT, token.usual):
        return "unit"
    return "word" if last or before.kind == after.kind == "mark" else "text"
