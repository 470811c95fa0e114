#include "trial.h"

#include <fenv.h>
#include <string.h>

#include "bytes.h"

#define GOLDEN_FOLDER "tests/data/golden/dense-2/LIDAR/"

enum { HEADER_1_BYTES = 12, HEADER_2_BYTES = 20, GOLDEN_COLUMNS = 5, MAX_POINTS = 12000, MAX_COLUMNS = 8 };

static Buffer allocate(size_t size, int litter) {
    Buffer buffer = {malloc(size), size};
    REQUIRE(buffer.data);
    memset(buffer.data, litter, size);
    return buffer;
}

static int are_equal(Buffer a, Buffer b) {
    return a.size == b.size && (!a.size || !memcmp(a.data, b.data, a.size));
}

Buffer read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    REQUIRE(file && !fseek(file, 0, SEEK_END));
    Buffer content = allocate((size_t)ftell(file), 0);
    rewind(file);
    REQUIRE(fread(content.data, 1, content.size, file) == content.size && !fclose(file));
    return content;
}

static t4_kernel narrower_kernel(void) { return t4_best_kernel() == T4_AVX512 ? T4_AVX2 : t4_best_kernel(); }

/* Workspaces are large, so with no `litter` one keeps whatever malloc left in
 * it. */
static Buffer workspace_of(size_t size, int litter) {
    Buffer workspace = {malloc(size), size};
    REQUIRE(workspace.data);
    if (litter) memset(workspace.data, litter, size);
    return workspace;
}

static Buffer decode(int format, t4_kernel kernel, Buffer blob, size_t n_points, size_t n_columns,
                     int litter) {
    Buffer workspace = workspace_of(format == 1 ? t4_dense1_workspace_bytes(n_points)
                                                : t4_dense_workspace_bytes(n_points, n_columns, 1),
                                    litter);
    Buffer rows = allocate(4 * n_points * n_columns, litter);
    if (!(format == 1 ? t4_dense1_decode(blob.data, blob.size, n_points, n_columns, workspace.data, rows.data)
                      : t4_dense_decode(kernel, blob.data, blob.size, n_points, n_columns, workspace.data,
                                        rows.data))) {
        free(rows.data);
        rows = (Buffer){NULL, 0};
    }
    free(workspace.data);
    return rows;
}

Header header_of(Buffer blob) {
    if (blob.size >= HEADER_2_BYTES && !memcmp(blob.data, "T4D2", 4))
        return (Header){2, HEADER_2_BYTES, load32(blob.data + 12), load32(blob.data + 16),
                        load32(blob.data + 4)};
    if (blob.size < HEADER_1_BYTES) return (Header){0, 0, 0, 0, 0};
    return (Header){1, HEADER_1_BYTES, load32(blob.data), load32(blob.data + 4), load32(blob.data + 8)};
}

Buffer decode_blob(Buffer blob) {
    const Header h = header_of(blob);
    if (!h.n_points || h.n_points > MAX_POINTS || h.n_columns < 4 || h.n_columns > MAX_COLUMNS)
        return (Buffer){NULL, 0};
    const Buffer sections = {blob.data + h.size, blob.size - h.size};
    Buffer rows = decode(h.format, t4_best_kernel(), sections, h.n_points, h.n_columns, 0);
    REQUIRE(!fesetround(FE_DOWNWARD));
    Buffer again = decode(h.format, blob.size % 2 ? T4_PORTABLE : narrower_kernel(), sections, h.n_points,
                          h.n_columns, 0xFF);
    REQUIRE(fegetround() == FE_DOWNWARD && !fesetround(FE_TONEAREST) && are_equal(rows, again));
    free(again.data);
    return rows;
}

static Buffer encode(t4_kernel kernel, Buffer rows, size_t n_columns, size_t capacity, int litter) {
    size_t n_points = rows.size / (4 * n_columns);
    Buffer workspace = workspace_of(t4_dense_workspace_bytes(n_points, n_columns, 0), litter),
           blob = allocate(capacity, litter);
    blob.size = t4_dense_encode(kernel, rows.data, n_points, n_columns, workspace.data, blob.data, capacity);
    free(workspace.data);
    return blob;
}

Buffer encode_rows(Buffer rows, size_t n_columns) {
    Buffer blob = encode(t4_best_kernel(), rows, n_columns, 3 * rows.size + 100000, 0);
    /* In turns, since encoding is slow: the room is ample, or it ends somewhere
     * within the blob. */
    const int is_short = blob.size % 4 == 0;
    const size_t capacity = is_short ? 1 + hash(blob.size, 32) % (blob.size - 1) : blob.size + 512;
    REQUIRE(blob.size && !fesetround(FE_UPWARD));
    Buffer again = encode(blob.size % 3 ? narrower_kernel() : T4_PORTABLE, rows, n_columns, capacity,
                          blob.size % 2 ? 0xFF : 0x41);
    REQUIRE(fegetround() == FE_UPWARD && !fesetround(FE_TONEAREST));
    REQUIRE(is_short ? !again.size : are_equal(blob, again));
    Buffer decoded = decode(2, t4_best_kernel(), blob, rows.size / (4 * n_columns), n_columns, 0xA5);
    REQUIRE(are_equal(decoded, rows));
    t4_least_v1_bytes(rows.data, rows.size / (4 * n_columns), n_columns);
    free(again.data);
    free(decoded.data);
    return blob;
}

/* No arithmetic is done on a NaN, whose bits would then depend on the CPU. */
static uint32_t moved(uint32_t bits, float factor, float shift) {
    float value;
    memcpy(&value, &bits, sizeof value);
    volatile float product = value * factor;
    return value == value ? bits_of_float(product + shift) : bits;
}

static uint32_t spoilt(uint32_t bits, uint8_t way, uint8_t level, uint32_t noise) {
    static const uint32_t specials[] = {0,          0x80000000, 1,          0x007FFFFF,
                                        0x7F7FFFFF, 0xFF800000, 0x7FC00001, 0xFF800001,
                                        0x4F000000, 0xCF000000, 0x4EFFFFFF, 0x3F800000};
    const uint32_t special = specials[level % (sizeof specials / sizeof *specials)];
    const int is_hit = noise % 256 < 1u << level / 32;
    const uint32_t choices[8] = {
        bits,
        moved(bits, 1, (float)(level - 128) / 8),
        moved(bits, (float)(level % 2 ? 1 + level : -1) / 16, 0),
        bits + ((uint32_t)(level - 128) << 23), /* another magnitude */
        bits >> level % 24 << level % 24,       /* a coarser grid */
        bits ^ noise >> (8 + level % 24),       /* noise */
        is_hit ? noise : bits,
        is_hit || level < 32 ? special : bits,
    };
    return choices[way % 8];
}

Buffer encode_recipe(const uint8_t *recipe, size_t size) {
    static const char *const names[] = {GOLDEN_FOLDER "jolts.pcd.bin", GOLDEN_FOLDER "firing-order.pcd.bin",
                                        GOLDEN_FOLDER "sections.pcd.bin"};
    static uint32_t values[MAX_POINTS * MAX_COLUMNS];
    size_t n_columns = 4 + size % (MAX_COLUMNS - 3), n_points = 0;
    uint64_t random = 1;
    for (const uint8_t *piece = recipe; size >= 8; piece += 8, size -= 8) {
        Buffer source = read_file(names[piece[0] % 3]);
        size_t n_source = source.size / (4 * GOLDEN_COLUMNS), start = piece[1] * (size_t)piece[1] / 16;
        size_t stride = piece[2] < 192   ? 1
                        : piece[2] < 224 ? n_source - 1
                                         : (piece[2] - 224u) * piece[2] % 97;
        size_t count = piece[3] < 32 ? piece[3] : 20u * piece[3];
        for (size_t i = 0; i < count && n_points < MAX_POINTS; i++, n_points++) {
            const uint8_t *row = source.data + (start + i * stride) % n_source * 4 * GOLDEN_COLUMNS;
            for (size_t column = 0; column < n_columns; column++) {
                uint32_t bits =
                    load32(row + 4 * (column < 3 ? (column + piece[4] / 86) % 3 : 3 + (column + 1) % 2));
                random = random * 6364136223846793005u + 1442695040888963407u;
                values[n_points * n_columns + column] =
                    piece[5] >> column & 1 ? spoilt(bits, piece[6], piece[7], (uint32_t)(random >> 32))
                                           : bits;
            }
        }
        free(source.data);
    }
    if (!n_points) return (Buffer){NULL, 0};
    Buffer rows = allocate(4 * n_points * n_columns, 0);
    memcpy(rows.data, values, rows.size);
    Buffer blob = encode_rows(rows, n_columns);
    free(rows.data);
    return blob;
}
