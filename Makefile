# make                  build the program, the library and the manual pages in build/
# make install          install them under PREFIX and DESTDIR; `make uninstall` undoes it
# make dist, make deb   a source archive and the Debian packages, in build/dist
# make packages         install what the build needs
# make demo             install what the build needs, build, and run a lookup
# make test             unit and end-to-end tests, under ASan and UBSan
# make test-kernels     the tests that download kernels, boot them or need root
# make test-systems     build and test on other releases of Debian and on i386; needs root
# make test-release     install in every way and use the result; needs root
# make test-stress      ten times the usual sizes, full disks, races and kills; needs root
# make fuzz             run each fuzzer for FUZZ_SECONDS
# make lint             formatting, static analysis and compiler warnings
# make format           reformat the C files
# make bench            time ksym beside its peers
#
# ONLY='lookup table' narrows tests and benchmarks to the files whose names hold those words.
# FILES='cli/a.c tests/b.py' narrows lint and format. VARIANT=asan builds into build/asan.

VERSION := 1.1.0
SONAME := libksym.so.1

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share

# The system's own, because `make test` gives up root and may lose sight of any other.
PYTHON ?= /usr/bin/python3

.PHONY: all clean packages demo install uninstall dist deb test test-kernels test-systems \
	test-release test-stress fuzz bench lint lint-files format
.DELETE_ON_ERROR:

# ---- Debian and Ubuntu packages ----

HEADERS := libelf.h:libelf-dev elfutils/libdw.h:libdw-dev zlib.h:zlib1g-dev lzma.h:liblzma-dev \
	zstd.h:libzstd-dev lz4.h:liblz4-dev archive.h:libarchive-dev libkmod.h:libkmod-dev \
	curses.h:libncurses-dev jansson.h:libjansson-dev
# Debian 11 and Ubuntu 20.04 have none.
KDUMPFILE_PACKAGE := $(if $(shell grep -sEx 'VERSION_CODENAME=(bullseye|focal)' /etc/os-release),,libkdumpfile-dev)
BUILD_PACKAGES := gcc libc6-dev $(foreach pair,$(HEADERS),$(lastword $(subst :, ,$(pair)))) \
	libbpf-dev libcapstone-dev libdebuginfod-dev libiberty-dev $(KDUMPFILE_PACKAGE) libssl-dev
TEST_PACKAGES := $(BUILD_PACKAGES) libcmocka-dev bash-completion binutils-multiarch kmod lz4 \
	device-tree-compiler mkbootimg openssl python3 strace u-boot-tools xz-utils zstd
KERNEL_PACKAGES := $(TEST_PACKAGES) busybox-static chromium clang cpio curl \
	debuginfod elfutils gdb-multiarch golang-go iproute2 linux-perf lld llvm-22 pahole qemu-system-arm \
	qemu-system-misc libsnappy1v5 qemu-system-x86 time tmux
SYSTEM_PACKAGES := binutils debootstrap e2fsprogs elfutils kmod python3 qemu-system-x86 xz-utils
DEB_PACKAGES := $(BUILD_PACKAGES) build-essential debhelper git
RELEASE_PACKAGES := $(DEB_PACKAGES) debootstrap lintian man-db mandoc pkgconf python3 xz-utils
FUZZ_PACKAGES := $(TEST_PACKAGES) clang libclang-rt-dev
LINT_PACKAGES := $(BUILD_PACKAGES) libcmocka-dev clang clang-format clang-tidy flake8 shellcheck
BENCH_PACKAGES := $(TEST_PACKAGES) binutils elfutils gdb hyperfine linux-perf llvm-22 pahole time \
	cpio python3-drgn qemu-system-x86

# ---- Building ----

BUILD := build$(VARIANT:%=/%)
FLAGS_asan := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
FLAGS_fuzz := $(FLAGS_asan) -fsanitize=fuzzer-no-link
FLAGS_tsan := -O1 -fsanitize=thread
FLAGS_strict := -Werror

# ksym builds without these libraries, and lacks only their features.
WITHOUT := $(shell CC='$(CC) $(CPPFLAGS) $(LDFLAGS)' tools/missing-libraries)
LOSS_capstone := cannot disassemble (libcapstone-dev)
LOSS_debuginfod := cannot download debug files (libdebuginfod-dev)
LOSS_libbpf := cannot read BTF, so types need debug files (libbpf-dev 1.0)
LOSS_libcrypto := cannot verify the signatures of modules (libssl-dev 3)
LOSS_libiberty := leaves Rust names mangled (libiberty-dev)
LOSS_libkdumpfile := cannot read crash dumps (libkdumpfile-dev 0.5.1)
LIBERTY := $(if $(filter libiberty,$(WITHOUT)),,-liberty)
CONFIGURED := $(BUILD)/configured$(subst $() ,,$(WITHOUT:%=-without-%))

OBJCOPY ?= objcopy
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla -Wwrite-strings \
	-Wstrict-prototypes -Wmissing-prototypes
LANGUAGE := -std=gnu11 -I. -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DKSYM_VERSION='"$(VERSION)"' \
	$(WITHOUT:%=-DKSYM_WITHOUT_%) $(WARNINGS)
ALL_CFLAGS = $(LANGUAGE) -fPIC -fvisibility=hidden -pthread $(CPPFLAGS) $(CFLAGS) $(FLAGS_$(VARIANT))
LINK = @echo LINK $@; $(CC) -pthread $(CFLAGS) $(FLAGS_$(VARIANT)) $(LDFLAGS) -o $@
# libkdumpfile's headers do not tell which sonames they go with.
soname = -DKSYM_SONAME_$1='"$(shell readelf -d "$$($(CC) $(LDFLAGS) -print-file-name=lib$1.so)" \
	2>/dev/null | sed -n 's/.*(SONAME).*\[\(.*\)\]/\1/p')"'
$(BUILD)/dump/%.o build/lint/dump/%.ok: LANGUAGE += $(call soname,kdumpfile) $(call soname,addrxlat)
# Every other library is loaded on first use: see base/library.h.
LIBS := -lelf -lz -ldl $(LIBERTY)

LIBRARY_FOLDERS := base arch root symtab elf kallsyms vmlinux modules dwarf disasm types dump files \
	boot kernel kernel/source probe explain explain/loader explain/log oops
FOLDERS := $(LIBRARY_FOLDERS) access triage inspect perf profile diff cli $(patsubst %/,%,$(wildcard cli/*/))
objects_of = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(1:=/*.c)))
LIBRARY_OBJECTS := $(call objects_of,$(LIBRARY_FOLDERS))
OBJECTS := $(call objects_of,$(FOLDERS))

# A second make, on every core unless -j was given.
SUBMAKE = $(MAKE) --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

all: $(addprefix $(BUILD)/,ksym libksym.so libksym.a man/ksym.1)

$(BUILD)/ksym: $(OBJECTS)
	$(LINK) $^ $(LIBS)

$(BUILD)/libksym.so: $(LIBRARY_OBJECTS) packaging/libksym.map
	$(LINK) -shared -Wl,-soname,$(SONAME),--version-script,$(filter %.map,$^) \
		$(LIBRARY_OBJECTS) $(LIBS)

# One object, so that the internals can be local to it and never clash with a program's names.
$(BUILD)/libksym.a: $(LIBRARY_OBJECTS) packaging/libksym.map
	@echo AR $@
	@$(CC) -r -nostdlib -Wl,--force-group-allocation -o $(@:.a=.o) $(LIBRARY_OBJECTS) $(LIBERTY)
	@$(OBJCOPY) $$(sed -n 's/^\t*\(ksym_.*\);/-G \1/p' $(filter %.map,$^)) $(@:.a=.o)
	@$(AR) rcs $@ $(@:.a=.o)

# With the other pages beside it.
$(BUILD)/man/ksym.1: $(BUILD)/ksym packaging/make-manual $(wildcard packaging/manual/* docs/*.md)
	@echo MAN $@
	@packaging/make-manual $< $(@D)

$(BUILD)/%.o: %.c $(CONFIGURED)
	@mkdir -p $(@D)
	@echo CC $@
	@$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(CONFIGURED):
	@CC='$(CC) $(CPPFLAGS)' tools/check-headers $(HEADERS)
	@$(foreach library,$(WITHOUT),echo 'Without $(library), ksym $(LOSS_$(library)).' >&2;)
	@mkdir -p $(@D) && $(RM) $(@D)/configured* && touch $@

clean:
	$(RM) -r build

packages:
	@tools/install-packages $(BUILD_PACKAGES) xz-utils

demo: packages
	+@$(SUBMAKE)
	@tools/demo $(BUILD)/ksym

# ---- Installing ----

INSTALLED := $(BINDIR)/ksym $(INCLUDEDIR)/ksym.h $(DATADIR)/bash-completion/completions/ksym \
	$(addprefix $(LIBDIR)/,libksym.so.$(VERSION) $(SONAME) libksym.so libksym.a pkgconfig/libksym.pc)
MANDIR := $(DATADIR)/man

# Without it, programs do not find a library that is new in /usr/local/lib.
LDCONFIG = $(if $(DESTDIR),,[ "$$(id -u)" != 0 ] || ldconfig)

install: all
	install -D $(BUILD)/ksym '$(DESTDIR)$(BINDIR)/ksym'
	for page in $(BUILD)/man/*; do install -Dm644 -t '$(DESTDIR)$(MANDIR)'/man$${page##*.} $$page || exit; done
	install -Dm644 packaging/completion.bash '$(DESTDIR)$(DATADIR)/bash-completion/completions/ksym'
	install -Dm644 include/ksym.h '$(DESTDIR)$(INCLUDEDIR)/ksym.h'
	install -Dm644 $(BUILD)/libksym.a '$(DESTDIR)$(LIBDIR)/libksym.a'
	install -Dm644 $(BUILD)/libksym.so '$(DESTDIR)$(LIBDIR)/libksym.so.$(VERSION)'
	ln -sf libksym.so.$(VERSION) '$(DESTDIR)$(LIBDIR)/$(SONAME)'
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libksym.so'
	sed $(foreach name,VERSION LIBDIR INCLUDEDIR,-e 's|@$(name)@|$($(name))|') packaging/libksym.pc.in | \
		install -Dm644 /dev/stdin '$(DESTDIR)$(LIBDIR)/pkgconfig/libksym.pc'
	$(LDCONFIG)

uninstall:
	$(RM) $(INSTALLED:%='$(DESTDIR)%') $(addprefix '$(DESTDIR)$(MANDIR)'/man?/,ksym.1 ksym-*.? libksym.3)
	$(LDCONFIG)

# Both hold the last commit, not the working tree.
dist:
	@mkdir -p build/dist
	git archive --prefix=ksym-$(VERSION)/ -o build/dist/ksym-$(VERSION).tar.gz HEAD

deb:
	@tools/install-packages $(DEB_PACKAGES)
	+@$(SUBMAKE) dist
	$(RM) -r build/dist/ksym-$(VERSION)
	tar -xf build/dist/ksym-$(VERSION).tar.gz -C build/dist
	cd build/dist/ksym-$(VERSION) && MAKEFLAGS= dpkg-buildpackage --build=binary --no-sign

# ---- Testing ----

chosen = $(if $(ONLY),$(sort $(foreach file,$1,$(foreach word,$(ONLY), \
	$(if $(findstring $(word),$(notdir $(file))),$(file))))),$1)

TESTED := $(or $(VARIANT),asan)
UNIT_TESTS := $(patsubst %.c,build/$(TESTED)/%,$(call chosen,$(wildcard tests/unit/*_test.c)))
FUZZERS := $(patsubst tests/fuzz/%_fuzz.c,%,$(call chosen,$(wildcard tests/fuzz/*_fuzz.c)))
FUZZ_SECONDS ?= 5
LAB_CHECKS := kallsyms ko vmlinux variables image report offline lines decode

.SECONDARY: $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/*/*.c))

# An archive, so that a test links only what it uses.
$(BUILD)/internals.a: $(filter-out %/main.o,$(OBJECTS))
	@$(RM) $@
	@$(AR) rcs $@ $^

$(BUILD)/tests/unit/%_test: $(BUILD)/tests/unit/%_test.o $(BUILD)/internals.a
	$(LINK) $^ $(LIBS) -lcmocka

test:
	@tools/install-packages $(TEST_PACKAGES)
	+@$(SUBMAKE) VARIANT=$(TESTED) build/$(TESTED)/ksym $(UNIT_TESTS)
	@$(PYTHON) -B tests/run --unprivileged build/$(TESTED)/ksym \
		$(UNIT_TESTS) $(call chosen,$(wildcard tests/cli/test_*.py))

test-kernels:
	@tools/install-packages $(KERNEL_PACKAGES)
	+@$(SUBMAKE)
	@$(PYTHON) -B tests/run $(BUILD)/ksym \
		$(call chosen,$(wildcard tests/kernels/test_*.py) $(LAB_CHECKS:%=lab-%))

test-systems:
	@tools/install-packages $(SYSTEM_PACKAGES)
	@$(PYTHON) -B tests/run $(BUILD)/ksym $(call chosen,$(wildcard tests/systems/test_*.py))

$(BUILD)/threads: $(BUILD)/tests/release/threads.o $(BUILD)/libksym.a
	$(LINK) $^ $(LIBS)

test-release:
	@tools/install-packages $(RELEASE_PACKAGES)
	+@$(SUBMAKE)
	+@$(SUBMAKE) VARIANT=tsan build/tsan/threads
	@$(PYTHON) -B tests/run $(BUILD)/ksym $(call chosen,$(wildcard tests/release/test_*.py))

test-stress:
	@tools/install-packages $(TEST_PACKAGES) time valgrind
	+@$(SUBMAKE)
	@$(PYTHON) -B tests/run $(BUILD)/ksym $(call chosen,$(wildcard tests/stress/test_*.py))

$(BUILD)/tests/fuzz/%_fuzz: $(BUILD)/tests/fuzz/%_fuzz.o $(BUILD)/tests/fuzz/command.o \
		$(filter-out %/main.o,$(OBJECTS))
	$(LINK) -fsanitize=fuzzer $^ $(LIBS)

fuzz:
	@tools/install-packages $(FUZZ_PACKAGES)
	+@$(SUBMAKE)
	+@$(SUBMAKE) VARIANT=fuzz CC=clang $(FUZZERS:%=build/fuzz/tests/fuzz/%_fuzz)
	@KSYM=$(BUILD)/ksym PYTHONPATH=tests $(PYTHON) -B tests/fuzz/run build/fuzz $(FUZZ_SECONDS) $(FUZZERS)

bench:
	@tools/install-packages $(BENCH_PACKAGES)
	+@$(SUBMAKE) >&2
	@KSYM=$(BUILD)/ksym $(PYTHON) -B tests/bench/run $(call chosen,$(wildcard tests/bench/*.py))

# ---- Linting ----

FILES ?= $(sort $(shell find $(wildcard $(FOLDERS)) include examples packaging tests tools .ci -type f \
	-not -name '*.pyc' -not -path 'tests/lab/guest/*.[ch]'))
starting_with = $(shell awk 'FNR == 1 { if (/$1/) print FILENAME; nextfile }' /dev/null $(FILES))
C_FILES = $(filter %.c %.h,$(FILES))
PYTHON_FILES = $(sort $(filter %.py,$(FILES)) $(call starting_with,^\043!.*python))
SHELL_FILES = $(call starting_with,^\043!.*sh$$|^\043 shellcheck)

lint:
	@tools/install-packages $(LINT_PACKAGES)
	+@$(SUBMAKE) --keep-going --output-sync lint-files \
		$(patsubst %.c,build/lint/%.ok,$(filter %.c,$(FILES)))
	@$(if $(filter file,$(origin FILES)),tools/check-objects build/lint $(OBJECTS:$(BUILD)/%=build/lint/%))

lint-files:
	@$(if $(C_FILES),clang-format --dry-run -Werror $(C_FILES))
	@$(if $(C_FILES),tools/check-includes $(C_FILES))
	@$(if $(PYTHON_FILES),$(PYTHON) -m flake8 $(PYTHON_FILES))
	@$(if $(SHELL_FILES),shellcheck $(SHELL_FILES))

# The example includes the header as it is installed.
build/lint/examples/%: LANGUAGE += -Iinclude

# gcc finds some faults only while it optimises.
build/lint/%.ok: %.c .clang-tidy
	@mkdir -p $(@D)
	@echo LINT $<
	@gcc $(LANGUAGE) -Werror -O2 -D_FORTIFY_SOURCE=2 -MMD -MP -MT $@ -MF $(@:.ok=.d) -c -o $(@:.ok=.o) $<
	@clang $(LANGUAGE) -Werror -fsyntax-only $<
	@clang-tidy --quiet $< -- $(LANGUAGE) -fno-caret-diagnostics
	@touch $@

format:
	clang-format -i $(C_FILES)

-include $(wildcard $(foreach top,$(BUILD) build/lint,$(top)/*/*.d $(top)/*/*/*.d))
