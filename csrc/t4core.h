/* The compute kernels of t4tool: bytes in, bytes out.
 *
 * No kernel allocates, does I/O or keeps state, so all of them can run on many threads at once.
 * Buffers belong to the caller, need no alignment and must not overlap. Results are the same on
 * every CPU and with every kernel.
 *
 * A frame has two forms. Its ROWS are `n_points * n_columns` little-endian float32 values, point
 * after point. Its PLANES are runs of `n_points` bytes, column after column: four for a T4_F4S
 * column (byte 0 of every value, then bytes 1, 2 and 3), one for a T4_U1 or T4_I1 column.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define T4_MAX_COLUMNS 64
#define T4_PADDING_BYTES 128

typedef enum { T4_F4S, T4_U1, T4_I1 } t4_dtype;

typedef enum { T4_PORTABLE, T4_AVX2, T4_NEON, T4_AVX512 } t4_kernel;

typedef struct {
    size_t n_points;
    size_t n_columns;               /* from 1 to T4_MAX_COLUMNS */
    uint8_t dtypes[T4_MAX_COLUMNS]; /* a t4_dtype for each column */
} t4_shape;

/* The fastest kernel of this CPU. The functions below take this one, T4_PORTABLE, or T4_AVX2 in place of
 * T4_AVX512. */
t4_kernel t4_best_kernel(void);

/* Turns rows into planes. Returns 0, with `planes` undefined, if some value would not come back
 * with the same bits from its column's dtype. */
int t4_split(t4_kernel kernel, const t4_shape *shape, const uint8_t *rows, uint8_t *planes);

/* Turns planes into rows. Any bytes are valid planes. */
void t4_join(t4_kernel kernel, const t4_shape *shape, const uint8_t *planes, uint8_t *rows);

/* Tells whether t4_join would give `rows`, without the memory for a second copy. */
int t4_joins_to(t4_kernel kernel, const t4_shape *shape, const uint8_t *planes, const uint8_t *rows);

/* Changes each one-byte dtype that cannot hold its column: to the other one-byte dtype if that
 * can, else to T4_F4S. After this, t4_split succeeds. */
void t4_fit_dtypes(t4_shape *shape, const uint8_t *rows);

/* The memory that t4_compress works in, whatever the frame. It needs the alignment of malloc. */
size_t t4_workspace_bytes(void);

/* The most that t4_compress writes for `planes_bytes` of planes. */
size_t t4_compress_bound(size_t planes_bytes);

/* Writes planes of at most 1 GiB as one standard zstd frame, with its content size and checksum,
 * and returns the size of that frame. It cannot fail.
 *
 * `planes` is followed by T4_PADDING_BYTES of room, which get overwritten. `out` has room for
 * t4_compress_bound. What `workspace` held before has no effect on the result. */
size_t t4_compress(t4_kernel kernel, const t4_shape *shape, uint8_t *planes, void *workspace, uint8_t *out);

/* The dense codec, for 1 to T4_DENSE_MAX_POINTS points of 3 to T4_MAX_COLUMNS columns. Both directions need a
 * workspace of any content, whose size t4_dense_workspace_bytes gives. */
#define T4_DENSE_MAX_POINTS 8388608

size_t t4_dense_workspace_bytes(size_t n_points, size_t n_columns, int decoding);

/* Encodes any rows in format 2. Returns the size of the blob, or 0 if it would come close to `blob_capacity`.
 */
size_t t4_dense_encode(t4_kernel kernel, const uint8_t *rows, size_t n_points, size_t n_columns,
                       uint8_t *workspace, uint8_t *blob, size_t blob_capacity);

/* Safe on any bytes. Returns 0 if they are malformed, but damage can also give other rows, so the
 * caller has to keep a checksum. */
int t4_dense_decode(t4_kernel kernel, const uint8_t *blob, size_t blob_bytes, size_t n_points,
                    size_t n_columns, uint8_t *workspace, uint8_t *rows);

/* A cautious estimate of how small a v1 blob of these rows could be. */
size_t t4_least_v1_bytes(const uint8_t *rows, size_t n_points, size_t n_columns);

/* The decoder of format 1, which is no longer written. */
size_t t4_dense1_workspace_bytes(size_t n_points);
int t4_dense1_decode(const uint8_t *blob, size_t blob_bytes, size_t n_points, size_t n_columns,
                     uint8_t *workspace, uint8_t *rows);

/* XXH64 with a seed of 0. */
uint64_t t4_xxh64(const uint8_t *content, size_t content_bytes);

/* Parity as in RAID 6, over little-endian 16-bit elements of the field with this polynomial. Blocks are
 * dealt out to groups in turn, a row at a time, and each group has two parity blocks, P and Q. */
#define T4_PARITY_POLYNOMIAL 0x1100B

typedef struct {
    size_t block_bytes; /* even */
    size_t n_groups, n_rows;
} t4_parity_shape;

/* Takes in `n_blocks` more blocks, after `n_done` earlier ones and up to n_groups * n_rows in all. Each sets
 * P = P + block and Q = Q * x + block in its group, and stores the low 32 bits of its XXH64.
 *
 * `p` and `q` hold a block for each group, and start as zeros. `checksums` holds `n_rows` little-endian
 * checksums for each group. */
void t4_parity_add(const t4_parity_shape *shape, size_t n_done, const uint8_t *blocks, size_t n_blocks,
                   uint8_t *p, uint8_t *q, uint8_t *checksums);

/* Adds `factor` times each element of `block` to that of `sum`. `block_bytes` is even. */
void t4_parity_add_multiple(const uint8_t *block, size_t block_bytes, uint16_t factor, uint8_t *sum);

/* Masks, which the C code of pycocotools reads without any check. */
#define T4_MAX_MASK_PIXELS 268435456

typedef enum { T4_MASK_SOUND, T4_MASK_MALFORMED, T4_MASK_IMPOSSIBLE_RUN } t4_mask_status;

typedef struct {
    uint64_t all, set;
} t4_mask_pixels;

/* Adds up the runs of a COCO run-length string. Safe on any bytes. `pixels` counts only if it is sound,
 * and then every run is from 0 to T4_MAX_MASK_PIXELS. */
t4_mask_status t4_count_mask(const uint8_t *string, size_t string_bytes, t4_mask_pixels *pixels);

/* Whether any of the whole blocks of `block_bytes` that `bytes` divides into holds only zeros. */
int t4_has_zero_block(const uint8_t *bytes, size_t n_bytes, size_t block_bytes);

/* These are no kernels, but system calls that Python lacks. */

/* Has a network or FUSE file system fetch an open file's attributes anew. Returns 0 or an errno. */
int t4_refresh_attributes(int descriptor);

/* Renames `source` unless `target` exists, where the file system can. Returns 0 or an errno. */
int t4_rename_to_free_name(const char *source, const char *target);

/* The magic number of the file system that `path` is on, as in statfs(2), or 0 if that fails. */
uint32_t t4_file_system_type(const char *path);
