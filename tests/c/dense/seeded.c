/* Decodes the blobs in the files given and checks their checksum. Then encodes
 * their frames and some spoilt ones, and writes the new blobs to stdout for
 * comparison between builds and CPUs. */
#include "bytes.h"
#include "trial.h"

static uint32_t crc32_of(Buffer content) {
    uint32_t crc = 0xFFFFFFFF;
    for (size_t i = 0; i < 8 * content.size; i++)
        crc = crc >> 1 ^ ((crc ^ (uint32_t)content.data[i / 8] >> i % 8) & 1) * 0xEDB88320;
    return ~crc;
}

static void put_out(Buffer blob) {
    REQUIRE(!blob.size || fwrite(blob.data, blob.size, 1, stdout) == 1);
    free(blob.data);
}

int main(int argc, char **argv) {
    REQUIRE(argc > 1);
    for (int i = 1; i < argc; i++) {
        Buffer blob = read_file(argv[i]), rows = decode_blob(blob);
        const Header header = header_of(blob);
        REQUIRE(rows.data &&
                header.checksum ==
                    (header.format == 1 ? crc32_of(rows) : (uint32_t)t4_xxh64(rows.data, rows.size)));
        put_out(encode_rows(rows, header.n_columns));
        free(blob.data);
        free(rows.data);
    }
    uint64_t random = 1;
    for (size_t trial = 0; trial < 16; trial++) {
        uint8_t recipe[24];
        for (size_t i = 0; i < sizeof recipe; i++) {
            random = random * 6364136223846793005u + 1442695040888963407u;
            recipe[i] = (uint8_t)(random >> 56);
        }
        put_out(encode_recipe(recipe, 8 + trial));
    }
    return 0;
}
