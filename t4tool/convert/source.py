"""The 0.x dataset under conversion: its checked tables, and the notes and errors that concern it."""

from datetime import datetime, timedelta, timezone
from functools import cache, cached_property
from itertools import repeat
from pathlib import Path

from t4tool.convert.notes import Notes
from t4tool.dataset.jsonfile import read_json
from t4tool.dataset.paths import are_plain_paths, stored_path_fault
from t4tool.dataset.tables import fault_error, read_table, repeated_tokens, table_path
from t4tool.errors import DataError, counted, some
from t4tool.schema.fields_0x import REQUIRED_TABLES_0X, TABLES_0X, TABLES_0X_AS_WRITTEN
from t4tool.schema.fields_1_0 import TABLES_1_0
from t4tool.schema.validation import Fault, Reference, dangling, mend_table, references, tokens_of
from t4tool.schema.value_types import Row, shown
from t4tool.storage.probing import list_names

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_STORED_PATHS = {"sample_data": ("filename", "info_filename"), "map": ("filename",)}
_NOT_CARRIED_OVER = {
    *(("instance", f"{end}_annotation_token") for end in ("first", "last")),
    *(("scene", f"{end}_sample_token") for end in ("first", "last")),
    *(("sample", link) for link in ("next", "prev")),
    ("lidarseg", "sample_data_token"),
    ("map", "log_tokens"),
    ("sample_annotation", "visibility_token"),
    ("traffic_light", "instance_token"),
}
_REFUSED_IF_DANGLING = {
    ("sample_data", "calibrated_sensor_token"),
    *(("sample_annotation", field) for field in ("sample_token", "instance_token")),
    *(("object_ann", field) for field in ("sample_data_token", "category_token")),
}


class Source:
    """`source[table]` gives rows whose known fields are valid. A key that may be null may be absent."""

    def __init__(self, root: Path, notes: Notes, fallbacks: Row) -> None:
        self.root, self.notes, self.fallbacks = root, notes, fallbacks
        names = set(list_names(root / "annotation"))
        if lacking := [f"{table}.json" for table in REQUIRED_TABLES_0X if f"{table}.json" not in names]:
            found = f"lacks {some(lacking)}" if names else "no tables here"
            cure = "restore every required table of 0.x (one without rows holds [])"
            raise DataError(f"{root / 'annotation'}: {found}; {cure}")
        self.tables = {t: self._read(t) if f"{t}.json" in names else [] for t in TABLES_0X_AS_WRITTEN}
        for name in sorted(names - {f"{table}.json" for table in TABLES_0X_AS_WRITTEN}):
            if name.lower().endswith(".json") and not name.startswith("."):
                self._note_unknown_table(name)
        for table in _STORED_PATHS:
            if faults := path_faults(table, self[table]):
                raise fault_error(table_path(root, table), faults[:1], "give a path below the data root")
        self._require_target("calibrated_sensor", "sensor_token", "sensor")
        self._require_target("sample_data", "calibrated_sensor_token", "calibrated_sensor")
        self.sensors = {sensor["token"]: sensor for sensor in self["sensor"]}
        # The sensor of each calibration, by the calibration's token.
        self.calibrated = {c["token"]: self.sensors[c["sensor_token"]] for c in self["calibrated_sensor"]}

    def __getitem__(self, table: str) -> list[Row]:
        return self.tables[table]

    def error(self, table: str, row: Row, field: str, cause: str, cure: str = "mend the row") -> DataError:
        position = next((i for i, other in enumerate(self[table]) if other is row), None)
        return fault_error(table_path(self.root, table), [Fault.at(table, position, row, field, cause)], cure)

    def channel_of(self, calibration: Row) -> str:
        return str(self.sensors[calibration["sensor_token"]]["channel"])

    def calibrations(self, modality: str) -> list[Row]:
        rows = self["calibrated_sensor"]
        return [row for row in rows if self.sensors[row["sensor_token"]]["modality"] == modality]

    def placeholders(self, table: str) -> Row:
        """Return the fallbacks for the fields of a 1.0 table."""
        keys = TABLES_1_0[table].fields
        return {key: self.fallbacks[f"{table}.{key}"] for key in keys if f"{table}.{key}" in self.fallbacks}

    @cached_property
    def dangling_token_notes(self) -> list[str]:
        """Notes on the tokens that name no record, but are carried over because no loader follows them."""
        notes, tokens = Notes(), cache(lambda table: tokens_of(self[table]))
        for reference in references(TABLES_0X):
            table, field, (target, *_) = reference  # only those that are not carried over have several
            if self[table] and (table, field) not in _NOT_CARRIED_OVER | _REFUSED_IF_DANGLING:
                known = tokens(target)
                rows = {f.row: self[table][f.row or 0] for f in dangling(reference, self[table], known)}
                notes.about_rows(table, rows.values(), f"{field} leads nowhere in {{}}.")
        return list(notes.sentences)

    def _read(self, table: str) -> list[Row]:
        path = table_path(self.root, table)
        rows: list[Row] = read_table(path)
        faults, nulled, other_keys = mend_table(table, rows, TABLES_0X_AS_WRITTEN[table])
        if faults:
            raise fault_error(path, faults)
        self.notes.about(other_keys, f"Left out keys of {table} that 1.0 has no place for: {{}}.")
        for field in sorted({fault.field for fault in nulled}):
            chosen = [rows[fault.row or 0] for fault in nulled if fault.field == field]
            self.notes.about_rows(table, chosen, f"{field} is null in {{}}, where it held NaN or infinity.")
        return rows

    def _note_unknown_table(self, name: str) -> None:
        try:
            rows = read_json(self.root / "annotation" / name)
            content = counted(len(rows), "row") if isinstance(rows, list) else "no list of rows"
        except (DataError, OSError):
            content = "unreadable"
        self.notes.add(f"annotation/{name} ({content}) is no 0.x table and is not converted.")

    def _require_target(self, table: str, field: str, target: str) -> None:
        if faults := repeated_tokens(target, self[target]):
            raise fault_error(table_path(self.root, target), faults)
        if faults := dangling(Reference(table, field, (target,)), self[table], tokens_of(self[target])):
            raise fault_error(table_path(self.root, table), faults)


def path_faults(table: str, rows: list[Row]) -> list[Fault]:
    """Return a fault for each stored path that must not be joined to the data root."""
    return [
        Fault.at(table, i, row, field, f"{shown(row[field])} {cause}")
        for field in _STORED_PATHS.get(table, ())
        if not are_plain_paths(filter(None, map(dict.get, rows, repeat(field))))
        for i, row in enumerate(rows)
        if (cause := stored_path_fault(row.get(field) or ""))
    ]


def time_of(root: Path, table: str, row: Row) -> datetime:
    try:
        return _EPOCH + timedelta(microseconds=row["timestamp"])
    except OverflowError:
        cause = f"is {shown(row['timestamp'])}, which is no date in Unix microseconds"
        raise fault_error(table_path(root, table), [Fault.at(table, None, row, "timestamp", cause)]) from None
