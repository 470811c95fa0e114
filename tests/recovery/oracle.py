"""The recovery records, written from docs/format.md alone. This shares no code with the product."""

import json
import struct

import numpy as np
import zstandard

_PRIMES = 0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5
_WORD = (1 << 64) - 1


def xxh64(data):
    p1, p2, p3, p4, p5 = _PRIMES

    def turned(word, bits):
        word &= _WORD
        return (word << bits | word >> 64 - bits) & _WORD

    def mixed(lane, word):
        return turned(lane + word * p2, 31) * p1 & _WORD

    total, at = p5, len(data) // 32 * 32
    if at:
        lanes = p1 + p2, p2, 0, -p1
        for words in struct.iter_unpack("<4Q", data[:at]):
            lanes = tuple(map(mixed, lanes, words))
        total = sum(map(turned, lanes, (1, 7, 12, 18)))
        for lane in lanes:
            total = (total ^ mixed(0, lane)) * p1 + p4 & _WORD
    total += len(data)
    while len(data) - at >= 8:
        total, at = (
            turned(total ^ mixed(0, int.from_bytes(data[at : at + 8], "little")), 27) * p1 + p4,
            at + 8,
        )
    if len(data) - at >= 4:
        total, at = turned(total ^ int.from_bytes(data[at : at + 4], "little") * p1, 23) * p2 + p3, at + 4
    for byte in data[at:]:
        total = turned(total ^ byte * p5, 11) * p1
    for shift, prime in (33, p2), (29, p3):
        total &= _WORD
        total = (total ^ total >> shift) * prime & _WORD
    return total ^ total >> 32


def low(data):
    return struct.pack("<I", xxh64(data) & 0xFFFFFFFF)


def framed(letter, payload):
    checked = b"\x89T4" + letter + struct.pack("<I", len(payload)) + payload
    return checked + low(checked)


def frame_record(entry, blob_hash, has_generator=True):
    flags = (entry.get("checksum") is False) + 2 * entry.get("unvouched", False) + 4 * (not has_generator)
    text = "/".join([entry["name"], entry.get("codec", "v1"), "".join(code[0] for code in entry["dtypes"])])
    numbers = struct.pack("<QIIQB", entry["offset"], entry["size"], entry["n_points"], blob_hash, flags)
    return framed(b"F", numbers + text.encode("utf-8", "surrogateescape"))


def up(dividend, divisor):
    return -(-dividend // divisor)


def geometry(summary_end, index_bytes, hundredths):
    """Return G, B, N and R."""
    row = up((summary_end + index_bytes + 24) * hundredths, 20000)
    groups = max(1, row // 4096)
    block = 4096 if groups >= 16 else max(512, up(row, groups * 64) * 64)
    before = up(summary_end, block)
    return groups, block, before, up(before * block + index_bytes + 24, groups * block)


def rebuilt(pack):
    """Return the file that the index and the blobs of `pack` determine."""
    offset, size, magic = struct.unpack("<QQ8s", pack[-24:])
    stored = pack[offset : offset + size]
    index = json.loads(zstandard.decompress(stored))
    blobs = {entry["name"]: pack[entry["offset"] :][: entry["size"]] for entry in index["frames"]}
    hashes = {name: xxh64(blob) for name, blob in blobs.items()}

    body = magic
    for entry in sorted(index["frames"], key=lambda entry: entry["offset"]):
        gap, record = (
            entry["offset"] - len(body),
            frame_record(entry, hashes[entry["name"]], "generator" in index),
        )
        body += (record if len(record) <= gap else b"").rjust(gap, b"\0") + blobs[entry["name"]]
    summary = framed(b"S", struct.pack(f"<{len(hashes)}Q", *hashes.values()) + stored)
    body += summary
    if not index["parity"]:
        return body + stored + struct.pack("<QQ8s", len(body), size, magic)

    numbers = len(body), size, round(100 * index["parity"])
    groups, block, before, rows = geometry(*numbers)
    body = body.ljust(before * block, b"\0")
    tail = stored + struct.pack("<QQ8s", len(body) + 2 * groups * (12 + 26 + 4 * rows + block), size, magic)
    data = np.frombuffer((body + tail).ljust(rows * groups * block, b"\0"), "<u2").reshape(rows, groups, -1)
    p, q = np.bitwise_xor.reduce(data), np.zeros(data.shape[1:], "<u4")
    for row in data:
        q = (q << 1 ^ (q >> 15) * 0x1100B ^ row).astype("<u4")
    checksums = [b"".join(low(row[group].tobytes()) for row in data) for group in range(groups)]
    for number in range(2 * groups):
        group = (before + number) % groups
        parity = (p if number < groups else q)[group].astype("<u2").tobytes()
        header = struct.pack("<QQIHI", xxh64(summary), *numbers, number)
        body += framed(b"P", header + checksums[group] + parity)
    return body + tail
