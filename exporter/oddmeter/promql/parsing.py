"""Reading PromQL: parsing at a bounded cost, and testing labels against a selector."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache

import promql_parser as ast

from oddmeter.promql.writing import STRING, STRING_OR_COMMENT, quote, syntax_of, underscored

_OPERATOR = re.compile(r"[-+*/%^(<>]|[=!]=|\b(?:and|or|unless|atan2)\b", re.IGNORECASE)
# Operators times characters. Each node of the parser's tree holds a copy of all below it: about 16 MB here.
_MAX_COST = 200_000
_MATCHER = re.compile(rf"(?P<op>[=!]~|!=|=)\s*(?P<value>{STRING})|{STRING_OR_COMMENT}")

Labels = Mapping[str, str]


def parse(query: str) -> ast.Expr | None:
    """None if the query is too large. Raises ValueError if the parser does not know it.

    Every matcher becomes `=`, with its operator and a space put before its value; see `operator_and_value`.
    The parser would otherwise compile regular expressions, by rules other than Go's, at megabytes each.
    """

    def flatten(token: re.Match[str]) -> str:
        if not (value := token["value"]):
            return token[0]
        if value.startswith("`"):  # the parser would look for escapes in it
            value = quote(value.strip("`"))
        return f"={value[0]}{token['op']} {value[1:]}"

    flat = _MATCHER.sub(flatten, query)
    return ast.parse(flat) if len(_OPERATOR.findall(syntax_of(flat))) * len(flat) <= _MAX_COST else None


def operator_and_value(matcher: ast.Matcher) -> tuple[str, str]:
    operator, _, value = matcher.value.partition(" ")
    return (operator, value) if operator in ("=", "!=", "=~", "!~") else ("=", matcher.value)  # {"a.name"}


@lru_cache(maxsize=1024)
def label_filter(selector: str) -> Callable[[Labels], bool]:
    """A test of labels against a selector such as `{service="a"}`. Raises ValueError if it is none.

    `service.name` and `service_name` stand for each other, as the former is published as the latter.
    """
    try:
        # The parser refuses a selector that could match everything, so one matcher is added and then dropped.
        node = parse(selector.replace("{", '{__anchor__="x",', 1))
    except ValueError as error:
        raise ValueError(f'not a selector ({error}); write it like {{service="checkout"}}') from None
    if not isinstance(node, ast.VectorSelector) or node.matchers.or_matchers:
        raise ValueError('not a selector; write it like {service="checkout"}')
    matchers = (each for each in node.matchers.matchers if each.name != "__anchor__")
    tests = [_test(each.name, *operator_and_value(each)) for each in matchers]
    if node.name:
        tests.append(_test("__name__", "=", node.name))
    return lambda labels: all(test(labels) for test in tests)


def _test(name: str, operator: str, value: str) -> Callable[[Labels], bool]:
    try:
        pattern = re.compile(value if operator.endswith("~") else re.escape(value), re.DOTALL)
    except re.error as error:
        raise ValueError(f"unsupported regular expression {value!r}: {error}") from None
    return lambda labels: bool(pattern.fullmatch(_value_of(name, labels))) == operator.startswith("=")


def _value_of(name: str, labels: Labels) -> str:
    if name in labels:
        return labels[name]
    return next((value for other, value in labels.items() if underscored(other) == underscored(name)), "")
