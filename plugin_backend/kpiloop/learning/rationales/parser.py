"""Reading a rationale, such as "altitude falls and throttle above 0.8".

A phrase is understood whole or not at all, so one that is negated, hedged or unclear stays a comment.
"""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

Behaviour = Literal["rises", "falls", "spikes", "oscillates", "is flat", "above", "below"]

MOVES: dict[Behaviour, str] = {
    "rises": r"ris(?:es?|en|ing)|rose|(?:increas|surg)(?:e[sd]?|ing)|(?:climb|jump)(?:s|ed|ing)?"
    r"|grow(?:s|n|ing)?|grew|(?:(?:go(?:es|ing|ne)?|went|shoots|shot) )?up|(?:too )?high",
    "falls": r"fall(?:s|en|ing)?|fell|(?:drop|dip)(?:s|ped|ping)?|sinks?|sank|descend(?:s|ed|ing)?"
    r"|(?:decreas|declin|collaps|plung)(?:e[sd]?|ing)|(?:(?:go(?:es|ing|ne)?|went) )?down|(?:too )?low",
    "spikes": r"spik(?:e[sd]?|ing|y)|(?:peak|burst)(?:s|ed|ing)?",
    "oscillates": r"(?:oscillat|fluctuat|wobbl)(?:e[sd]?|ing)|flap(?:s|ped|ping)?|swing(?:s|ing)?|swung"
    r"|unstable|erratic|(?:(?:go(?:es|ing)?|went) )?up and down",
    "is flat": r"flat(?: ?lin(?:e[sd]?|ing))?|stuck|frozen?|freezes?|constant",
}
LIMITS: dict[Behaviour, str] = {
    "above": r"above|over|exceed(?:s|ed|ing)?|(?:greater|higher|more) than|at least|>=?|≥",
    "below": r"below|under|(?:less|lower|smaller) than|at most|<=?|≤",
}
LINK = r"(?:(?:is|are|was|were|ha[sd]|have|stay(?:s|ed)?|remain(?:s|ed)?|keeps?|kept|go(?:es)?|went) )?"
MANNER = r"(?:sharply|suddenly|quickly|rapidly|slowly|steadily|briefly|strongly|wildly|fast|a lot)"
# "1,000" may be one or a thousand, so it is not read as a number.
NUMBER = r"[-+\u2212]?(?![1-9]\d{0,2},\d{3}(?!\d))(?:\d+(?:[.,]\d+)?|\.\d+)(?:e[-+]?\d+)?"
UNIT = r"(?: ?(?:%|°|m/s|ms|m|s|dbm?|[kmg]bps))?"
JOINT = r"\b(?:and|while|then|with|but|because)\b|&+"
STOP = r"[;\n\r\uff0c\uff1b\u3001\u3002]|(?<!\d),|,(?!\d)|[.:!](?!\S)"

BREAK = re.compile(rf" ?(?:(?:{JOINT}|{STOP}) ?)+|\Z")
PREDICATE = re.compile(
    rf" ?{LINK}(?:{MANNER} )?"
    rf"(?:(?P<move>{'|'.join(reversed(MOVES.values()))})(?: {MANNER})?)?"
    rf"(?: ?(?:to )?(?P<limit>{'|'.join(LIMITS.values())}) ?(?P<number>{NUMBER}){UNIT})?"
    rf"(?={BREAK.pattern})"
)
DOUBT = re.compile(
    r"\b(?:not?|never|neither|nor|without|unless|if|whether|maybe|perhaps|doubt)\b|n['\u2019]t\b"
)


class Clause(NamedTuple):
    variable: str
    behaviour: Behaviour
    value: float | None = None  # for above and below

    def __str__(self) -> str:
        number = "" if self.value is None else f" {self.value!r}".removesuffix(".0")
        return f"{self.variable} {self.behaviour}{number}"


@dataclass(frozen=True)
class Rationale:
    clauses: tuple[Clause, ...]
    comment: str


def parse(text: str, variables: Sequence[str]) -> Rationale:
    """The clauses about these variables, and the rest of the text."""
    clauses: list[Clause] = []
    rest = []
    for found, words, joint in _Reader(_tidy(text), tuple(variables)).phrases():
        clauses += found
        if words and not found:
            rest += [words, joint]
    if not clauses:
        return Rationale((), text.strip())
    return Rationale(tuple(dict.fromkeys(clauses)), "".join(rest[:-1]).strip())


def _tidy(text: str) -> str:
    return re.sub(r"[^\S\n]+", " ", unicodedata.normalize("NFC", text)).strip()


def _fold(text: str) -> str:
    """Without case or underscores, and with every character still in its place."""
    return "".join(low if len(low := one.casefold()) == 1 else one for one in text).replace("_", " ")


@lru_cache(maxsize=64)
def _spellings(variables: tuple[str, ...]) -> dict[str, list[str]]:
    spellings: dict[str, list[str]] = {}
    for name in dict.fromkeys(variables):
        spellings.setdefault(_fold(_tidy(name)), []).append(name)
    return spellings


class _Reader:
    def __init__(self, text: str, variables: tuple[str, ...]) -> None:
        self.text, self.folded = text, _fold(text)
        self.spellings = _spellings(variables)
        self.lengths = sorted({len(spelling) for spelling in self.spellings if spelling}, reverse=True)

    def phrases(self) -> Iterator[tuple[list[Clause], str, str]]:
        """Each phrase's clauses, its words, and what joins it to the next."""
        at, doubted = 0, False
        subjects: list[str] = []
        while at < len(self.text):
            clauses, end = ([], at) if doubted else self.statement(at, subjects)
            joint = BREAK.search(self.folded, end)
            assert joint  # the end of the text is one
            yield clauses, self.text[at : joint.start()], self.text[joint.start() : joint.end()]
            # "No sign that a falls and b rises" denies both; "a does not fall and b rises" only the first.
            if not clauses and not any(self.names(at)):
                doubted = doubted or bool(DOUBT.search(self.folded[at : joint.start()]))
            goes_on = joint[0].strip() in ("and", "&", "&&", "while", "with")
            doubted = doubted and (goes_on or ":" in joint[0])
            subjects = list(dict.fromkeys(clause.variable for clause in clauses)) if goes_on else []
            at = joint.end()

    def statement(self, at: int, earlier: list[str]) -> tuple[list[Clause], int]:
        """Reads "a falls", "a and b fall", or a bare "falls" about the earlier subjects."""
        subjects: list[str] = []
        start = at
        while len(subjects) < 8:
            names = list(self.names(start))
            for name, end in names:
                if (said := self.predicate([*subjects, name], end))[0]:
                    return said
            listed = next(((name, end) for name, end in names if self.folded.startswith(" and ", end)), None)
            if listed is None:
                break
            subjects, start = [*subjects, listed[0]], listed[1] + len(" and ")
        return self.predicate(earlier, at)

    def names(self, at: int) -> Iterator[tuple[str, int]]:
        """The variables that are named here, longest first, and where each name ends."""
        for start in (at, at + 4) if self.folded.startswith("the ", at) else (at,):
            for end in (start + length for length in self.lengths if start + length <= len(self.text)):
                names = self.spellings.get(self.folded[start:end], [])
                if len(names) > 1:
                    names = [name for name in names if _tidy(name) == self.text[start:end]]
                if len(names) == 1 and not re.fullmatch(r"[a-z0-9]{2}", self.text[end - 1 : end + 1].lower()):
                    yield names[0], end

    def predicate(self, subjects: list[str], at: int) -> tuple[list[Clause], int]:
        found = PREDICATE.match(self.folded, at)
        if found is None:
            return [], at
        said: list[tuple[Behaviour, float | None]] = []
        if found["move"]:
            said.append((_meaning(found["move"], MOVES), None))
        if found["limit"]:
            value = float(found["number"].replace(",", ".").replace("\u2212", "-"))
            if not math.isfinite(value):
                return [], at
            said.append((_meaning(found["limit"], LIMITS), value))
        clauses = [Clause(name, *one) for name in subjects for one in said]
        return clauses, found.end() if clauses else at


def _meaning(words: str, table: dict[Behaviour, str]) -> Behaviour:
    return next(behaviour for behaviour, pattern in table.items() if re.fullmatch(pattern, words))
