VERSION := 1.0.0
BUILD ?= build

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla -Wwrite-strings \
	-Wstrict-prototypes -Wmissing-prototypes
KSYM_CFLAGS := -std=gnu11 -I. -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DKSYM_VERSION='"$(VERSION)"' \
	-fvisibility=hidden -pthread $(WARNINGS) $(WERROR) $(SANITIZE)
LIBS := -lelf -lz -liberty -pthread

LIB_DIRS := base symtab elf kallsyms vmlinux modules code lib samples oops
LIB_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard $(LIB_DIRS:=/*.c)))
CLI_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard cli/*.c))

$(BUILD)/ksym: $(CLI_OBJECTS) $(BUILD)/libinternal.a
	$(CC) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/libinternal.a: $(LIB_OBJECTS)
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(KSYM_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

-include $(LIB_OBJECTS:.o=.d) $(CLI_OBJECTS:.o=.d)
