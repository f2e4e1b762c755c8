#include <sys/klog.h>
#include <sys/utsname.h>

#include "files/match.h"
#include "oops/log.h"

#define BANNER "Linux version "
#define BUILD_ID_DIGITS 40
#define HEADLINE_REACH 16

/* In microseconds. The clocks of two CPUs may differ, but not by this much. */
#define CLOCK_SKEW 2000000

/* Commands of klogctl(), which the C library does not name. */
#define SYSLOG_ACTION_READ_ALL 3
#define SYSLOG_ACTION_SIZE_BUFFER 10

static bool is_release_char(uint8_t c)
{
	return ksym_is_word_char(c) || (c && strchr(".+-~", c));
}

/* It starts like "6.12", and is safe in a path. */
static bool set_release(struct ksym_identity *stated, struct ksym_bytes word)
{
	struct ksym_bytes rest = word;

	if (ksym_take_run(&rest, ksym_is_digit).size && ksym_skip(&rest, ".") &&
	    ksym_take_run(&rest, ksym_is_digit).size)
		ksym_identity_set_release(stated, word);
	return *stated->release;
}

static bool read_banner(struct ksym_bytes text, struct ksym_identity *stated)
{
	struct ksym_bytes rest = ksym_find_text(text, BANNER);
	const size_t size = rest.size + strlen(BANNER);
	const struct ksym_bytes word = ksym_take_run(&rest, is_release_char);

	if (!ksym_skip(&rest, " (") || !set_release(stated, word))
		return false;
	ksym_identity_from_banner(stated, ksym_bytes_from(text, text.size - size));
	return true;
}

/* "CPU: 0 PID: 1 Comm: sh Not tainted 6.12.0 #1 BUILD-ID", and its kin in other reports. */
static void read_header(struct ksym_bytes text, struct ksym_identity *stated)
{
	struct ksym_bytes before = text, after = ksym_cut_at_last(&before, '#');
	const size_t hash = before.size;

	if (!after.data || !ksym_find_text(text, "ainted").data ||
	    !ksym_cut_run(&before, ksym_is_blank).size ||
	    !set_release(stated, ksym_cut_run(&before, is_release_char)))
		return;

	const struct ksym_bytes number =
		ksym_bytes_slice(text, hash, 1 + ksym_take_run(&after, is_release_char).size);
	const struct ksym_bytes last = ksym_cut_run(&text, ksym_is_word_char);

	if (!after.size || ksym_is_blank(after.data[0]))
		ksym_identity_set_version(stated, number);
	if (last.size == BUILD_ID_DIGITS)
		stated->build_id = ksym_logged_build_id(last);
}

/* "Kernel Offset: 0x2ee00000 from 0xffffffff81000000" */
static bool read_offset(struct ksym_bytes text, struct ksym_log_boot *boot)
{
	struct ksym_bytes rest = ksym_find_text(text, "Kernel Offset:");
	struct ksym_kaslr *kaslr = &boot->record.kaslr;

	if (!rest.data)
		return false;

	const struct ksym_bytes word = ksym_text_word(&rest);

	/* Without the next word, the number may have been cut short. */
	boot->says_kaslr_disabled = ksym_bytes_equal(word, KSYM_LITERAL("disabled"));
	kaslr->has_offset = ksym_text_word(&rest).size && ksym_parse_hex(word, &kaslr->offset);

	const struct ksym_bytes base = ksym_text_word(&rest);

	if (base.size == strlen("0xffffffff81000000"))
		ksym_parse_hex(base, &kaslr->base);
	return true;
}

/* The architecture whose registers the line shows. */
static struct ksym_arch read_arch(struct ksym_bytes text, struct ksym_arch otherwise)
{
	for (const struct ksym_arch_info *const *arch = ksym_architectures; *arch; arch++)
		for (size_t i = 0; i < KSYM_COUNT((*arch)->oops_labels); i++)
			if ((*arch)->oops_labels[i] &&
			    ksym_find_text(text, (*arch)->oops_labels[i]).data)
				return (*arch)->names[0].arch;
	return otherwise;
}

static bool start_boot(struct ksym_log *log, bool inherits)
{
	struct ksym_log_boot *last = log->boot, *boot = malloc(sizeof(*boot));

	if (!boot)
		return false;
	*boot = (struct ksym_log_boot){ last ? last->number + 1 : 0,
					.record.source = KSYM_FROM_LOG };
	if (last && inherits) {
		boot->is_inherited = true;
		boot->arch = last->arch;
		memcpy(boot->record.identity.release, last->record.identity.release,
		       KSYM_RELEASE_SIZE);
	}
	*(last ? &last->next : &log->oldest_boot) = log->boot = boot;
	return true;
}

/* A report names its kernel only after its headline, which may hold a frame. */
static void claim_headline(struct ksym_log *log)
{
	for (size_t back = 1; back <= ksym_min(log->lines.count, HEADLINE_REACH); back++) {
		struct ksym_log_line *line = &log->lines.items[log->lines.count - back];
		const enum ksym_frame_role role = line->frames ? line->frames->role : KSYM_IN_PROSE;

		if (line->boot->next != log->boot || line->code ||
		    (role != KSYM_IN_PROSE && role != KSYM_WARNING_SITE))
			return;
		line->boot = log->boot;
		if (line->frames)
			return;
	}
}

/* A report that names another build starts another boot. */
static bool add_identity(struct ksym_log *log, const struct ksym_identity *stated)
{
	struct ksym_log_boot *boot = log->boot;
	const struct ksym_arch arch = ksym_arch_from_release(stated->release);

	if (boot->is_inherited) {
		*boot = (struct ksym_log_boot){ boot->number, .record.source = KSYM_FROM_LOG };
	} else if (ksym_is_other_build(&boot->record.identity, stated)) {
		if (log->is_one_boot)
			return true;
		if (!start_boot(log, false))
			return false;
		claim_headline(log);
		boot = log->boot;
	}
	if (*boot->record.identity.release)
		ksym_identity_complete(&boot->record.identity, stated, true);
	else
		boot->record.identity = *stated;
	if (arch.machine)
		boot->arch = arch;
	return true;
}

bool ksym_log_find_boot(struct ksym_log *log, struct ksym_log_line *line, struct ksym_bytes text)
{
	struct ksym_identity stated = { 0 };
	const bool is_banner = read_banner(text, &stated);
	uint64_t time = line->time;

	if (time || ksym_log_read_time(line->text, &time)) {
		log->boot_is_over |= time + CLOCK_SKEW < log->time;
		log->time = line->time = time;
	}
	if (!is_banner)
		read_header(text, &stated);
	if ((!log->boot ||
	     (!log->is_one_boot && (is_banner || (log->boot_is_over && text.size)))) &&
	    !start_boot(log, !is_banner))
		return false;
	if (*stated.release && !add_identity(log, &stated))
		return false;

	struct ksym_log_boot *boot = line->boot = log->boot;
	struct ksym_bytes marker = ksym_text_unquote(text);

	/* Until a boot names its release, the next report may be another machine's. */
	if (!boot->arch.machine || !*boot->record.identity.release)
		boot->arch = read_arch(text, boot->arch);

	/* journalctl puts a line between boots. */
	if (text.size)
		log->boot_is_over = read_offset(text, boot) || ksym_skip(&marker, "-- Boot ") ||
				    ksym_skip(&marker, "-- Reboot --");
	return true;
}

bool ksym_running_kernel_logged(const struct ksym_log_line *lines, size_t count)
{
	const char *release = lines->boot->record.identity.release;
	struct utsname host;
	const struct ksym_log_line *last = NULL;

	/* The kernel's buffer is likeliest to still hold the last frame, or the last address. */
	while (count-- && !last)
		if (lines[count].time && (lines[count].frames || lines[count].words))
			last = &lines[count];
	if (!last || uname(&host) || (*release && strcmp(release, host.release) != 0))
		return false;

	const struct ksym_log_frame *frame = last->frames ?: last->words;
	const size_t start = frame->start, length = frame->end - start;
	const int capacity = klogctl(SYSLOG_ACTION_SIZE_BUFFER, NULL, 0);
	KSYM_FREED char *buffer = capacity > 0 ? malloc((size_t)capacity) : NULL;
	const int size = buffer ? klogctl(SYSLOG_ACTION_READ_ALL, buffer, capacity) : 0;
	struct ksym_bytes rest = { (const uint8_t *)buffer, size > 0 ? (size_t)size : 0 }, line;
	uint64_t time;

	while (ksym_text_line(&rest, &line))
		if (ksym_log_read_time(line, &time) && time == last->time &&
		    memmem(line.data, line.size, last->bytes.data + start, length))
			return true;
	return false;
}
