"""One table, parsed once, with the views of it that rules share."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import compress, count, repeat
from typing import Any

from t4tool.errors import DataError
from t4tool.sanity.reading.files import Files, parse_strictly
from t4tool.schema.validation import Fault, repeats, table_faults
from t4tool.schema.value_types import REQUIRED, Column, Record, Row, are, shown


def where(flags: Iterable[object]) -> Iterator[int]:
    return compress(count(), flags)


class Table:
    """A table that may be absent or unreadable, and then has no rows."""

    def __init__(self, name: str, fields: Record, file: str, *, is_required: bool) -> None:
        self.name, self.fields, self.file, self.is_required = name, fields, file, is_required
        self.absence: str | None = None
        self.damage: str | None = None  # why the file gives no list of records
        self.faults: list[Fault] = []
        self.n_records = self.n_colons = 0
        self.rows: list[Row] = []  # the records that are objects
        self._places: list[int] | None = None  # where those are in the file, if it has others too
        self._raw: dict[str, Column] = {}
        self._sound: dict[str, Column] = {}
        self._links: dict[str, Column] = {}

    def read(self, files: Files) -> None:
        if cause := files.absence(self.file):
            self.absence = f"{self.file} {cause}"
            return
        try:
            text = files.read_text(self.file)
            document = parse_strictly(text, self.file)
        except DataError as error:
            self.damage = files.explain(error)
            return
        self.n_colons = text.count(":")
        del text
        self.faults = table_faults(self.name, document, self.fields)
        if type(document) is list:
            self.rows, self.n_records = document, len(document)
            if self.faults and not are(document, dict):
                self._places = list(where(type(row) is dict for row in document))
                self.rows = [document[place] for place in self._places]
        elif self.rejections:
            self.damage = f"{self.file} {self.rejections[0].cause}"

    @property
    def is_readable(self) -> bool:
        return not (self.absence or self.damage)

    @cached_property
    def rejections(self) -> list[Fault]:
        """The faults for which t4-devkit's loader rejects the table."""
        return [fault for fault in self.faults if not fault.tolerated]

    def place(self, position: int) -> int:
        return self._places[position] if self._places else position

    def fault(self, position: int, field: str, cause: str) -> Fault:
        return Fault.at(self.name, self.place(position), self.rows[position], field, cause)

    def raw(self, key: str) -> Column:
        """The column as it is stored, with the field's default, or else None, where the key is absent."""
        if key not in self._raw:
            default = self.fields.fields[key].default
            absent = None if default is REQUIRED else default
            self._raw[key] = list(map(dict.get, self.rows, repeat(key), repeat(absent)))
        return self._raw[key]

    def __getitem__(self, key: str) -> Column:
        """Return the column, with None in place of each value that has a fault."""
        if key not in self._sound:
            column = self.raw(key)
            if flawed := self._flawed_places.get(key):
                column = [None if self.place(i) in flawed else value for i, value in enumerate(column)]
            self._sound[key] = column
        return self._sound[key]

    @cached_property
    def _flawed_places(self) -> dict[str, set[int | None]]:
        places: dict[str, set[int | None]] = {}
        for fault in self.faults:
            places.setdefault(fault.key, set()).add(fault.row)
        return places

    def by_token(self, values: Iterable[Any]) -> dict[Any, Any]:
        """Map each row's token to its item of `values`. Of two rows with one token the later wins."""
        found = dict(zip(self["token"], values, strict=False))
        found.pop(None, None)
        return found

    @cached_property
    def positions(self) -> dict[Any, int]:
        return self.by_token(count())

    def links(self, key: str) -> Column:
        """For `next` or `prev`, the position of the row that each row names, or None."""
        if key not in self._links:
            self._links[key] = list(map(self.positions.get, self[key]))
        return self._links[key]

    @cached_property
    def one_sided_links(self) -> list[tuple[int, str, str]]:
        """The position, key and cause of each `next` or `prev` that the named row does not return."""
        found = []
        for key, opposite in ("next", "prev"), ("prev", "next"):
            back = self.links(opposite)
            for i, j in [(i, j) for i, j in enumerate(self.links(key)) if j is not None and back[j] != i]:
                if (answer := self.raw(opposite)[j]) != self.raw("token")[i]:
                    found.append(
                        (i, key, f"names {shown(self[key][i])}, whose {opposite} is {shown(answer)}")
                    )
        return found

    def repeated(self, key: str) -> Iterator[Fault]:
        """Yield a fault for each row whose value of `key` an earlier row has too."""
        for i, first in repeats(self[key]):
            value = "" if key == "token" else f"{shown(self[key][i])} "
            yield self.fault(i, key, f"{value}is that of row {self.place(first)} too")

    def through(self, key: str, target: "Table", values: Iterable[Any]) -> Column:
        """Follow each row's token `key` into `target`, and return that row's item of `values`, or None."""
        return list(map(target.by_token(values).get, self[key]))
