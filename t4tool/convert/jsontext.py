"""Writing tables as t4-devkit does, with `json.dumps(rows, indent=2, ensure_ascii=False)`.

With an indent, `json` gives up its C encoder and takes several times as long as all the rest of a
conversion. So this has the C encoder write whole columns, and puts its output into the rows' layout.
"""

import json
from collections.abc import Iterator
from operator import itemgetter

from t4tool.schema.value_types import Column, flatten

_ROWS_AT_ONCE = 2000
_INDENT = "  "
_one_a_line = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=("\n", ": ")).encode


def encode(document: object) -> Iterator[bytes]:
    """Yield the content of a JSON file in pieces."""
    if type(document) is list and document:
        for start in range(0, len(document), _ROWS_AT_ONCE):
            rows = _texts(document[start : start + _ROWS_AT_ONCE], f"\n{_INDENT}")
            yield _utf8(f"{',' if start else '['}\n{_INDENT}" + f",\n{_INDENT}".join(rows))
        yield b"\n]\n"
    else:
        yield _utf8(_texts([document], "\n")[0] + "\n")


def _utf8(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # which gives a lone surrogate its JSON escape


def _texts(values: Column, newline: str) -> list[str]:
    """Return each value's JSON, where `newline` starts a line at the value's own depth."""
    types = set(map(type, values))
    if types.isdisjoint((list, dict)):
        return _one_a_line(values)[1:-1].split("\n") if values else []
    shapes: Column
    if len(types) == 1:
        shapes = list(map(len, values)) if list in types else list(map(tuple, values))
    else:
        shapes = [tuple(v) if type(v) is dict else len(v) if type(v) is list else None for v in values]
    if len(distinct := set(shapes)) > 1:
        groups: dict[object, Column] = {shape: [] for shape in distinct}
        for shape, value in zip(shapes, values, strict=True):
            groups[shape].append(value)
        texts = {shape: iter(_texts(group, newline)) for shape, group in groups.items()}
        return [next(texts[shape]) for shape in shapes]

    first, inner = values[0], newline + _INDENT
    if not first:
        return [json.dumps(first)] * len(values)
    if type(first) is list:
        items, layout = iter(_texts(flatten(values), inner)), ",".join([f"{inner}%s"] * len(first))
        return list(map(f"[{layout}{newline}]".__mod__, zip(*[items] * len(first), strict=True)))
    parts, columns = [], []
    for key, key_text in zip(first, _texts(list(first), inner), strict=True):
        column, part = list(map(itemgetter(key), values)), f"{inner}{key_text}: "
        # Many columns hold one value throughout. Only null and text count, since 1 == 1.0 == True.
        if (
            isinstance(column[0], str | None)
            and column[-1] == column[0]
            and column.count(column[0]) == len(column)
        ):
            parts.append((part + _one_a_line(column[0])).replace("%", "%%"))
        else:
            parts.append(part.replace("%", "%%") + "%s")
            columns.append(_texts(column, inner))
    layout = f"{{{','.join(parts)}{newline}}}"
    return list(map(layout.__mod__, zip(*columns, strict=True))) if columns else [layout % ()] * len(values)
