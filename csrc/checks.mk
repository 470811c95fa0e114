# Checks of the C core on its own, included by the Makefile. Builds must agree on every byte they write.
C_BUILD := build/c
C_TRIAL := $(filter-out csrc/dense/%,$(filter %.c,$(CORE_SOURCES))) tests/c/trial.c
C_INPUTS := $(CORE_SOURCES) $(wildcard tests/c/*.[ch]) csrc/checks.mk
C_FLAGS := -std=c99 -g1 -Icsrc -Werror -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wvla -Wmissing-prototypes
C_SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
AARCH64_CC ?= aarch64-linux-gnu-gcc
FUZZ_SECONDS ?= 180
CLANG_FORMAT := clang-format --style=file:csrc/.clang-format $(C_FILES) $(shell find tests/c -name '*.[ch]')

.PHONY: check-c-format check-c check-aarch64 fuzz
.DELETE_ON_ERROR:

check-c-format:
	@$(CLANG_FORMAT) --dry-run --Werror

$(C_BUILD)/native: C_COMPILE = $(CC) -O3
$(C_BUILD)/sanitized: C_COMPILE = $(CC) $(C_SANITIZE)
$(C_BUILD)/aarch64: C_COMPILE = $(AARCH64_CC) -O3 -static
$(C_BUILD)/native $(C_BUILD)/sanitized $(C_BUILD)/aarch64: $(C_INPUTS)
	@mkdir -p $(C_BUILD)
	$(C_COMPILE) $(C_FLAGS) $(C_TRIAL) tests/c/seeded.c -o $@

$(C_BUILD)/native.zst: $(C_BUILD)/native
	$< > $@

check-c: $(C_BUILD)/native.zst $(C_BUILD)/sanitized
	$(C_BUILD)/sanitized > $(C_BUILD)/sanitized.zst
	cmp $(C_BUILD)/native.zst $(C_BUILD)/sanitized.zst

# Needs gcc-aarch64-linux-gnu, libc6-dev-arm64-cross and qemu-user.
check-aarch64: $(C_BUILD)/native.zst $(C_BUILD)/aarch64
	qemu-aarch64 $(C_BUILD)/aarch64 > $(C_BUILD)/aarch64.zst
	cmp $(C_BUILD)/native.zst $(C_BUILD)/aarch64.zst

# Needs clang, libclang-rt-dev and libzstd-dev. Tracing comparisons would make it many times slower.
fuzz:
	@mkdir -p $(C_BUILD)/corpus
	clang $(C_FLAGS) $(C_SANITIZE) -fsanitize=fuzzer -fno-sanitize-coverage=trace-cmp $(C_TRIAL) tests/c/fuzz.c \
		-lzstd -o $(C_BUILD)/fuzz
	cd $(C_BUILD) && ./fuzz -max_total_time=$(FUZZ_SECONDS) -max_len=200 -len_control=0 -print_final_stats=1 corpus

include csrc/dense/dense_checks.mk
