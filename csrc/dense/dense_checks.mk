# The same checks for the dense codec. Each build decodes stored blobs to their checksum, and encodes as the others do.
DENSE_BUILD := $(C_BUILD)/dense
DENSE_TRIAL := $(filter csrc/dense/%.c,$(CORE_SOURCES)) csrc/cpu.c csrc/xxh64.c tests/c/dense/trial.c
DENSE_INPUTS := $(CORE_SOURCES) csrc/dense/dense_checks.mk $(wildcard tests/c/*.h tests/c/dense/*.[ch])
DENSE_FLAGS := $(C_FLAGS) -fno-math-errno
DENSE_SANITIZE := $(C_SANITIZE) -fsanitize=float-cast-overflow
DENSE_BUILDS := gcc-O0 gcc-native clang-O0 clang-native sanitized

$(DENSE_BUILD)/gcc-O0.out: C_COMPILE = gcc -O0
$(DENSE_BUILD)/gcc-native.out: C_COMPILE = gcc -O3 -march=native
$(DENSE_BUILD)/clang-O0.out: C_COMPILE = clang -O0
$(DENSE_BUILD)/clang-native.out: C_COMPILE = clang -O3 -march=native
$(DENSE_BUILD)/sanitized.out: C_COMPILE = $(CC) $(DENSE_SANITIZE)
$(DENSE_BUILD)/aarch64.out: C_COMPILE = $(AARCH64_CC) -O3 -static
$(DENSE_BUILD)/aarch64.out: EMULATOR = qemu-aarch64
$(DENSE_BUILD)/%.out: $(DENSE_INPUTS) $(DENSE_BUILD)/blobs
	$(C_COMPILE) $(DENSE_FLAGS) $(DENSE_TRIAL) tests/c/dense/seeded.c -lm -o $(DENSE_BUILD)/$*
	$(EMULATOR) $(DENSE_BUILD)/$* $(DENSE_BUILD)/blobs/* > $@

$(DENSE_BUILD)/blobs: tests/c/dense/blobs.py $(wildcard tests/dense*.py) | .venv/has-dev
	rm -rf $@
	$(BIN)/python -m tests.c.dense.blobs $@

.PHONY: check-dense check-dense-aarch64 fuzz-dense-decoder fuzz-dense-encoder
check-c: check-dense
check-aarch64: check-dense-aarch64
fuzz: fuzz-dense-decoder fuzz-dense-encoder

# Needs gcc and clang.
check-dense: $(DENSE_BUILDS:%=$(DENSE_BUILD)/%.out)
	for other in $^; do cmp $< $$other || exit 1; done

check-dense-aarch64: $(DENSE_BUILD)/gcc-O0.out $(DENSE_BUILD)/aarch64.out
	cmp $^

fuzz-dense-decoder: FUZZ_INPUTS = $(DENSE_BUILD)/blobs
fuzz-dense-encoder: FUZZ_INPUTS = -max_len=40 -len_control=0
fuzz-dense-decoder fuzz-dense-encoder: fuzz-dense-%: $(DENSE_BUILD)/blobs
	@mkdir -p $(DENSE_BUILD)/$*-corpus
	clang $(DENSE_FLAGS) $(DENSE_SANITIZE) -fsanitize=fuzzer -fno-sanitize-coverage=trace-cmp $(DENSE_TRIAL) \
		tests/c/dense/fuzz_$*.c -lm -o $(DENSE_BUILD)/fuzz-$*
	$(DENSE_BUILD)/fuzz-$* -max_total_time=$(FUZZ_SECONDS) -print_final_stats=1 -artifact_prefix=$(DENSE_BUILD)/ \
		$(DENSE_BUILD)/$*-corpus $(FUZZ_INPUTS)
