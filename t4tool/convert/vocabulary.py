"""The tables that labels choose their terms from: category, attribute and visibility."""

from operator import itemgetter

from t4tool.convert.notes import Notes
from t4tool.convert.rows import carried_over
from t4tool.convert.source import Source
from t4tool.schema.fields_0x import MAX_INDEX, VISIBILITY_ALIASES, VISIBILITY_LEVELS
from t4tool.schema.summaries import completed_indices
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
        "although it has surface labels. They have no instance in 1.0, which REC014 reports.",
    )
    unindexed = [row for row in source["category"] if row.get("index") is None]
    if 0 < len(unindexed) < len(source["category"]):
        cure = "give every category an index, as `t4tool sanity --fix` does"
        raise source.error("category", unindexed[0], "index", "is null, but others are set", cure)
    rows = [
        carried_over(
            "category", row, description=row.get("description") or None, is_thing=row["token"] not in regions
        )
        for row in source["category"]
    ]
    complete_categories(rows, source["object_ann"], source.notes)
    return rows


def complete_categories(categories: list[Row], labels: list[Row], notes: Notes) -> None:
    """Give each 1.0 category an index, a name, and the flags that its `object_ann` rows need."""
    indices = [category["index"] for category in categories]
    if None in indices and len(indices) > MAX_INDEX + 1:
        notes.add(f"The categories get no indices, since 1.0 has room for only {MAX_INDEX + 1}.")
    elif None in indices:
        changed = []
        for category, index in zip(categories, completed_indices(indices), strict=True):
            changed += [category] if category["index"] != index else []
            category["index"] = index
        notes.about_rows(
            "category", changed, "The index of {} is new: the row's position, where that is free."
        )
    for key in "orientation", "number":
        in_use = {label["category_token"] for label in labels if label.get(key) is not None}
        unflagged = [row for row in categories if row["token"] in in_use and not row[f"has_{key}"]]
        for category in unflagged:
            category[f"has_{key}"] = True
        notes.about_rows("category", unflagged, f"has_{key} is now true in {{}}, since labels give one.")
    nameless = [category for category in categories if not category["name"]]
    for category in nameless:
        category["name"] = f"unnamed-{category['token']}"
    notes.about_rows("category", nameless, "The name of {} was empty, so it is made up.")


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
