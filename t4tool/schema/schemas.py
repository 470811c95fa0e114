"""Each revision of the T4 tables as one value, so that other code can ask what a dataset's tables hold."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from t4tool.schema import fields_0x, fields_1_0, fields_1_0_a
from t4tool.schema.value_types import Record, Row


@dataclass(frozen=True, eq=False)
class Schema:
    version: str  # as users know it
    tables: Mapping[str, Record]
    required_tables: tuple[str, ...]
    manifest: Record | None
    no_link: str | None  # the value of a token field that names no record

    def has(self, table: str, field: str = "token") -> bool:
        return table in self.tables and field in self.tables[table].fields


T4_0X = Schema("0.x", fields_0x.TABLES_0X, fields_0x.REQUIRED_TABLES_0X, manifest=None, no_link="")
T4_1_0 = Schema(
    "1.0", fields_1_0.TABLES_1_0, fields_1_0.REQUIRED_TABLES_1_0, fields_1_0.MANIFEST, no_link=None
)
T4_1_0_A = replace(T4_1_0, tables=fields_1_0_a.TABLES_1_0_A, manifest=fields_1_0_a.MANIFEST_A)


def schema_of(manifest: Row, read_samples: Callable[[], Any]) -> Schema:
    """Tell the revisions of 1.0 apart by their keys, since all call themselves 1.0.0.

    What is not revision A is held to the current one, so that each key which it lacks is reported.
    """
    if "history" in manifest:
        return T4_1_0
    match read_samples():
        case [{"has_key_frame": _}, *_]:
            return T4_1_0
    return T4_1_0_A
