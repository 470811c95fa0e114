"""How many columns a channel's frames have."""

from collections.abc import Collection

from t4tool.channel.survey import Survey, too_large
from t4tool.dataset.width import LIKELY_WIDTHS, fits, likeliest_width
from t4tool.errors import DataError
from t4tool.pack.layout import MAX_COLUMNS, MAX_FRAME_BYTES, MIN_COLUMNS


def choose_width(survey: Survey, names: Collection[str], option: int | None) -> tuple[int, list[str]]:
    """Return the width of the loose frames in `names`, which each of them fits, and any doubts about it."""
    sizes = {name: survey.loose_size(name) for name in names}

    def misfits(width: int) -> list[str]:
        return [name for name, size in sizes.items() if not fits(size, width)]

    notes = []
    cure = "copy the frame again, or give the right width with --num-pts-feats"
    if (width := survey.listing.stated_width()) is not None:
        source, cure = "as the metainfo says", "copy the frame again, or mend the metainfo"
        if option not in (None, width):
            notes.append(f"the metainfo gives {width} columns, which overrules --num-pts-feats")
    elif (width := option) is not None:
        source = "as --num-pts-feats says"
    elif survey.pack and survey.pack.index.raw_bytes:  # empty frames say nothing about width
        width, source, cure = survey.pack.index.width, "as in the pack", "copy the frame again"
    else:
        width, source = likeliest_width(sizes.values()), "the likeliest width"
        if any(sizes.values()) and not any(map(misfits, LIKELY_WIDTHS)):
            notes.append(
                f"taken for {width} columns, but the file sizes also fit {max(LIKELY_WIDTHS)}; if that is "
                "right, pack with --overwrite and --num-pts-feats"
            )

    if not MIN_COLUMNS <= width <= MAX_COLUMNS:
        raise DataError(
            f"{survey.channel.folder}: a pack holds {MIN_COLUMNS} to {MAX_COLUMNS} columns, not {width} "
            f"({source}); correct the width"
        )
    for name in misfits(width):
        raise DataError(
            f"{survey.channel.folder / name}: {sizes[name]:,} bytes is no whole number of points of "
            f"{width} columns ({source}); {cure}"
        )
    for name, size in sizes.items():
        if size > MAX_FRAME_BYTES:
            raise too_large(survey.channel.folder / name)
    return width, notes
