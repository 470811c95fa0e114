"""Giving a damaged pack its original bytes back: from its parity, from other copies and from loose frames."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from t4tool.native import Bytes, xxh64
from t4tool.pack.formats import PackFormat
from t4tool.pack.index import Entry, Index
from t4tool.pack.recovery import parity as parities
from t4tool.pack.recovery.blueprint import Blueprint
from t4tool.pack.recovery.parity import Parity, find_parity
from t4tool.pack.recovery.remains import Remains, chunks
from t4tool.pack.recovery.stock import Stock, blueprint_at_trailer
from t4tool.storage.writing import NewFile

# Gives what may be the blob of an entry, made anew from the frame's loose file.
Reencode = Callable[[Index, Entry], Bytes | None]


def restore(
    damaged: Remains,
    pack_format: PackFormat,
    output: NewFile,
    written: Remains,
    copies: Sequence["Copy"],
    reencode: Reencode,
) -> Stock | None:
    """Write the original file to `output` and return None, or mend what can be and return the stock of that.

    `written` reads `output`. The caller still has to check the result. `damaged` is only read.
    """
    _copy(damaged, output, written)
    others = [copy.remains for copy in copies]
    if parity := find_parity(written):
        index = blueprint_at_trailer(written, pack_format)
        is_whole = parities.mend(output, written, parity, others)
        after = blueprint_at_trailer(written, pack_format)
        if index and (not after or after.index != index.index):
            # Another program has written a new index, and the parity would bring back the old one.
            _copy(damaged, output, written)
            parity = None
        elif is_whole:
            return None

    stock = Stock(written, pack_format)
    twins = [copy for copy in copies if copy.shares_a_blob_with(stock)]
    if not stock.blueprint:
        giver = next((twin for twin in twins if twin.has_blueprint_for(stock)), None)
        if not giver:
            return stock
        stock, giver.has_given_blueprint = Stock(written, pack_format, giver.stock.blueprint), True
    assert stock.blueprint
    blueprint = stock.blueprint

    _replace_blobs(damaged, stock, blueprint, output, twins, reencode)
    if stock.damaged and blueprint.knows_all_hashes and (own := blueprint.parity):
        # With fewer bad blocks, or the packets of another copy, the parity may be enough after all.
        output.write_parts(blueprint.parts())
        parities.mend(output, written, own, others)
        stock = Stock(written, pack_format, blueprint)
    return stock if stock.damaged or not _complete(stock, blueprint, parity, output) else None


def _copy(damaged: Remains, output: NewFile, written: Remains) -> None:
    for offset, size in chunks(0, damaged.size):
        output.write_at(offset, damaged.read(offset, size))
    output.resize(damaged.size)
    written.bad_pages = set(damaged.bad_pages)


class Copy:
    """Another file that should hold the same frames. It may be damaged too, or be older or newer."""

    def __init__(self, remains: Remains, pack_format: PackFormat, is_meant: bool) -> None:
        self.remains, self._format = remains, pack_format
        self.is_meant = is_meant  # the user has named it for this channel and no other
        self.has_given_blueprint = False

    @cached_property
    def stock(self) -> Stock:
        return Stock(self.remains, self._format)

    def _has_in_place(self, stock: Stock, entry: Entry) -> bool:
        return xxh64(self.remains.read(entry.offset, entry.size)) == stock.hash_of(entry)

    def shares_a_blob_with(self, stock: Stock) -> bool:
        """Tell whether this is seen to be the same pack. With nothing left to compare, go by the user."""
        telling = [entry for entry in stock.survivors if entry.n_points]
        return any(self._has_in_place(stock, entry) for entry in telling) if telling else self.is_meant

    def has_blueprint_for(self, stock: Stock) -> bool:
        """Tell whether this copy's index has a place for every frame that is left in `stock`."""
        blueprint = self.stock.blueprint
        if not blueprint or self._format != stock.format:
            return False
        entries = blueprint.index.entries
        by_place = {(entry.offset, entry.size): name for name, entry in entries.items()}
        for entry in stock.survivors:
            name = by_place.get((entry.offset, entry.size))
            if name is None:
                fits = self._has_in_place(stock, entry)  # a blob that t4tool 0.1 has superseded
            else:
                fits = blueprint.hashes.get(name) in (None, stock.hash_of(entry))
            if not fits:
                return False
        named = stock.intact | stock.damaged
        return not blueprint.geometry or all(entries.get(name) == entry for name, entry in named.items())


def _replace_blobs(
    damaged: Remains,
    stock: Stock,
    blueprint: Blueprint,
    output: NewFile,
    twins: Sequence[Copy],
    reencode: Reencode,
) -> None:
    """Put back each damaged blob that can be had elsewhere."""
    if not stock.damaged:
        return
    # Where a copy skipped a bad sector, all later blobs are whole but in the wrong place.
    displaced = {blob.blob_hash: blob.entry for blob in stock.scan.bare} if blueprint.hashes else {}

    def offers(entry: Entry) -> Iterator[Bytes | None]:
        for twin in twins:
            if entry.name in blueprint.hashes or twin.stock.intact.get(entry.name) == entry:
                yield twin.remains.read(entry.offset, entry.size)
        if found := displaced.get(blueprint.hashes.get(entry.name, -1)):
            yield damaged.read(found.offset, found.size)
        yield reencode(blueprint.index, entry)

    for entry in list(stock.damaged.values()):
        for blob in offers(entry):
            if blob and len(blob) == entry.size and blueprint.allows(entry, blob):
                output.write_at(entry.offset, blob)
                stock.intact[entry.name] = stock.damaged.pop(entry.name)
                break
    stock.forget_overwritten_blobs()


def _complete(stock: Stock, blueprint: Blueprint, found: Parity | None, output: NewFile) -> bool:
    """Write all else around intact blobs, unless a packet shows that the original was different."""
    if blueprint.geometry:
        for name in stock.intact.keys() - blueprint.hashes.keys():
            blueprint.hashes[name] = stock.hash_of(stock.intact[name])
    parity = blueprint.parity
    if found and (not parity or parity.summary_hash != found.summary_hash):
        return False
    output.resize(blueprint.file_bytes)
    output.write_parts(blueprint.parts())
    if parity:
        parities.write_parity(output, parity, stock.remains.read)
    return True
