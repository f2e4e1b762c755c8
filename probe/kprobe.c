/* What kernel/trace/trace_kprobe.c and kernel/kprobes.c refuse. */
#include "base/text.h"
#include "probe/private.h"

#define ANY_SITE (KSYM_MARK_SITE | KSYM_MARK_STALE_SITE)
#define BLACKLISTED (KSYM_MARK_NOKPROBE | KSYM_MARK_NOINSTR | KSYM_MARK_ENTRY)

/* The kernel judges "f.cold" or "f.part.0" by "f" too, which it seeks in the core first. */
static unsigned int marks_of_whole(const struct target *target)
{
	const char *name = ksym_printed_name(target->own.table, target->symbol);
	const char *dot = strchr(name, '.');
	const struct ksym_marks *const places[] = { &target->core, &target->own };

	for (size_t i = 0; dot && i < KSYM_COUNT(places); i++) {
		const struct ksym_symbol *whole = ksym_listed_symbol(
			target, places[i], ksym_sprintf("%.*s", (int)(dot - name), name), NULL);

		if (whole)
			return ksym_marks_of(places[i], whole);
	}
	return 0;
}

static struct ksym_probe_verdict check_name(const struct target *target)
{
	static const char shared[] = "its name is not unique, so give the probe an address";
	static const char needs_module[] = "its name is not unique, so give it as MODULE:NAME";
	const bool is_core = ksym_object_kind(target->object) == KSYM_CORE;

	if (target->naming == KSYM_BY_ADDRESS || target->own_count + target->other_count <= 1)
		return ATTACHES;
	if (!(target->core.traits & KSYM_REFUSES_SHARED_NAMES))
		return is_core || !target->other_count ? FIRST_OF_NAME :
							 UNTOLD("not-unique", needs_module);
	if (target->own_count > 1)
		return REFUSED("not-unique", shared);
	if (!is_core)
		return REFUSED("not-unique", needs_module);

	/* Newer kernels look no further than the core. */
	switch (ksym_target_has(target, "6.13", "7.2")) {
	case KSYM_YES:
		return ATTACHES;
	case KSYM_NO:
		return REFUSED("not-unique", shared);
	default:
		return UNTOLD("not-unique", "a module has the name too, which some kernels refuse");
	}
}

static struct ksym_probe_verdict check_place(const struct target *target)
{
	if (target->marks & KSYM_MARK_INIT)
		return FREED_INIT;
	if (!(target->marks & KSYM_MARK_CODE))
		return REFUSED("not-code", "it is outside the kernel's text");
	return ATTACHES;
}

static struct ksym_probe_verdict check_blacklist(const struct target *target)
{
	if (target->marks & KSYM_MARK_NOINSTR)
		return ksym_refuse_untraced(target);
	if (target->marks & KSYM_MARK_ENTRY)
		return REFUSED("blacklist", "it is entry or low-level code, on the blacklist");
	if (target->marks & KSYM_MARK_NOKPROBE)
		return REFUSED("blacklist", "it is on the kprobe blacklist");
	if (marks_of_whole(target) & BLACKLISTED)
		return REFUSED("blacklisted-part", "it is part of a function on the blacklist");
	if (!(target->core.traits & target->own.traits & KSYM_KNOWS_BLACKLIST))
		return UNTOLD("no-table", "the kprobe blacklist was not found");
	return ATTACHES;
}

static struct ksym_probe_verdict check_notrace(const struct target *target)
{
	const unsigned int traits = target->core.traits;

	if (traits & KSYM_ALLOWS_NOTRACE || !(traits & KSYM_HAS_FTRACE))
		return ATTACHES;
	if (!(target->own.traits & KSYM_KNOWS_SITES))
		return SITES_UNKNOWN;
	if ((target->marks | marks_of_whole(target)) & ANY_SITE)
		return ATTACHES;
	if (traits & KSYM_REFUSES_NOTRACE)
		return ksym_refuse_untraced(target);
	return UNTOLD("notrace", "it is notrace, which only some configurations allow");
}

static struct ksym_probe_verdict check_instruction(const struct target *target)
{
	if (ksym_is_preamble(target->name))
		return REFUSED("not-code", "it is the padding before a function");
	if (target->marks & KSYM_MARK_SITE_FIRST &&
	    !(target->core.traits & KSYM_HAS_KPROBES_ON_FTRACE) &&
	    ksym_target_has(target, NULL, target->arch->site_follows_start_since) != KSYM_YES)
		return REFUSED("instruction",
			       "ftrace owns its first instruction, so add an offset");
	if (target->marks & KSYM_MARK_RESERVED)
		return REFUSED("instruction",
			       "it starts with a trap, a jump label or a static call");
	if (target->marks & (KSYM_MARK_SITE | KSYM_MARK_STEPPABLE))
		return ATTACHES;
	return UNTOLD("instruction", "that depends on its first instruction");
}

struct ksym_probe_verdict ksym_judge_kprobe(const struct target *target)
{
	static struct ksym_probe_verdict (*const checks[])(const struct target *) = {
		check_name, check_place, check_blacklist, check_notrace, check_instruction
	};
	struct ksym_probe_verdict verdict = ATTACHES;

	for (size_t i = 0; i < KSYM_COUNT(checks); i++)
		verdict = ksym_worse_verdict(verdict, checks[i](target));
	return verdict;
}
