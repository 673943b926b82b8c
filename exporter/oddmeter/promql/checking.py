"""Whether a query can be scored rightly.

Servers know more PromQL than our parser does, so failing to parse is worth a warning, but no refusal.
"""

import re
from collections.abc import Iterator
from difflib import get_close_matches

import promql_parser as ast

from oddmeter.promql.parsing import operator_and_value, parse
from oddmeter.promql.writing import STRING, STRING_OR_COMMENT, syntax_of

_OVERRIDE = "set `check_query: false`"

_VARIABLE = r"\$\{[a-zA-Z_][^}]*\}|\[\[\w+(?::\w+)?\]\]"
_VARIABLE_IN_SYNTAX = re.compile(rf"{_VARIABLE}|\$\w+")
_VARIABLE_IN_REGEX = re.compile(rf"(?<!\\)(?:{_VARIABLE}|\$[a-zA-Z_]\w*)(?!\])")
_VARIABLE_IN_TEXT = re.compile(rf"{_VARIABLE}|(?<!\$)(?:\$[a-z_]|(?<![^\W_])\$[A-Z])\w*")  # not Outer$Inner
_STRING_IN_PLACE = re.compile(rf"(?P<regex>[=!]~\s*)?(?P<string>{STRING})|{STRING_OR_COMMENT}")

# oddmeter reads history in long ranges, and then a step at a time. The last two lines are MetricsQL's.
_DEPENDS_ON_THE_RANGE = re.compile(
    r"(?i)(?<![\w:.])(start|end|range"
    r"|(?:range|running|topk|bottomk)_\w+|outliers(?:k|_mad|_iqr)|now|rand(?:_normal|_exponential)?"
    r"|keep_(?:last|next)_value|interpolate|smooth_exponential|remove_resets)\s*\("
)
_RANKINGS = ("topk", "bottomk", "limitk")
_OPENS_WITH_A_RANKING = re.compile(rf"(?i)(?:[\s(]|sort\w*\s*\()*+({'|'.join(_RANKINGS)})(?![\w:])")
_COMPARISONS = {">": "<", ">=": "<=", "<": ">", "<=": ">=", "==": "==", "!=": "!="}  # and their mirrors
_COUNTER = re.compile(r"_(total|bucket|sum|seconds_count|bytes_count)$")

_COMMON_FUNCTIONS = (
    *("rate", "irate", "increase", "delta", "deriv", "histogram_quantile", "label_replace", "clamp_min"),
    *(name + ending for name in ("sum", "avg", "min", "max", "count") for ending in ("", "_over_time")),
)
_HINTS = {
    "expected type matrix": "give the metric a range, as in rate(metric[5m])",
    "in label matching, expected string": 'quote the value, as in {job="api"}',
    "unexpected character inside braces: '.'": 'quote the name, as in {"service.name"="cart"}',
}


def check_query(query: str, missing_is_zero: bool) -> None:
    """Raises ValueError, with the likely fix, unless the query gives series worth scoring."""
    check_wording(query)
    try:
        node = parse(query)
    except ValueError:
        node = None
    if node:
        _check_result(node, missing_is_zero)
    elif ranking := _OPENS_WITH_A_RANKING.match(syntax_of(query)):
        raise _hides_series(ranking[1])


def check_wording(query: str) -> None:
    """The part of `check_query` that holds for a query which is not scored, too."""
    syntax = syntax_of(query)
    _check_variables(query, syntax)
    _check_typing(query, syntax)
    _check_time(syntax)


def parse_error(query: str) -> str | None:
    """Why our parser does not know the query, with the likely fix if that is a mistake."""
    try:
        parse(query)
    except ValueError as error:
        cause = " ".join(str(error).split())
        hints = [hint for words, hint in _HINTS.items() if words in cause]
        if unknown := re.search(r"unknown function with name '(\w+)'", cause):
            close = get_close_matches(unknown[1].lower(), _COMMON_FUNCTIONS, n=1, cutoff=0.75)
            hints += [f"did you mean {name}()?" for name in close]
        return "; ".join([cause, *hints])
    return None


def _check_variables(query: str, syntax: str) -> None:
    if variable := _VARIABLE_IN_SYNTAX.search(syntax):
        raise ValueError(f"replace the Grafana variable {variable[0]} with a value")
    groups = set(re.findall(r"\(\?P?<(\w+)>", query))  # label_replace() refers to these as $name
    for token in _STRING_IN_PLACE.finditer(query):
        for name in (_VARIABLE_IN_REGEX if token["regex"] else _VARIABLE_IN_TEXT).findall(
            token["string"] or ""
        ):
            if name.strip("${}") not in groups:
                raise ValueError(
                    f"replace the Grafana variable {name} with a value, or remove its matcher to score "
                    f"every series; if it is meant as text, {_OVERRIDE}"
                )


def _check_typing(query: str, syntax: str) -> None:
    """Mistakes that no server accepts."""
    if re.search("[\u201c\u201d\u2018\u2019]", syntax):
        raise ValueError('replace the curly quotes with "')
    if "\u00a0" in syntax:
        raise ValueError("replace the no-break space with a plain one")
    for left, right in ("()", "[]", "{}"):
        if (opened := syntax.count(left)) != (closed := syntax.count(right)):
            raise ValueError(f"has {opened} {left} but {closed} {right}; check its brackets and quotes")
    if any(each["regex"] and each["string"][1:2] == "*" for each in _STRING_IN_PLACE.finditer(query)):
        raise ValueError("a regular expression cannot start with *; write .* for any text")


def _check_time(syntax: str) -> None:
    """A point must be the same whenever it is read, or a model would learn one thing and score another."""
    if call := _DEPENDS_ON_THE_RANGE.search(syntax):
        raise ValueError(
            f"{call[1]}() changes with each read, so history and live points would disagree; remove it, "
            "or look a fixed time back, as in `metric offset 1d` or `avg_over_time(metric[1d])`"
        )
    if re.search(r"(?i)\boffset[\s(]+-", syntax):
        raise ValueError("a negative offset reads the future, which a live run lacks; remove the minus")


def _check_result(node: ast.Expr, missing_is_zero: bool) -> None:
    node = _unwrapped(node)
    if isinstance(node, ast.MatrixSelector | ast.SubqueryExpr):
        raise ValueError("the query gives a range at each step; wrap it in rate() or avg_over_time()")
    if isinstance(node, ast.StringLiteral):
        raise ValueError("the query is a quoted string; remove the inner quotes")
    if ranking := next(_rankings_that_hide(node), None):
        raise _hides_series(ranking)
    if counter := _bare_counter(node):
        raise ValueError(
            f"{counter} looks like a counter, which only ever grows; use rate({counter}[5m]), "
            f"or {_OVERRIDE} if it is a gauge"
        )
    if _is_threshold(node, missing_is_zero):
        raise ValueError(
            "a comparison drops a series at the moment that it crosses the threshold, so the change is "
            "never scored; remove it, and say what matters with `direction` and `min_deviation`, "
            f"or {_OVERRIDE}"
        )


def _hides_series(ranking: str) -> ValueError:
    return ValueError(
        f"{ranking}() drops a series at the moment that its rank changes, as when it collapses; "
        f"score what is inside it, and choose series by their labels, or {_OVERRIDE}"
    )


def _unwrapped(node: ast.Expr) -> ast.Expr:
    while isinstance(node, ast.ParenExpr):
        node = node.expr
    return node


def _rankings_that_hide(root: ast.Expr) -> Iterator[str]:
    """A ranking is harmless if its choice is among series that are merged anyway, as in sum(topk(3, x))."""
    # Each node comes with the labels by which its series are told apart above it, or None for all.
    stack: list[tuple[ast.Expr, set[str] | None]] = [(root, None)]
    while stack:
        node, kept = stack.pop()
        match node:
            case ast.AggregateExpr(modifier=modifier):
                named = set(modifier.labels if modifier else ())
                by = None if modifier and modifier.type == ast.AggModifierType.Without else named
                if str(node.op) not in _RANKINGS:
                    kept = _narrowed(kept, by)
                elif kept is None or (kept & named if by is None else kept - by):
                    yield str(node.op)
                stack.append((node.expr, kept))
            case ast.BinaryExpr():
                stack += _operands(node, kept)
            case ast.Call():
                stack += [(each, set() if node.func.name == "scalar" else kept) for each in node.args]
            case ast.ParenExpr() | ast.UnaryExpr() | ast.SubqueryExpr():
                stack.append((node.expr, kept))


def _operands(node: ast.BinaryExpr, kept: set[str] | None) -> list[tuple[ast.Expr, set[str] | None]]:
    """Of the side that is only looked up, nothing counts but the labels that it is matched on."""
    matching = node.modifier and node.modifier.matching
    if (
        not node.modifier
        or not matching
        or matching.type != ast.LabelModifierType.Include
        or str(node.op) == "or"
    ):
        return [(node.lhs, kept), (node.rhs, kept)]
    is_right = node.modifier.card == ast.VectorMatchCardinality.OneToMany
    main, looked_up = (node.rhs, node.lhs) if is_right else (node.lhs, node.rhs)
    return [(main, kept), (looked_up, _narrowed(kept, set(matching.labels)))]


def _narrowed(kept: set[str] | None, to: set[str] | None) -> set[str] | None:
    return to if kept is None else kept if to is None else kept & to


def _is_threshold(node: ast.Expr, missing_is_zero: bool) -> bool:
    """As in a pasted alert rule. Dropping NaN with `>= 0` is none, nor is dropping zeros that come back."""
    if not isinstance(node, ast.BinaryExpr) or (operator := str(node.op)) not in _COMPARISONS:
        return False
    if node.modifier and node.modifier.return_bool:
        return False
    bound = _unwrapped(node.rhs)
    if isinstance(left := _unwrapped(node.lhs), ast.NumberLiteral):
        operator, bound = _COMPARISONS[operator], left
    harmless = (">=", ">", "!=") if missing_is_zero else (">=",)
    return not (isinstance(bound, ast.NumberLiteral) and bound.val == 0 and operator in harmless)


def _bare_counter(node: ast.Expr) -> str | None:
    """The name of a counter whose running total reaches the result."""
    while inner := _passed_through(node):
        node = inner
    if not isinstance(node, ast.VectorSelector):
        return None
    named = [operator_and_value(each) for each in node.matchers.matchers if each.name == "__name__"]
    name = node.name or next((value for operator, value in named if operator == "="), "")
    if not _COUNTER.search(name):
        return None
    return node.name or f'{{"{name}"}}'


def _passed_through(node: ast.Expr) -> ast.Expr | None:
    """The operand of an operation that keeps a growing value growing."""
    match node:
        case ast.AggregateExpr() if str(node.op) in ("count", "count_values", "group"):
            return None
        case ast.ParenExpr() | ast.UnaryExpr() | ast.AggregateExpr():
            return node.expr
        case ast.BinaryExpr(rhs=ast.NumberLiteral()):
            return node.lhs
        case ast.BinaryExpr(lhs=ast.NumberLiteral()):
            return node.rhs
        case ast.Call(args=[_, ast.Expr() as buckets]) if node.func.name == "histogram_quantile":
            return buckets
    return None
