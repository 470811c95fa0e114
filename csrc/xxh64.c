/* The hash of zstd frames, recovery records and parity blocks. */
#include "bytes.h"
#include "t4core.h"

static const uint64_t PRIME1 = 0x9E3779B185EBCA87u, PRIME2 = 0xC2B2AE3D27D4EB4Fu,
                      PRIME3 = 0x165667B19E3779F9u, PRIME4 = 0x85EBCA77C2B2AE63u,
                      PRIME5 = 0x27D4EB2F165667C5u;

static uint64_t rotate(uint64_t word, unsigned n_bits) { return word << n_bits | word >> (64 - n_bits); }

static uint64_t mix(uint64_t lane, uint64_t word) { return rotate(lane + word * PRIME2, 31) * PRIME1; }

uint64_t t4_xxh64(const uint8_t *content, size_t content_bytes) {
    const uint8_t *at = content, *end = content + content_bytes;
    uint64_t sum = PRIME5;
    if (content_bytes >= 32) {
        uint64_t a = PRIME1 + PRIME2, b = PRIME2, c = 0, d = -PRIME1;
        for (; end - at >= 32; at += 32) {
            a = mix(a, load64(at)), b = mix(b, load64(at + 8));
            c = mix(c, load64(at + 16)), d = mix(d, load64(at + 24));
        }
        const uint64_t lanes[4] = {a, b, c, d};
        sum = rotate(a, 1) + rotate(b, 7) + rotate(c, 12) + rotate(d, 18);
        for (size_t i = 0; i < 4; i++) sum = (sum ^ mix(0, lanes[i])) * PRIME1 + PRIME4;
    }
    sum += content_bytes;
    for (; end - at >= 8; at += 8) sum = rotate(sum ^ mix(0, load64(at)), 27) * PRIME1 + PRIME4;
    for (; end - at >= 4; at += 4) sum = rotate(sum ^ load32(at) * PRIME1, 23) * PRIME2 + PRIME3;
    for (; at < end; at++) sum = rotate(sum ^ *at * PRIME5, 11) * PRIME1;
    sum = (sum ^ sum >> 33) * PRIME2;
    sum = (sum ^ sum >> 29) * PRIME3;
    return sum ^ sum >> 32;
}
