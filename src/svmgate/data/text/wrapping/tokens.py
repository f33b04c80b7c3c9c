"""The parts that lines of one shape have in common."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

STAMP = (
    r"(?:\d+[-/.]\d+[-/.]\d+[ T]|[A-Z][a-z]{2} +\d+ )?"
    r"\d\d?:\d\d(?::\d\d)?(?:[.:]\d+)?(?:,\d{3})?(?: ?[AP]M|Z| ?[-+]\d\d:?\d\d| UTC)?"
)
WORD = r'(?![(\[]? ?[-+]?\.?\d)[^\s,;|:="]++'
NAME = rf'"?(?:{WORD})(?: \d+| [(\[][^\s:=]+)?"? *[:=](?![/\\])'
BLANKS = "[ \t]*"
# More values than this, each with the same word beside it, are readings and no categories.
MANY = 20


@dataclass(frozen=True)
class Token:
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


def shape(tokens: re.Pattern[str], text: str) -> tuple[str | None, ...]:
    kinds = ((token.lastgroup, token[0]) for token in tokens.finditer(text))
    return tuple(text if kind in ("mark", "name") else kind for kind, text in kinds)


def commonest[T](items: list[T], key: Callable[[T], Hashable]) -> list[T]:
    alike = defaultdict[Hashable, list[T]](list)
    for item in items:
        alike[key(item)].append(item)
    # Of a title and a row, the row comes last.
    return max(reversed(alike.values()), key=len, default=[])


def tokens_of(tokens: re.Pattern[str], texts: list[str]) -> list[Token]:
    places = zip(*map(tokens.finditer, texts), strict=True)
    return [Token(str(found[0].lastgroup), [one[0] for one in found]) for found in places]
