"""YAML text as plain data, remembering the line of every key.

Scalars stay text, and the schema decides what each means. So `1e-3` is a number where a number is
wanted, while the label values `no` and `010` stay as they were typed.
"""

import re
from typing import Any

import yaml

Location = tuple[str | int, ...]
_Entries = dict[str, tuple[yaml.Node, yaml.Node]]

MAX_VALUES = 500_000  # after aliases are expanded
MAX_CHARACTERS = 32 * 2**20  # after aliases are expanded
MAX_DEPTH = 32

_PASTED = {
    rb"^[ -]*(\w+: ?)?\xc2\xa0": "has a no-break space; replace it with a plain one",
    rb"^```": "has a Markdown fence; remove the line",
}
_HINTS = {
    "cannot start any token": "indent with spaces, not tabs, and quote a value that starts with @, ` or %",
    "tab character": "indent with spaces, not tabs",
    "mapping values are not allowed": 'check the indentation, and quote a value that holds ": "',
    "unknown escape": "put text that has backslashes in single quotes",
    "did not find expected": "check the indentation; a query that starts with { or is inside {} needs quotes",
    "undefined alias": "define the anchor (&name) above its first use",
    "another document": "remove the second ---",
}


class DocumentError(Exception):
    """It quotes nothing from the file, since any text there may be a secret."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class Document:
    def __init__(self, content: bytes) -> None:
        self.lines: dict[Location, int] = {(): 1}
        self.columns: dict[Location, int] = {}
        self._characters = self._values = 0
        try:
            _check_pasting(content)
            _check_nesting(content)
            root = yaml.compose(content, yaml.CSafeLoader)
        except yaml.MarkedYAMLError as error:
            raise _explain(error) from None
        except yaml.reader.ReaderError as error:
            line = content.count(b"\n", 0, error.position) + 1
            raise DocumentError(
                line, f"not readable as text ({error.reason}); save the file as UTF-8"
            ) from None
        self.data = self._convert(root, ()) if root else None

    def _convert(self, node: yaml.Node, at: Location) -> Any:
        self._spend(node, len(at))
        if isinstance(node, yaml.ScalarNode):
            return _text(node)
        if isinstance(node, yaml.SequenceNode):
            return [self._child(item, item, (*at, index)) for index, item in enumerate(node.value)]
        return {
            name: self._child(*entry, (*at, name)) for name, entry in self._entries(node, len(at)).items()
        }

    def _child(self, key: yaml.Node, value: yaml.Node, at: Location) -> Any:
        self.lines[at], self.columns[at] = _line(key), key.start_mark.column + 1
        return self._convert(value, at)

    def _entries(self, node: yaml.Node, depth: int) -> _Entries:
        """The key and value nodes of a mapping, with those that `<<` brings in."""
        self._spend(node, depth)
        if not isinstance(node, yaml.MappingNode):
            raise DocumentError(_line(node), "<< takes a mapping, or a list of them")
        own: _Entries = {}
        merged: _Entries = {}
        for key, value in node.value:
            self._spend(key, depth)
            if not isinstance(key, yaml.ScalarNode):
                raise DocumentError(_line(key), "a key must be plain text; quote a value that starts with {")
            if key.tag.endswith(":merge"):
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = self._entries(source, depth + 1) | merged
            elif key.value in own:
                first = _line(own[key.value][0])
                raise DocumentError(_line(key), f"duplicate key, first on line {first}; remove one")
            else:
                own[key.value] = key, value
        return merged | own

    def _spend(self, node: yaml.Node, depth: int) -> None:
        self._values += 1
        self._characters += len(node.value)
        if depth > MAX_DEPTH:
            raise DocumentError(
                _line(node), f"aliases nest more than {MAX_DEPTH} deep, or refer to themselves"
            )
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            limit = f"{MAX_VALUES:,} values or {MAX_CHARACTERS // 2**20} MiB"
            raise DocumentError(_line(node), f"too large once aliases are expanded; the limit is {limit}")


def _text(node: yaml.ScalarNode) -> str | None:
    if not node.tag.startswith("tag:yaml.org"):
        raise DocumentError(_line(node), "a value that starts with ! must be quoted")
    if node.style == ">" and re.search(r"(^|\s)#", node.value):
        raise DocumentError(_line(node), "`>` joins the lines, so a # comment would hide the rest; use `|`")
    return None if node.tag.endswith(":null") else str(node.value)


def _line(part: yaml.Node | yaml.Event) -> int:
    return part.start_mark.line + 1 if part.start_mark else 1


def _check_pasting(content: bytes) -> None:
    """What comes along from a web page cannot be seen, or makes YAML's own message misleading."""
    for pattern, message in _PASTED.items():
        if found := re.search(pattern, content, re.MULTILINE):
            raise DocumentError(content.count(b"\n", 0, found.start()) + 1, message)


def _check_nesting(content: bytes) -> None:
    """libyaml builds nodes by recursion in C, which deep nesting would crash."""
    depth = 0
    for event in yaml.parse(content, yaml.CSafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise DocumentError(_line(event), f"nested more than {MAX_DEPTH} deep")


def _explain(error: yaml.MarkedYAMLError) -> DocumentError:
    unclosed = "end of stream" in str(error.problem) or "simple key" in str(error.context)
    mark = error.context_mark if unclosed else error.problem_mark
    cause = " ".join(filter(None, [error.context, error.problem]))
    hint = next((f"; {hint}" for symptom, hint in _HINTS.items() if symptom in cause), "")
    return DocumentError(mark.line + 1 if mark else 1, f"invalid YAML: {cause}{hint}")
