"""How many columns a channel's frames have."""

from collections.abc import Collection

from t4tool.channel.survey import Survey, too_large
from t4tool.dataset.channel import Channel
from t4tool.dataset.metainfo import read_metainfo
from t4tool.errors import DataError
from t4tool.pack.layout import DEFAULT_NUM_PTS_FEATS, MAX_COLUMNS, MAX_FRAME_BYTES, MIN_COLUMNS
from t4tool.storage.probing import list_names

_LIKELY_WIDTHS = DEFAULT_NUM_PTS_FEATS, 7


def choose_width(survey: Survey, names: Collection[str], option: int | None) -> tuple[int, list[str]]:
    """Return the width of the loose frames in `names`, which each of them fits, and any doubts about it."""
    sizes = {name: survey.loose_size(name) for name in names}

    def misfits(width: int) -> list[str]:
        return [name for name, size in sizes.items() if size % (4 * width)]

    notes = []
    cure = "copy the frame again, or give the right width with --num-pts-feats"
    if (width := _metainfo_width(survey.channel)) is not None:
        source, cure = "as the metainfo says", "copy the frame again, or mend the metainfo"
        if option not in (None, width):
            notes.append(f"the metainfo gives {width} columns, which overrules --num-pts-feats")
    elif (width := option) is not None:
        source = "as --num-pts-feats says"
    elif survey.pack and survey.packed:
        width, source, cure = survey.pack.index.width, "as in the pack", "copy the frame again"
    else:
        width, source = min(_LIKELY_WIDTHS, key=lambda width: len(misfits(width))), "the likeliest width"
        if any(sizes.values()) and not any(map(misfits, _LIKELY_WIDTHS)):
            notes.append(
                f"taken for {width} columns, but the file sizes also fit {max(_LIKELY_WIDTHS)}; if that is "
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


def _metainfo_width(channel: Channel) -> int | None:
    folder, first_with = channel.metainfo_folder, {}
    for name in sorted(list_names(folder), reverse=True):
        if name.lower().endswith(".json") and not name.startswith("."):
            metainfo = read_metainfo(folder / name)
            if metainfo and metainfo.num_pts_feats is not None:
                first_with[metainfo.num_pts_feats] = name
    if len(first_with) > 1:
        claims = " but ".join(f"{width} in {name}" for width, name in sorted(first_with.items())[:2])
        raise DataError(f"{folder}: num_pts_feats is {claims}, and a pack has one width; mend the metainfo")
    return next(iter(first_with), None)
