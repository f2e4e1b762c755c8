# make                  build build/ksym
# make demo             install what the build needs, build, and run a lookup
# make test             unit and end-to-end tests, under ASan and UBSan
# make test-kernels     the tests that download kernels, boot them or need root
# make lint             formatting, static analysis and compiler warnings
# make format           reformat the C files
# make bench            time ksym beside its peers
#
# ONLY='lookup table' narrows test, test-kernels and bench to the names that hold those words.
# FILES='cli/a.c tests/b.py' narrows lint and format. VARIANT=asan builds into build/asan.

VERSION := 1.0.0

# The system's own, because `make test` gives up root and may lose sight of any other.
PYTHON ?= /usr/bin/python3

.PHONY: all demo test test-kernels lint lint-files format bench clean
.DELETE_ON_ERROR:
.SECONDARY:

# ---- Debian and Ubuntu packages ----

HEADERS := libelf.h:libelf-dev elfutils/libdw.h:libdw-dev elfutils/debuginfod.h:libdebuginfod-dev \
	zlib.h:zlib1g-dev lzma.h:liblzma-dev zstd.h:libzstd-dev lz4.h:liblz4-dev \
	archive.h:libarchive-dev libkmod.h:libkmod-dev capstone/capstone.h:libcapstone-dev \
	curses.h:libncurses-dev libsmartcols/libsmartcols.h:libsmartcols-dev \
	libiberty/demangle.h:libiberty-dev
BUILD_PACKAGES := gcc libc6-dev $(foreach pair,$(HEADERS),$(lastword $(subst :, ,$(pair))))
TEST_PACKAGES := $(BUILD_PACKAGES) libcmocka-dev python3 xz-utils zstd lz4 kmod strace
KERNEL_PACKAGES := $(TEST_PACKAGES) binutils-multiarch busybox-static chromium clang cpio \
	debuginfod elfutils linux-perf qemu-system-x86 tmux
LINT_PACKAGES := $(BUILD_PACKAGES) libcmocka-dev clang clang-format clang-tidy flake8 shellcheck
BENCH_PACKAGES := $(TEST_PACKAGES) binutils elfutils hyperfine linux-perf llvm-22 time

# ---- Building ----

BUILD := build$(VARIANT:%=/%)
FLAGS_asan := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla -Wwrite-strings \
	-Wstrict-prototypes -Wmissing-prototypes
LANGUAGE := -std=gnu11 -I. -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DKSYM_VERSION='"$(VERSION)"' \
	$(WARNINGS)
ALL_CFLAGS = $(LANGUAGE) -fPIC -fvisibility=hidden -pthread $(CPPFLAGS) $(CFLAGS) $(FLAGS_$(VARIANT))
LINK = $(CC) -pthread $(CFLAGS) $(FLAGS_$(VARIANT)) $(LDFLAGS) -o $@
# Every other library is loaded on first use: see base/library.h.
LIBS := -lelf -lz -liberty

FOLDERS := base symtab elf kallsyms vmlinux modules code lib samples oops cli
OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(FOLDERS:=/*.c)))

# A second make, on every core unless -j was given.
SUBMAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

all: $(BUILD)/ksym

$(BUILD)/ksym: $(OBJECTS)
	$(LINK) $^ $(LIBS)

$(BUILD)/%.o: %.c | $(BUILD)/headers-found
	@mkdir -p $(@D)
	@echo CC $@
	@$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/headers-found:
	@CC='$(CC) $(CPPFLAGS)' tools/check-headers $(HEADERS)
	@mkdir -p $(@D) && touch $@

clean:
	$(RM) -r build

demo:
	@tools/install-packages $(BUILD_PACKAGES) xz-utils
	+@$(SUBMAKE)
	@tools/demo $(BUILD)/ksym

# ---- Testing ----

chosen = $(if $(ONLY),$(sort $(foreach file,$1,$(foreach word,$(ONLY), \
	$(if $(findstring $(word),$(notdir $(file))),$(file))))),$1)

UNIT_TESTS := $(patsubst %.c,build/asan/%,$(call chosen,$(wildcard tests/unit/*_test.c)))
LAB_CHECKS := kallsyms ko vmlinux variables image report offline lines decode

# An archive, so that a test links only what it uses.
$(BUILD)/internals.a: $(filter-out %/main.o,$(OBJECTS))
	@$(RM) $@
	@$(AR) rcs $@ $^

$(BUILD)/tests/unit/%_test: $(BUILD)/tests/unit/%_test.o $(BUILD)/internals.a
	$(LINK) $^ $(LIBS) -lcmocka

test:
	@tools/install-packages $(TEST_PACKAGES)
	+@$(SUBMAKE) VARIANT=asan all $(UNIT_TESTS)
	@$(PYTHON) tests/run --unprivileged build/asan/ksym \
		$(UNIT_TESTS) $(call chosen,$(wildcard tests/cli/test_*.py))

test-kernels:
	@tools/install-packages $(KERNEL_PACKAGES)
	+@$(SUBMAKE)
	@$(PYTHON) tests/run $(BUILD)/ksym \
		$(call chosen,$(wildcard tests/kernels/test_*.py) $(LAB_CHECKS:%=lab-%))

bench:
	@tools/install-packages $(BENCH_PACKAGES)
	+@$(SUBMAKE) >&2
	@KSYM=$(BUILD)/ksym $(PYTHON) tests/bench/run $(call chosen,$(wildcard tests/bench/*.py))

# ---- Linting ----

FILES ?= $(shell find $(wildcard $(FOLDERS) examples packaging) tests tools .ci -type f \
	-not -name '*.pyc' -not -path 'tests/lab/guest/*.c')
starting_with = $(shell awk 'FNR == 1 { if (/$1/) print FILENAME; nextfile }' /dev/null $(FILES))
C_FILES = $(filter %.c %.h,$(FILES))
PYTHON_FILES = $(sort $(filter %.py,$(FILES)) $(call starting_with,^\043!.*python))
SHELL_FILES = $(call starting_with,^\043!.*sh$$|^\043 shellcheck)

lint:
	@tools/install-packages $(LINT_PACKAGES)
	+@$(SUBMAKE) --keep-going --output-sync lint-files \
		$(patsubst %.c,build/lint/%.ok,$(filter %.c,$(FILES)))

lint-files:
	@$(if $(C_FILES),clang-format --dry-run -Werror $(C_FILES))
	@$(if $(C_FILES),tools/check-includes $(C_FILES))
	@$(if $(PYTHON_FILES),$(PYTHON) -m flake8 $(PYTHON_FILES))
	@$(if $(SHELL_FILES),shellcheck $(SHELL_FILES))

# gcc finds some faults only while it optimises.
build/lint/%.ok: %.c .clang-tidy
	@mkdir -p $(@D)
	@echo LINT $<
	@gcc $(LANGUAGE) -Werror -O2 -D_FORTIFY_SOURCE=2 -MMD -MP -MT $@ -MF $(@:.ok=.d) -S -o /dev/null $<
	@clang $(LANGUAGE) -Werror -fsyntax-only $<
	@clang-tidy --quiet $< -- $(LANGUAGE) -fno-caret-diagnostics
	@touch $@

format:
	clang-format -i $(C_FILES)

-include $(shell find build -name '*.d' 2>/dev/null)
