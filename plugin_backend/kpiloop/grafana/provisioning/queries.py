"""What a chart's query asks InfluxDB for, in InfluxQL, SQL or Flux. What is not understood is marked so."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from kpiloop.grafana.provisioning import Json

MOST_TOKENS, MOST_ALTERNATIVES, DEEPEST = 20_000, 1000, 50
VARIABLE = r"\$\{(\w+)(?::[^}]*)?\}|\$(\w+)|\[\[(\w+)(?::\w+)?\]\]"
TOKEN = re.compile(
    r"(?:--|//).*|/\*(?s:.*?)\*/|::\w+"  # comments and casts are dropped
    r"|(?P<before>[=!]~|[(,]|\b(?:select|from)\b)\s*(?P<regex>/(?![/*])(?:[^/\\\n]|\\.)+/)"
    rf"""|(?P<token>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|{VARIABLE}|\w+|[=!]~|[=!<>]=|<>|=>|\|>|\S)""",
    re.IGNORECASE,
)
OPERATORS = {"=": "=", "==": "=", "in": "=", "!=": "!=", "<>": "!=", "=~": "=~", "!~": "!~"}
CLAUSES = {"select", "from", "where", "group", "order", "limit", "slimit", "fill", "having", "tz", "join"}
KEYWORDS = {"as", "distinct", "interval", "time", "_time", "cast", "float", "double"}
RANKING = re.compile(r"slimit|soffset|having|join|top|bottom|(highest|lowest)(max|min|average|current)")
FIELD, MEASUREMENT = "_field", "_measurement"
Tokens = list[str]


class Condition(NamedTuple):
    """A tag against names or patterns, which may hold dashboard variables. It meets any one of them."""

    key: str
    operator: str
    values: tuple[str, ...]


UNKNOWN = Condition("", "=", ())  # narrows the series in a way that was not understood


@dataclass(frozen=True)
class Query:
    alternatives: list[list[Condition]]  # with conditions on FIELD and MEASUREMENT too
    combined: list[frozenset[str]]  # fields that are worked into one line; they are in no condition
    grouped: frozenset[str]  # the tags whose values get a line each, or "*"


def texts(target: Json) -> list[str]:
    """One for each language. A target keeps what it held for an earlier data source."""
    typed = target.get("query")
    found = [target.get("rawSql"), typed]
    if target.get("measurement") and not target.get("rawQuery"):
        found[1:] = _built(target), "|>" in str(typed) and typed
    return [one for one in found if isinstance(one, str) and one.strip()]


def queries(text: str) -> Iterator[Query]:
    tokens = _tokens(text)
    if len(tokens) > MOST_TOKENS:
        return
    if "|>" in tokens:
        yield from (_flux(part, "map" in tokens or "join" in tokens) for part in _split(tokens, "from", True))
    else:
        for part in (one for statement in _split(tokens, ";") for one in _split(statement, "union")):
            if "select" in map(str.lower, part[:2]):  # after any ALL
                yield _select(part)


def _built(target: Json) -> str:
    """What Grafana's query builder would write, as far as it matters here."""

    def quoted(name: object, mark: str = '"') -> str:
        text = re.sub(r"::\w+$", "", str(name))
        plain = text == "*" or re.fullmatch("/.+/", text)
        return text if plain else mark + text.replace("\\", "\\\\").replace(mark, f"\\{mark}") + mark

    def part(one: Json) -> str:
        first = (one.get("params") or [""])[0]
        return {"field": quoted(first), "tag": quoted(first), "math": str(first)}.get(one.get("type", ""), "")

    where = "$timeFilter"
    for one in target.get("tags") or ():
        value = quoted(one.get("value"), "'")
        operator = one.get("operator") or ("=~" if value.startswith("/") else "=")
        operator = {"Is": "=", "Is Not": "!="}.get(operator, operator)
        where += f" {one.get('condition', 'AND')} {quoted(one.get('key'))} {operator} {value}"
    select = ", ".join(" ".join(map(part, parts)) for parts in target.get("select") or [[]])
    by = " ".join(map(part, target.get("groupBy") or ()))
    limit = "SLIMIT" if target.get("slimit") else ""
    return f"SELECT {select} FROM {quoted(target.get('measurement'))} WHERE {where} GROUP BY {by} {limit}"


def _select(tokens: Tokens) -> Query:
    """The innermost query names the fields, the outermost groups them, and each one's conditions apply."""
    selected, sources = _clauses(tokens, "select"), _clauses(tokens, "from")
    lines = [_fields(part) for part in _split(selected[-1], ",")]
    if any(len(_fields(part)) > 1 for outer in selected[:-1] for part in _split(outer, ",")):
        lines = [frozenset().union(*lines)]
    tables = [part for source in sources if source[:1] != ["("] for part in _split(source, ",") if part]
    always = [_named(MEASUREMENT, [table[-1] for table in tables])]
    if any(RANKING.fullmatch(token.lower()) for token in tokens):
        always.append(UNKNOWN)
    where = _all([[always], *(_alternatives(clause) for clause in _clauses(tokens, "where"))])
    single = [_named(FIELD, list(line)) for line in lines if len(line) == 1]
    grouped = frozenset(_text(token) for clause in _clauses(tokens, "group")[-1:] for token in clause)
    combined = [frozenset(map(_text, line)) for line in lines if len(line) > 1]
    return Query(_all([where, [[one] for one in single] + [[]] * bool(combined)]), combined, grouped)


def _flux(tokens: Tokens, combines: bool) -> Query:
    where: list[list[Condition]] = [[]]
    grouped = frozenset("*")
    for name, *arguments in filter(None, _split(tokens, "|>", True)):
        arguments = _until(arguments[1:], set())
        if name == "filter" and "=>" in arguments:
            where = _all([where, _alternatives(_split(arguments[arguments.index("=>") + 1 :], ",")[0])])
        elif name in ("group", "keep"):
            grouped = frozenset(map(_text, arguments))
        elif RANKING.fullmatch(name.lower()):
            where = _all([where, [[UNKNOWN]]])
    fields = frozenset(x for all_of in where for one in all_of if one.key == FIELD for x in one.values)
    if combines and len(fields) > 1:
        return Query([[one for one in all_of if one.key != FIELD] for all_of in where], [fields], grouped)
    return Query(
        [x if any(one.key == FIELD for one in x) else [*x, _named(FIELD, ["*"])] for x in where], [], grouped
    )


def _alternatives(tokens: Tokens, depth: int = 0) -> list[list[Condition]]:
    """A predicate as an OR of ANDs."""
    if depth > DEEPEST:
        return [[UNKNOWN]]
    if len(parts := _split(tokens, "or")) > 1:
        return [one for part in parts for one in _alternatives(part, depth + 1)]
    if len(parts := _split(tokens, "and")) > 1:
        return _all([_alternatives(part, depth + 1) for part in parts])
    if tokens[:1] == ["("] and len(_until(tokens[1:], set())) == len(tokens) - 2:
        return _alternatives(tokens[1:-1], depth + 1)
    return [_comparison(tokens)]


def _comparison(tokens: Tokens) -> list[Condition]:
    match [token for token in tokens if token not in ("(", ")", "[", "]", ",", ".", ":")]:
        case ["contains", "value", "r", key, "set", *values]:
            operator = "="
        case ["r", key, operator, *values] | [key, operator, *values] if operator.lower() in OPERATORS:
            operator = OPERATORS[operator.lower()]
        case words:
            about_time = any(re.fullmatch(r'\$(__)?time\w+|"?_?(time|value)"?', word) for word in words[:2])
            return [] if about_time else [UNKNOWN]
    if not values or _text(key).startswith("$") or any(value[0] not in "'\"/$[" for value in values):
        return [] if _text(key) == "_value" else [UNKNOWN]
    if operator.endswith("~"):
        pattern = values[0][1:-1]
        whole = re.fullmatch(rf"\^\(?({VARIABLE})\)?\$", pattern)
        if not whole or ":raw" in pattern:
            return [Condition(_text(key), operator, (pattern,))]
        operator, values = OPERATORS["=" if operator == "=~" else "!="], [whole[1]]
    return [Condition(_text(key), operator, tuple(map(_text, values)))]


def _all(parts: list[list[list[Condition]]]) -> list[list[Condition]]:
    """The AND of several ORs of ANDs. If that grows too long, what it shows is unknown."""
    result: list[list[Condition]] = [[]]
    for part in parts:
        if len(result) * len(part) > MOST_ALTERNATIVES:
            return []
        result = [left + right for left, right in product(result, part)]
    return result


def _named(key: str, tokens: Tokens) -> Condition:
    if tokens == ["*"] or (len(tokens) == 1 and tokens[0].startswith("/")):
        return _comparison([key, "=~", "/.*/" if tokens == ["*"] else tokens[0]])[0]
    return Condition(key, "=", tuple(map(_text, tokens)))


def _fields(expression: Tokens) -> frozenset[str]:
    """Not its functions, numbers, texts or alias."""
    tokens = _until(expression, {"as"})
    return frozenset(
        token
        for before, token, after in zip(["(", *tokens], tokens, [*tokens[1:], ""], strict=False)
        if (re.match(r'["$A-Za-z_]|\[\[|/.', token) or (token == "*" and before == "("))
        and after != "("
        and _text(token).lower() not in KEYWORDS
        and not re.match(r"\$\{?(__|interval)", token)
    )


def _text(token: str) -> str:
    """A name without its quotes. A variable on its own is written `${name}`."""
    if len(token) > 1 and token[0] in "'\"":
        token = re.sub(r"\\(.)", lambda found: "\n" if found[1] == "n" else found[1], token[1:-1])
    whole = re.fullmatch(VARIABLE, token)
    return f"${{{whole[1] or whole[2] or whole[3]}}}" if whole else token


def _tokens(text: str) -> Tokens:
    return [x for found in TOKEN.finditer(text) for x in found.group("before", "regex", "token") if x]


def _clauses(tokens: Tokens, keyword: str) -> list[Tokens]:
    return [_until(tokens[at + 1 :], CLAUSES) for at, token in enumerate(tokens) if token.lower() == keyword]


def _until(tokens: Tokens, ends: set[str]) -> Tokens:
    """Up to one of these words, or to the bracket that closes what they are in."""
    depth = 0
    for at, token in enumerate(tokens):
        depth += (token == "(") - (token == ")")
        if depth < 0 or (depth == 0 and token.lower() in ends):
            return tokens[:at]
    return tokens


def _split(tokens: Tokens, separator: str, in_brackets_too: bool = False) -> list[Tokens]:
    parts: list[Tokens] = [[]]
    depth = 0
    for token in tokens:
        depth += (token in ("(", "[")) - (token in (")", "]"))
        if token.lower() == separator and (in_brackets_too or not depth):
            parts.append([])
        else:
            parts[-1].append(token)
    return parts
