"""How many columns a channel's frames have."""

from collections.abc import Collection

from t4tool.channel.survey import Survey, too_large
from t4tool.dataset.width import LIKELY_WIDTHS, fits, likeliest_width
from t4tool.errors import DataError
from t4tool.pack.layout import DEFAULT_NUM_PTS_FEATS, MAX_COLUMNS, MAX_FRAME_BYTES, MIN_COLUMNS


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
            f"({source}); correct the width",
            code="wrong_width",
        )
    for name in misfits(width):
        raise DataError(
            f"{survey.channel.folder / name}: {sizes[name]:,} bytes is no whole number of points of "
            f"{width} columns ({source}); {cure}",
            code="wrong_size",
            frames=misfits(width),
        )
    if large := [name for name, size in sizes.items() if size > MAX_FRAME_BYTES]:
        raise too_large(survey.channel.folder / large[0], large[1:])
    return width, notes


def width_conflict(survey: Survey) -> DataError | None:
    """Return the error to raise if the metainfo contradicts the pack's width, as when it arrived later."""
    pack = survey.pack
    if (
        not pack
        or not pack.index.raw_bytes
        or (stated := survey.listing.stated_width()) in (None, pack.index.width)
    ):
        return None
    return DataError(
        f"{pack.place}: holds {pack.index.width} columns, but the metainfo says {stated}; mend the metainfo "
        "or, if it is right, run `t4tool unpack` and then `t4tool pack`",
        code="wrong_width",
    )


def corrected_width(survey: Survey) -> int | None:
    """Return the right width for a pack that was made too early to tell, and whose frames are all loose."""
    if not survey.pack or not survey.pack.index.raw_bytes or survey.only_packed:
        return None
    width, sizes = survey.pack.index.width, list(map(survey.loose_size, survey.loose))
    better = survey.listing.stated_width()
    if better is None and width == DEFAULT_NUM_PTS_FEATS:  # which is what a guess gives if both widths fit
        better = likeliest_width(sizes)
    return better if better and better != width and all(fits(size, better) for size in sizes) else None
