"""The types of value that a table's field can hold.

A type checks a whole column at once, with operations that run in C, and looks at single values only to
name a flaw. `fields_0x` and `fields_1_0` state the formats in these terms; `validation` applies them.
"""

import json
from bisect import bisect_right
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from itertools import accumulate, compress, count, repeat
from math import inf, isfinite
from operator import contains, iadd, is_not, itemgetter
from typing import Any, NamedTuple

Row = dict[str, Any]
Column = list[Any]

REQUIRED: Any = object()
UNKNOWN_KEY = "is an unknown key"

_SHOWN_CHARS = 60
_EXACT_FLOATS = 2**53


class Flaw(NamedTuple):
    position: int  # in the column
    keys: tuple[str | int, ...]  # the keys and positions that lead to the flaw, within the value
    cause: str
    tolerated: bool = False  # t4-devkit's loader takes the value all the same
    non_finite: bool = False  # NaN or infinity is all that is wrong


def shown(value: object) -> str:
    """Quote the start of a value for a message."""
    text = ""
    for part in json.JSONEncoder(ensure_ascii=False, default=str).iterencode(value):
        text += part
        if len(text) > _SHOWN_CHARS:
            return f"{text[:_SHOWN_CHARS]}..."
    return text


def are(values: Iterable[object], *types: type) -> bool:
    """Tell whether all values have exactly one of `types`; a bool is no int. Give the likeliest first."""
    found = list(map(type, values))
    return found.count(types[0]) == len(found) or set(found).issubset(types)


def flatten(lists: Iterable[Iterable[Any]]) -> Column:
    return reduce(iadd, lists, [])  # twice as fast as itertools.chain on short lists


def are_finite_numbers(values: Column) -> bool:
    try:
        return are(values, float, int) and (isfinite(sum(values, 0.0)) or all(map(isfinite, values)))
    except OverflowError:  # an integer that no float can hold
        return False


def _with_finite_numbers(value: Any, depth: int = 2) -> Any:
    if type(value) is list and depth:
        return [_with_finite_numbers(item, depth - 1) for item in value]
    return 0.0 if type(value) is float and not isfinite(value) else value


def _never(value: object) -> bool:
    return False


def _unchanged(value: Any) -> Any:
    return value


class ValueType:
    def flaws(self, values: Column) -> list[Flaw]:
        raise NotImplementedError

    def mend(self, value: Any) -> Any:
        """Correct a flawed value if its meaning is clear, such as 1.0 for 1. Else return it unchanged."""
        return value

    def flaws_among(self, values: Column, chosen: Iterable[object]) -> list[Flaw]:
        """Check only the values for which `chosen` is true. Positions still count all of `values`."""
        chosen = list(chosen)
        flaws = self.flaws(list(compress(values, chosen)))
        positions = list(compress(count(), chosen)) if flaws else []
        return [flaw._replace(position=positions[flaw.position]) for flaw in flaws]


@dataclass(frozen=True)
class Plain(ValueType):
    """A type that is checked by one test, so that its flaws do not point to a part of the value."""

    expected: str
    all_fit: Callable[[Column], bool]
    tolerates: Callable[[Any], bool] = _never
    respell: Callable[[Any], Any] = _unchanged

    def flaws(self, values: Column) -> list[Flaw]:
        if self.all_fit(values):
            return []
        return [self._flaw(i, value) for i, value in enumerate(values) if not self.all_fit([value])]

    def _flaw(self, position: int, value: Any) -> Flaw:
        non_finite = self.all_fit([_with_finite_numbers(value)])
        cause = f"is {shown(value)}, {'which is not finite' if non_finite else f'not {self.expected}'}"
        return Flaw(position, (), cause, self.tolerates(value), non_finite)

    def mend(self, value: Any) -> Any:
        return self.respell(value)


@dataclass(frozen=True)
class Nullable(ValueType):
    inner: ValueType

    def flaws(self, values: Column) -> list[Flaw]:
        if all(values):  # far quicker than picking out the values that are set
            return self.inner.flaws(values)
        return self.inner.flaws_among(values, map(is_not, values, repeat(None)))

    def mend(self, value: Any) -> Any:
        return None if value is None else self.inner.mend(value)


@dataclass(frozen=True)
class _Container(ValueType):
    def _flaws_as(self, container: type, expected: str, values: Column) -> list[Flaw]:
        """The flaws of a column in which some values are no `container`."""
        wrong = Plain(expected, lambda column: are(column, container)).flaws(values)
        return wrong + self.flaws_among(values, (type(value) is container for value in values))


@dataclass(frozen=True)
class ListOf(_Container):
    item: ValueType
    unwrap: str | None = None  # the key under which some writers put the list

    def flaws(self, values: Column) -> list[Flaw]:
        if not are(values, list):
            return self._flaws_as(list, "a list", values)
        flaws = self.item.flaws(flatten(values))
        starts = [0, *accumulate(map(len, values))] if flaws else []
        for i, flaw in enumerate(flaws):
            owner = bisect_right(starts, flaw.position) - 1
            flaws[i] = flaw._replace(position=owner, keys=(flaw.position - starts[owner], *flaw.keys))
        return flaws

    def mend(self, value: Any) -> Any:
        if type(value) is dict and self.unwrap in value:
            value = value[self.unwrap]
        return list(map(self.item.mend, value)) if type(value) is list else value


@dataclass(frozen=True)
class MapOf(_Container):
    """An object with arbitrary keys, whose values all have one type."""

    key: ValueType
    value: ValueType

    def flaws(self, values: Column) -> list[Flaw]:
        if not are(values, dict):
            return self._flaws_as(dict, "an object", values)
        flaws = []
        for position, mapping in enumerate(values):
            keys = list(mapping)
            for flaw in self.key.flaws(keys) + self.value.flaws(list(mapping.values())):
                flaws.append(flaw._replace(position=position, keys=(keys[flaw.position], *flaw.keys)))
        return flaws


class Field(NamedTuple):
    value_type: ValueType
    default: Any = REQUIRED  # what an absent key stands for
    targets: tuple[str, ...] = ()  # the tables in which its token, or each of its tokens, is found
    alias: str | None = None  # another key that a lenient reader takes for this one


# A check across the fields of a row, which has to cope with any values: returns (key, cause) or None.
RowCheck = Callable[[Row], tuple[str, str] | None]


@dataclass(frozen=True)
class Record(_Container):
    """An object with known keys: a table's row, a block within one, or the manifest."""

    fields: Mapping[str, Field] = field(default_factory=dict)
    check: RowCheck | None = None
    ignores_other_keys: bool = False
    mentions_other_keys: bool = False  # gives one tolerated flaw for each other key that holds something

    def flaws(self, values: Column) -> list[Flaw]:
        if not are(values, dict):
            return self._flaws_as(dict, "an object", values)
        if not values:
            return []
        flaws: list[Flaw] = []
        columns, n_known_keys = _columns(values), 0
        for key, (value_type, default, *_) in self.fields.items():
            if key in columns:
                found = value_type.flaws(columns[key])
                n_known_keys += len(values)
            elif columns and default is not REQUIRED:
                continue  # no row has it
            else:
                present = list(map(contains, values, repeat(key)))
                found = value_type.flaws_among(list(map(dict.get, values, repeat(key))), present)
                n_known_keys += sum(present)
                if default is REQUIRED and not all(present):
                    found += (Flaw(i, (), "is missing") for i, has_key in enumerate(present) if not has_key)
            flaws += (flaw._replace(keys=(key, *flaw.keys)) for flaw in found)
        if not self.ignores_other_keys and sum(map(len, values)) > n_known_keys:
            flaws += self._other_keys(values)
        if self.check and any(broken := list(map(self.check, values))):
            flaws += (Flaw(i, (found[0],), found[1]) for i, found in enumerate(broken) if found)
        return flaws

    def _other_keys(self, rows: list[Row]) -> list[Flaw]:
        others = set().union(*rows).difference(self.fields)
        if not self.mentions_other_keys:
            return [
                Flaw(i, (key,), UNKNOWN_KEY) for i, row in enumerate(rows) for key in row if key in others
            ]
        others.difference_update(field.alias for field in self.fields.values())
        filled = (key for key in others if any(row.get(key) not in (None, "", [], {}) for row in rows))
        return [Flaw(0, (key,), UNKNOWN_KEY, tolerated=True) for key in filled]

    def mend(self, value: Any) -> Any:
        if type(value) is not dict:
            return value
        return {
            key: self.fields[key].value_type.mend(item) for key, item in value.items() if key in self.fields
        }


def _columns(rows: list[Row]) -> dict[str, Column]:
    """Return the columns, in one pass over the rows, if all rows have the same keys."""
    keys = list(rows[0])
    if len(keys) < 2 or set(map(len, rows)) != {len(keys)}:  # of one key, itemgetter makes no tuple
        return {}
    try:
        values = flatten(map(itemgetter(*keys), rows))
    except KeyError:
        return {}
    return {key: values[i :: len(keys)] for i, key in enumerate(keys)}


def record(check: RowCheck | None = None, /, **fields: ValueType | Field) -> Record:
    return Record({key: f if isinstance(f, Field) else Field(f) for key, f in fields.items()}, check)


def _whole(value: Any) -> Any:
    return int(value) if type(value) is float and value.is_integer() and abs(value) < _EXACT_FLOATS else value


def _within(values: Column, least: float, most: float) -> bool:
    return not values or ((least == -inf or least <= min(values)) and (most == inf or max(values) <= most))


def _bounds(least: float, most: float) -> str:
    return (f" from {least}" if least > -inf else "") + (f" to {most}" if most < inf else "")


def integer(least: float = -inf, most: float = inf, tolerates: Callable[[Any], bool] = _never) -> Plain:
    expected = f"an integer{_bounds(least, most)}"
    return Plain(
        expected, lambda values: are(values, int) and _within(values, least, most), tolerates, _whole
    )


def number(least: float = -inf, most: float = inf) -> Plain:
    return Plain(
        f"a number{_bounds(least, most)}",
        lambda values: are_finite_numbers(values) and _within(values, least, most),
        lambda value: type(value) is float and (least, most) == (-inf, inf),
    )


def one_of(*choices: str) -> Plain:
    by_folded = {choice.casefold(): choice for choice in choices}
    return Plain(
        f"one of {', '.join(choices)}" if len(choices) > 1 else choices[0],
        lambda values: are_texts(values) and set(values).issubset(choices),
        respell=lambda value: by_folded.get(value.casefold(), value) if type(value) is str else value,
    )


def are_vectors(values: Column, *lengths: int) -> bool:
    """Tell whether all values are lists of finite numbers, of one of `lengths` if any are given."""
    return (
        are(values, list)
        and (not lengths or set(map(len, values)).issubset(lengths))
        and are_finite_numbers(flatten(values))
    )


def is_flat_list(value: object, *lengths: int) -> bool:
    return type(value) is list and len(value) in lengths and list not in map(type, value)


def vector(length: int) -> Plain:
    """A list of `length` numbers. t4-devkit checks only the length, so other items are tolerated."""
    return Plain(
        f"a list of {length} numbers",
        lambda values: are_vectors(values, length),
        lambda value: is_flat_list(value, length),
    )


def is_matrix(value: Any, is_row: Callable[[Any, int], bool] = lambda row, n: are_vectors([row], n)) -> bool:
    """Tell whether `value` is 3 by 3, nested or flat."""
    return is_row(value, 9) or (type(value) is list and len(value) == 3 and all(is_row(r, 3) for r in value))


def are_texts(values: Column) -> bool:
    try:
        "".join(values)  # three times as fast as looking at the types
    except TypeError:
        return False
    return True


def are_tokens(values: Column) -> bool:
    return are_texts(values) and all(values)


ANYTHING = Plain("anything", lambda values: True)
TEXT = Plain("text", are_texts)
TOKEN = Plain("non-empty text", are_tokens)
BOOL = Plain("true or false", lambda values: are(values, bool))
TOKENS = Plain("a list of tokens", lambda values: are(values, list) and are_tokens(flatten(values)))
POINTS = Plain("a list of [x, y] pairs", lambda values: are(values, list) and are_vectors(flatten(values), 2))


def ref(target: str) -> Field:
    return Field(TOKEN, targets=(target,))


def table(check: RowCheck | None = None, /, **fields: ValueType | Field) -> Record:
    return record(check, token=TOKEN, **fields)
