/* The wordings of the module loader and of the tools that call it, and finding one in a line. */
#include <errno.h>
#include <strings.h>

#include "explain/log/meanings.h"
#include "modules/list.h"

/* printk() cuts what is longer. */
#define LONGEST_MESSAGE 1024

/*
 * A format need give only the start of a message, since mail may have wrapped the rest. %m is a
 * module's name, %p its path, %s a symbol, %r the kernel's release, %e an error number, %t an
 * error's text, and %* anything. Each ends at the words that follow it. The first match counts.
 */
static const struct wording {
	const char *format;
	enum meaning_id meaning;
} wordings[] = {
	{ "%m: Unknown symbol %s (err -%e)", IMPORT_FAILED },
	{ "%m: Unknown symbol %s", UNKNOWN_SYMBOL },
	{ "%m: gave up waiting for init of module", BUSY_EXPORTER },
	{ "%m: disagrees about version of symbol module_layout", LAYOUT_VERSION },
	{ "%m: disagrees about version of symbol %s", VERSION },
	{ "%m: no symbol version for module_layout", NO_LAYOUT_VERSION },
	{ "%m: no symbol version for %s", NO_VERSION },
	{ "%m: no extended symbol version for %s", NO_VERSION },
	{ "%m: version magic '%*' should be '%r ", VERMAGIC },
	{ "%m: version magic '", VERMAGIC },
	{ "%m: module uses symbol (%s) from namespace", NAMESPACE },
	{ "%m: module tries to import module namespace", MODULE_NAMESPACE },
	{ "%m: module using GPL-only symbols uses symbols", PROPRIETARY },
	{ "%m: exports duplicate symbol %s", DUPLICATE },
	{ "%m: please compile with -fno-common", COMMON_SYMBOL },
	{ "%m: section %* has invalid WRITE|EXEC flags", PERMISSIONS },
	{ "%m: module is marked as livepatch module, but", NO_LIVEPATCH },
	{ "%m: module is already loaded", NAME_TAKEN },
	{ "%m: Could not allocate %* bytes percpu data", PER_CPU },
	{ "%m: `%*' invalid for parameter", PARAMETER },
	{ "%m: '%*' invalid for parameter", PARAMETER },
	{ "%m: `%*' too large for parameter", PARAMETER },
	{ "%m: Unknown parameter `", PARAMETER },
	{ "Module %m is blacklisted", BLACKLISTED },
	{ "Error running install command '%*' for module %m: ", INSTALL_COMMAND },
	{ "failed to validate module [%m] BTF: -%e", BTF },

	{ "%m: .gnu.linkonce.this_module section size must match", STRUCT_MODULE },
	{ "module (missing .modinfo section or name field): %* size must match", STRUCT_MODULE },
	{ "module (missing .modinfo section or name field): ", BAD_ELF },
	{ "(missing .modinfo section or name field): module has no symbols", STRIPPED },
	{ "%m: module has no symbols (stripped?)", STRIPPED },
	{ "%m: module symtab section missing", STRIPPED },
	{ "%m: .gnu.linkonce.this_module ", BAD_ELF },
	{ "%m: Exactly one .gnu.linkonce.this_module", BAD_ELF },
	{ "%m: No module found in object", BAD_ELF },
	{ "%m: Symbol %s has an invalid section index", BAD_ELF },
	{ "%m: no flags for exported symbols", EXPORT_TABLE },
	{ "%m: has both .ctors and .init_array", CONSTRUCTORS },
	{ "module %m: no symbol table", STRIPPED },
	{ "Invalid architecture in ELF header", ARCHITECTURE },
	{ "Invalid module architecture in ELF header", ARCHITECTURE },
	{ "Invalid ELF header magic", NOT_ELF },
	{ "Invalid ELF header len", BAD_ELF },
	{ "Invalid ELF header type", BAD_ELF },
	{ "Invalid ELF section ", BAD_ELF },
	{ "Invalid ELF sh_link", BAD_ELF },
	{ "Invalid ELF symbol string table", BAD_ELF },
	{ "ELF Spec violation: ", BAD_ELF },
	{ "Only one .modinfo section must exist", BAD_ELF },
	{ "empty section name table", BAD_ELF },
	{ "empty symbol string table", BAD_ELF },
	{ "symbol string table missing leading NUL", BAD_ELF },
	{ "symbol string table isn't NUL terminated", BAD_ELF },
	{ "symbol name out of bounds in string table", BAD_ELF },
	{ "extended version crc+name presence does not match", BAD_ELF },
	{ "more extended version crcs than names", BAD_ELF },

	/* Each architecture has its own words for relocations and their sections. */
	{ "x86/modules: %*nvalid relocation target", RELOCATION_TARGET },
	{ "%m: overflow in relocation type", RELOCATION },
	{ "overflow in relocation type", RELOCATION },
	{ "%m: Unknown rela relocation", RELOCATION },
	{ "%m: Unknown relocation", RELOCATION },
	{ "%m: unknown relocation", RELOCATION },
	{ "%m: Unsupport relocation type", RELOCATION },
	{ "%m: unsupported RELA relocation", RELOCATION },
	{ "%m: REL relocation unsupported", RELOCATION },
	{ "%m: RELA relocation unsupported", RELOCATION },
	{ "%m: relocation error for symbol %s", RELOCATION },
	{ "%m: relocation overflow", RELOCATION },
	{ "%m: section %* reloc ", RELOCATION },
	{ "%m: dangerous R_MIPS", RELOCATION },
	{ "module %m: %* dangerous R_LARCH", RELOCATION },
	{ "module %m: error occurred %*ing", RELOCATION },
	{ "%m: module contains bad GOT relocation", RELOCATION },
	{ "%m: Can not find HI20 relocation", RELOCATION },
	{ "%m: can not generate the GOT entry", RELOCATION },
	{ "%m: The unexpected relocation type", RELOCATION },
	{ "%m: Dynamic linking not supported in kernel modules", RELOCATION },
	{ "%m: Thread local storage not supported in kernel modules", RELOCATION },
	{ "%m: target %* can not be addressed by the 32-bit offset", RELOCATION },
	{ "%m: value %* out of range for %*-bit ", RELOCATION },
	{ "%m: Unknown ADD relocation", RELOCATION },
	{ "%m: unknown ADD relocation", RELOCATION },
	{ "%m: bad TOC16", RELOCATION },
	{ "%m: REL%* out of range!", RELOCATION },
	{ "%m: Address %* out of range of ", RELOCATION },
	{ "%m: Address of stub entry is not", RELOCATION },
	{ "%m: Expected nop after call", RELOCATION },
	{ "%m: module %* section(s) missing", NO_STUBS },
	{ "%m: doesn't contain .stubs", NO_STUBS },
	{ "%m: doesn't contain .mygot", NO_STUBS },
	{ "Module doesn't contain .plt", NO_STUBS },

	{ "decompression failed with status", COMPRESSION },
	{ "ZSTD-decompression failed with status", COMPRESSION },
	{ "ZSTD-compressed data has ", COMPRESSION },
	{ "Can't initialize ZSTD stream", COMPRESSION },
	{ "failed to initialize decompressor", COMPRESSION },
	{ "not a%* compressed module", OTHER_COMPRESSION },
	{ "Loading of unsigned module is rejected", UNSIGNED },
	{ "Loading of module with unavailable key is rejected", UNKNOWN_KEY },
	{ "Loading of module with unsupported crypto is rejected", UNKNOWN_CRYPTO },
	{ "module: PKCS#7 signature info has unexpected", BAD_SIGNATURE },
	{ "PKCS#7 signature with non-detached data", BAD_SIGNATURE },
	{ "PKCS7: Invalid module sig (", SIGNATURE_FORM },
	{ "Module hash %* is blacklisted", REVOKED },
	{ "Lockdown: %*unsigned module loading is restricted", LOCKDOWN },
	{ "Lockdown: %*unsafe module parameters is restricted", LOCKED_PARAMETER },

	{ "%m: module verification failed: signature", TAINT_UNSIGNED },
	{ "%m: module license %*taints kernel", TAINT_LICENCE },
	{ "%m: module uses symbols %*inheriting taint", TAINT_LICENCE },
	{ "%m: loading out-of-tree module taints kernel", TAINT_OUT_OF_TREE },
	{ "%m: loading test module taints kernel", TAINT_ORIGIN },
	{ "%m: module is from the staging directory", TAINT_ORIGIN },
	{ "%m: tainting kernel with TAINT_LIVEPATCH", TAINT_ORIGIN },
	{ "%m: bad vermagic: kernel tainted", TAINT_FORCED },
	{ "%m: module_layout: kernel tainted", TAINT_FORCED },
	{ "%m: no versions for exported symbols: kernel tainted", TAINT_FORCED },
	{ "%m: loading module not compiled with retpoline", NO_RETPOLINE },
	{ "%m: unknown parameter '%*' ignored", IGNORED_PARAMETER },
	{ "%m: parameters '%*' after `--' ignored", IGNORED_PARAMETER },
	{ "%m: Ignoring obsolete parameters", IGNORED_SECTION },
	{ "%m: ignoring obsolete section", IGNORED_SECTION },
	{ "%m: '%*'->init suspiciously returned", ODD_INIT },
	{ "%m: init suspiciously returned", ODD_INIT },
	{ "Kernel module BTF mismatch detected", IGNORED_BTF },
	{ "module: not signed with expected PKCS#7 message", OTHER_SIGNATURE },
};

/* These may follow a line of the same meaning. */
static const struct wording sequels[] = {
	{ "Module has invalid ELF structures", BAD_ELF },
	{ "`%m' likely not compiled with -mcmodel=kernel", RELOCATION },
};

/* Of kmod, BusyBox and systemd. The meaning is for an error's text that has none of its own. */
static const struct wording replies[] = {
	{ "could not insert module %p: %t", UNKNOWN_ERROR },
	{ "could not insert '%m': %t", UNKNOWN_ERROR },
	{ "could not load module %p: ", NO_FILE },
	{ "Module %m not found in directory /lib/modules/%r", NOT_FOUND },
	{ "FATAL: Module %m not found", NOT_FOUND },
	{ "could not open moddep file '", NO_INDEX },
	{ "error inserting '%p': -1 %t", UNKNOWN_ERROR },
	{ "Error inserting %m (%*): %t", UNKNOWN_ERROR },
	{ "can't insert '%p': No such file", NO_FILE },
	{ "can't insert '%p': %t", UNKNOWN_ERROR },
	{ "can't load module %m (%*): %t", UNKNOWN_ERROR },
	{ "module %m not found in modules.dep", NOT_FOUND },
	{ "Failed to insert module '%m': %t", UNKNOWN_ERROR },
	{ "Failed to find module '%m'", NOT_FOUND },
};

/* How those tools, glibc and musl spell the errors. Letter case varies, and more may follow. */
static const struct wording errors[] = {
	{ "Invalid module format", INVALID_FORMAT },
	{ "Exec format error", INVALID_FORMAT },
	{ "Unknown symbol in module", SOME_SYMBOL },
	{ "No such file or directory", SOME_SYMBOL },
	{ "Invalid parameters", INVALID_ARGUMENT },
	{ "Invalid argument", INVALID_ARGUMENT },
	{ "Key was rejected by service", KEY_REJECTED },
	{ "Required key not available", KEY_REJECTED },
	{ "Package not installed", UNKNOWN_CRYPTO },
	{ "Bad message", BAD_SIGNATURE },
	{ "Operation not permitted", NOT_PERMITTED },
	{ "Permission denied", DENIED },
	{ "File exists", LOADED },
	{ "Module already in kernel", LOADED },
	{ "Cannot allocate memory", NO_MEMORY },
	{ "Out of memory", NO_MEMORY },
	{ "No such device", NO_DEVICE },
	{ "Text file busy", FILE_BUSY },
	{ "Unknown error 524", UNSUPPORTED },
	{ "Unknown error ", INIT_FAILED },
	{ "Function not implemented", UNSUPPORTED },
	{ "Kernel does not support requested operation", UNSUPPORTED },
};

static bool is_name_char(uint8_t c)
{
	return ksym_is_word_char(c) || c == '-';
}

static bool is_symbol_char(uint8_t c)
{
	return is_name_char(c) || (c && strchr(".$+~", c));
}

static bool is_module_name(struct ksym_bytes name)
{
	const size_t size = name.size;

	/* "kernel" is syslog's tag, and "module" starts the lines of x86's loader. */
	return size && size < KSYM_MODULE_NAME_SIZE &&
	       !ksym_bytes_equal(name, KSYM_LITERAL("kernel")) &&
	       !ksym_bytes_equal(name, KSYM_LITERAL("module")) &&
	       ksym_take_run(&name, is_name_char).size == size;
}

/*
 * Whether only a log's own prefixes come before, and not a driver's name or other words. A prefix
 * ends with a time, a bracket or the like, or else with one of these tags.
 */
static bool starts_message(struct ksym_bytes before)
{
	static const char *const tags[] = { " ", "kernel", "module", "module_32", "notice" };

	ksym_cut(&before, " ");
	if (!ksym_cut(&before, ":"))
		return !ksym_cut_run(&before, ksym_is_word_char).size ||
		       ksym_is_digit(before.data[before.size]);
	for (size_t i = 0; i < KSYM_COUNT(tags); i++)
		if (ksym_cut(&before, tags[i]))
			return true;
	return ksym_cut(&before, "]") || ksym_cut(&before, ")");
}

/* The words of a format up to its next field. */
static struct ksym_bytes take_words(const char **format)
{
	const struct ksym_bytes words = { (const uint8_t *)*format, strcspn(*format, "%") };

	*format += words.size;
	return words;
}

/* Takes the text up to and with `words`, and returns what came before them; no data if nothing. */
static struct ksym_bytes take_up_to(struct ksym_bytes *text, struct ksym_bytes words)
{
	const uint8_t *start = text->data, *at = memmem(start, text->size, words.data, words.size);

	if (!at)
		return (struct ksym_bytes){ 0 };
	*text = ksym_bytes_from(*text, (size_t)(at - start) + words.size);
	return (struct ksym_bytes){ start, (size_t)(at - start) };
}

static bool starts_alike(struct ksym_bytes text, const char *words, size_t size)
{
	return text.size >= size && strncasecmp((const char *)text.data, words, size) == 0;
}

static bool is_listed(const char *words)
{
	for (size_t i = 0; i < KSYM_COUNT(errors); i++)
		if (strcmp(errors[i].format, words) == 0)
			return true;
	return false;
}

/* Any other of libc's errors is from the module's init function. A part counts if it is unique. */
static const struct meaning *error_meaning(struct ksym_bytes text, const struct meaning *otherwise)
{
	const struct meaning *begun = NULL;
	bool is_ambiguous = false;

	/* systemctl's pager marks where it cuts a line. */
	ksym_cut(&text, ">");
	for (const struct wording *error = errors; error < errors + KSYM_COUNT(errors); error++) {
		const struct meaning *meaning = &log_meanings[error->meaning];

		if (starts_alike(text, error->format, strlen(error->format)))
			return meaning;
		if (starts_alike(text, error->format, text.size)) {
			is_ambiguous |= begun && begun != meaning;
			begun = meaning;
		}
	}
	for (int number = 1; number <= EHWPOISON; number++) {
		const char *words = strerror(number);

		if (starts_alike(text, words, strlen(words)))
			return &log_meanings[INIT_FAILED];
		is_ambiguous |= starts_alike(text, words, text.size) && !is_listed(words);
	}
	return begun && !is_ambiguous ? begun : otherwise;
}

static bool set_field(struct message *message, char field, struct ksym_bytes value)
{
	struct ksym_bytes rest = value;

	switch (field) {
	case 'm':
		return is_module_name(message->module = value);
	case 'p':
		return (message->module = message->path = value).size;
	case 's':
		return (message->symbol = ksym_take_run(&rest, is_symbol_char)).size;
	case 'r':
		return (message->release = ksym_take_run(&rest, is_symbol_char)).size;
	case 'e':
		return ksym_parse_number(ksym_take_run(&rest, ksym_is_digit), &message->error);
	case 't':
		message->meaning = error_meaning(value, message->meaning);
		return value.size;
	default:
		return true;
	}
}

static bool match(struct ksym_bytes line, const struct wording *wording, struct message *message)
{
	const bool starts_with_module = ksym_starts_with(wording->format, "%m");
	const char *format = wording->format + (starts_with_module ? strlen("%m") : 0);
	struct ksym_bytes rest = line, before = take_up_to(&rest, take_words(&format));

	if (!before.data)
		return false;
	*message = (struct message){ .meaning = &log_meanings[wording->meaning] };
	if (starts_with_module && !set_field(message, 'm', ksym_cut_run(&before, is_name_char)))
		return false;
	message->text = ksym_bytes_from(line, before.size);
	while (*format) {
		const char field = format[1];

		format += 2;

		const struct ksym_bytes words = take_words(&format);
		const struct ksym_bytes value = words.size ? take_up_to(&rest, words) : rest;

		if (!value.data || !set_field(message, field, value))
			return false;
	}
	return message->module.size || starts_message(before);
}

static bool match_any(struct ksym_bytes line, const struct wording *table, size_t count,
		      struct message *message)
{
	for (size_t i = 0; i < count; i++)
		if (match(line, &table[i], message))
			return true;
	return false;
}

/* These numbers are the same on every architecture. */
static enum meaning_id import_meaning(uint64_t error)
{
	switch (error) {
	case ENOENT:
		return UNKNOWN_SYMBOL;
	case EINVAL:
		return REFUSED_SYMBOL;
	case EBUSY:
		return BUSY_EXPORTER;
	default:
		return IMPORT_FAILED;
	}
}

bool log_message_parse(struct ksym_bytes line, struct message *message)
{
	/* Replies go first: ": Unknown symbol in module" is one. */
	const bool is_reply = match_any(line, replies, KSYM_COUNT(replies), message);
	const bool is_sequel = !is_reply && match_any(line, sequels, KSYM_COUNT(sequels), message);

	if (!is_reply && !is_sequel && !match_any(line, wordings, KSYM_COUNT(wordings), message))
		return false;
	message->is_reply = is_reply;
	message->is_sequel = is_sequel;
	if (message->meaning == &log_meanings[IMPORT_FAILED])
		message->meaning = &log_meanings[import_meaning(message->error)];

	/* In the journal's JSON, the message is a string among others. */
	struct ksym_bytes rest = message->text;
	const struct ksym_bytes quoted = take_up_to(&rest, KSYM_LITERAL("\""));

	if (quoted.data)
		message->text = quoted;
	return message->text.size <= LONGEST_MESSAGE;
}

struct ksym_bytes log_banner_release(struct ksym_bytes line)
{
	struct message banner;

	return match(line, &(struct wording){ .format = "Linux version %r (" }, &banner) ?
		       banner.release :
		       (struct ksym_bytes){ 0 };
}
