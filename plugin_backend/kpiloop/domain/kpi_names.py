"""What the usual 3GPP and vendor names say about a KPI. These are guesses from the name alone."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from kpiloop.domain.words import words

Direction = Literal["up", "down"]

SUCCESSES = r"succ(?:ess(?:es|ful)?)?|suc|comp(?:l|lete|leted|letions?)?|ok"
FAILURES = r"fail(?:s|ed|ures?)?|rej(?:ect(?:s|ed)?)?|block(?:s|ed)?|err(?:ors?)?"
ATTEMPTS = r"att(?:s|empt(?:s|ed)?)?|req(?:s|uests?)?|total"
DROPS = r"drop(?:s|ped)?|abnorm(?:al)?(?: rel(?:eases?)?)?"
FILLERS = ("nbr", "num", "number", "of", "sum", "count")

# The first that a name holds decides, so `RRC setup failure rate` is a failure before it is a set-up.
_KINDS: dict[str, tuple[Direction | None, str]] = {
    "downtime": ("up", r"unavail\w*|down ?time|outages?"),
    "failures": ("up", rf"{FAILURES}|{DROPS}|dcr|cdr|dr|bler|ber|loss|lost|discard\w*|timeouts?|retrans\w*"),
    "congestion": ("up", r"congest\w*|blocking|interference|noise"),
    "delay": ("up", r"latency|lat|delay|jitter|rtt"),
    "resources": (None, r"prbs?|cce|cpu|mem(?:ory)?|util\w*"),
    "availability": ("down", r"avail(?:ability)?"),
    "successes": ("down", rf"{SUCCESSES}|sr|ssr|cssr|hosr|accessibility|retainability"),
    "throughput": ("down", r"throughput|thp|thrp|thpt|tput|(?:ue|ip)thp(?:dl|ul)?|speed"),
    "quality": ("down", r"cqi|sinr|rsrp|rsrq|mos"),
    "traffic": (
        "down",
        r"traffic|vol(?:ume)?|payload|[kmgt]?(?:bits?|bytes?)|octets|erl(?:angs?)?|users?|ues?|subscribers"
        r"|calls|sessions|conn mean",
    ),
}
_PATTERNS = {kind: re.compile(rf"\b(?:{pattern})\b") for kind, (_, pattern) in _KINDS.items()}
_RATE = re.compile(r"\b(?:rate|ratio|pct|percent(?:age)?|sr|ssr|cssr|hosr|dr|dcr|cdr|bler|availability)\b")

# Two counters make a ratio if their names differ only in these words.
_RATIOS: tuple[tuple[str, str, str, Direction], ...] = (
    (SUCCESSES, ATTEMPTS, "success_rate", "down"),
    (FAILURES, ATTEMPTS, "failure_rate", "up"),
    (DROPS, r"rel(?:eases?)?|calls", "drop_rate", "up"),
    (DROPS, rf"succ est|{SUCCESSES}", "drop_rate", "up"),
    (r"(?:timed )?bits|vol(?:ume)?", r"time|ms", "throughput", "down"),
    (r"used", r"avail(?:able)?", "utilisation", "up"),
)


class Ratio(NamedTuple):
    numerator: str
    denominator: str
    bad: Direction


def _plain(name: str) -> str:
    """`L.E-RAB.SuccEst` and `HOSuccess` as words."""
    return words(re.sub(r"(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)).replace("e rab", "erab")


def kind_of(name: str) -> str | None:
    """Such as `traffic`, `successes`, `failures` or `availability`."""
    plain = _plain(name)
    return next((kind for kind, pattern in _PATTERNS.items() if pattern.search(plain)), None)


def bad_direction(name: str) -> Direction | None:
    kind = kind_of(name)
    return _KINDS[kind][0] if kind else None


def is_rate(name: str) -> bool:
    return "%" in name or bool(_RATE.search(_plain(name)))


def ratios(fields: Iterable[str]) -> dict[str, Ratio]:
    """The ratios that these counters can form, each under a name made from theirs."""
    counters = {field: _plain(field) for field in fields if not is_rate(field)}

    def subjects(pattern: str) -> dict[str, str]:
        """The counters that hold such a word, by the rest of their name without a vendor's prefix."""
        found: dict[str, str] = {}
        for field, plain in counters.items():
            if match := re.fullmatch(rf"(?:(?:pm|l|n) )?(.*)(?<!timed )\b(?:{pattern})\b(.*)", plain):
                subject = "_".join(one for one in " ".join(match.groups()).split() if one not in FILLERS)
                found[subject] = max(found.get(subject, ""), field, key=len)
        return found

    proposed: dict[str, Ratio] = {}
    for above, below, suffix, bad in _RATIOS:
        denominators = subjects(below)
        for subject, numerator in subjects(above).items():
            name = f"{subject}_{suffix}".lstrip("_")
            if denominators.get(subject, numerator) != numerator and name not in counters:
                proposed.setdefault(name, Ratio(numerator, denominators[subject], bad))
    return proposed
