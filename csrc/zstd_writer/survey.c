/* Telling the texture of a chunk from samples, and finding long repeats. */
#include "survey.h"

/* An anchor's position is a multiple of the stride. Its low bits hold more of its hash, which spares most
 * false anchors a look at the content. */
enum { ANCHOR_TAG_BITS = 6, ANCHOR_STRIDE = 1 << ANCHOR_TAG_BITS };
enum { MIN_REPEAT_BYTES = 4096, MIN_SAMPLED_BYTES = 512 };
enum { NOISE_SKEW = 100, MAX_NOISE_SKEW = 110 }; /* see skew_of() */

void t4_start_survey(t4_survey *survey, const uint8_t *content, size_t content_bytes) {
    survey->content = content;
    survey->content_bytes = content_bytes;
    survey->last_distance = 1;
    survey->anchor_bits =
        (unsigned)min_size(high_bit((uint32_t)content_bytes / ANCHOR_STRIDE | 1) + 1, MAX_ANCHOR_BITS);
    memset(survey->samples, 0, sizeof survey->samples);
    memset(survey->anchors, 0, sizeof(uint32_t) << survey->anchor_bits);
}

static size_t count_equal_neighbours(const uint8_t *bytes, size_t n_bytes) {
    size_t total = 0;
    for (size_t i = 1; i < n_bytes;) {
        uint8_t subtotal = 0; /* in a byte, compilers count a whole vector at a time */
        for (const size_t stop = min_size(i + 224, n_bytes); i < stop; i++)
            subtotal = (uint8_t)(subtotal + (bytes[i] == bytes[i - 1]));
        total += subtotal;
    }
    return total;
}

/* Notes every fourth word and looks up every sixteenth, so it sees one match in 64 of any distance. */
static int has_matches(t4_survey *survey, const uint8_t *bytes, size_t n_bytes) {
    size_t n_hits = 0;
    for (size_t i = 0; i + 16 <= n_bytes; i += 16) {
        const uint32_t probe = load32(bytes + i + hash(i, 2)); /* irregular, as data can be periodic */
        n_hits += survey->samples[hash(probe, SAMPLE_BITS)] == probe;
        for (size_t j = 0; j < 16; j += 4) {
            const uint32_t word = load32(bytes + i + j);
            survey->samples[hash(word, SAMPLE_BITS)] = word;
        }
    }
    return n_hits >= 2;
}

/* How much likelier two bytes of a sample are to be equal than in noise, in percent. */
static size_t skew_of(const uint8_t *bytes, size_t n_bytes) {
    uint16_t counts[256] = {0};
    const size_t stride = n_bytes / 1024 | 1, n_sampled = n_bytes / stride;
    for (size_t i = 0; i < n_sampled; i++) counts[bytes[i * stride]]++;
    uint32_t n_pairs = 0;
    for (size_t byte = 0; byte < 256; byte++) n_pairs += counts[byte] * (counts[byte] - 1u);
    return (size_t)n_pairs * 256 * NOISE_SKEW / (n_sampled * n_sampled);
}

HOT t4_texture t4_texture_of(t4_survey *survey, size_t start, size_t end) {
    const uint8_t *bytes = survey->content + start;
    const size_t n_bytes = end - start, n_equal = count_equal_neighbours(bytes, n_bytes);
    if (n_equal >= n_bytes - n_bytes / 12) return RUNS;
    if (n_bytes < MIN_SAMPLED_BYTES || n_equal > n_bytes / 8) return PATTERNS;
    const size_t skew = skew_of(bytes, n_bytes), n_equal_by_chance = n_bytes * skew / (256 * NOISE_SKEW);
    if (n_equal > n_equal_by_chance + n_bytes / 24 || has_matches(survey, bytes, n_bytes)) return PATTERNS;
    return skew > MAX_NOISE_SKEW ? SKEWED : NOISE;
}

/* Grows a match at `position` both ways, back to `start` at most, and tells whether it is long. */
static int grow(const t4_survey *survey, size_t start, size_t position, t4_repeat *repeat) {
    const uint8_t *content = survey->content;
    const size_t distance = repeat->distance,
                 limit = min_size(survey->content_bytes, start + MAX_BLOCK_BYTES);
    if (distance - 1 >= min_size(position, 1 << WINDOW_LOG)) return 0;
    repeat->end = position + match_length(content + position, distance, limit - position);
    if (repeat->end < position + 8) return 0;
    repeat->start = match_start(content, position, distance, start);
    return repeat->end - repeat->start >= MIN_REPEAT_BYTES;
}

t4_repeat t4_find_repeat(t4_survey *survey, size_t start, size_t end) {
    const t4_repeat none = {end, end, 0};
    if (end - start < 2 * ANCHOR_STRIDE) return none;
    const size_t probed = end - ANCHOR_STRIDE - 8;
    for (size_t anchor = start - start % ANCHOR_STRIDE; anchor < probed; anchor += ANCHOR_STRIDE) {
        const size_t key = hash(load64(survey->content + anchor), survey->anchor_bits + ANCHOR_TAG_BITS);
        survey->anchors[key / ANCHOR_STRIDE] = (uint32_t)(anchor + key % ANCHOR_STRIDE);
    }

    t4_repeat repeat = {0, 0, 1};
    if (grow(survey, start, probed, &repeat)) return repeat;
    repeat.distance = survey->last_distance; /* points that repeat do so in every plane */
    if (grow(survey, start, probed, &repeat)) return repeat;
    /* Whatever the distance, one of these positions is the copy of an anchor. */
    for (size_t position = probed; position < probed + ANCHOR_STRIDE; position++) {
        const uint64_t word = load64(survey->content + position);
        const size_t key = hash(word, survey->anchor_bits + ANCHOR_TAG_BITS);
        const size_t anchor = survey->anchors[key / ANCHOR_STRIDE] ^ key % ANCHOR_STRIDE;
        if (anchor % ANCHOR_STRIDE) continue;
        if (word != load64(survey->content + anchor) || word == load64(survey->content + position + 1))
            continue; /* another word, or a run */
        repeat.distance = position - anchor;
        if (grow(survey, start, position, &repeat)) {
            survey->last_distance = repeat.distance;
            return repeat;
        }
    }
    return none;
}
