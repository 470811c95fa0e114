"""The tables that labels choose their terms from: category, attribute and visibility."""

from operator import itemgetter

from t4tool.convert.source import Source, carried_over
from t4tool.schema.fields_0x import VISIBILITY_ALIASES, VISIBILITY_LEVELS
from t4tool.schema.value_types import Row, shown


def convert_category(source: Source) -> list[Row]:
    surfaces, objects, instances = (
        set(map(itemgetter("category_token"), source[table]))
        for table in ("surface_ann", "object_ann", "instance")
    )
    regions = surfaces - objects - instances
    mixed = surfaces - regions
    source.notes.about(
        [row["name"] for row in source["category"] if row["token"] in mixed],
        "is_thing is true for {}, since an instance or an object label uses the category, "
        "although it has surface labels.",
    )
    unindexed = [row for row in source["category"] if row.get("index") is None]
    if len(unindexed) < len(source["category"]):
        source.notes.about_rows(
            "category", unindexed, "index is null in {} but set in others; see `t4tool sanity --fix`."
        )
    return [
        carried_over(
            "category", row, description=row.get("description") or None, is_thing=row["token"] not in regions
        )
        for row in source["category"]
    ]


def convert_attribute(source: Source) -> list[Row]:
    return [
        {"token": row["token"], "name": row["name"], "description": row.get("description") or None}
        for row in source["attribute"]
    ]


def convert_visibility(source: Source) -> list[Row]:
    levels = VISIBILITY_ALIASES | {level: level for level in VISIBILITY_LEVELS}
    source.notes.about(
        [shown(row["level"]) for row in source["visibility"] if row["level"] not in levels],
        "Left out the visibility levels that 1.0 lacks ({}); their boxes have a null visibility_token.",
    )
    return [
        {"token": row["token"], "level": levels[row["level"]], "description": row.get("description") or None}
        for row in source["visibility"]
        if row["level"] in levels
    ]
