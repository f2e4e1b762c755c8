/* What the scheduler's frames say of a stack: where its task waits, or that its CPU is idle. */
#include <fnmatch.h>

#include "profile/private.h"

/* Between __schedule() and the sample there are no more frames of the tracing code than this. */
#define TRACING_FRAMES 4

enum idle_sign {
	NO_SIGN,
	IDLE_LOOP,
	INTERRUPT,
};

/* The loop, and for a sample without callers also the functions in which a CPU halts. */
static const char *const idle_functions[] = {
	"do_idle",
	"cpu_startup_entry",
	"cpu_idle_*",
	"cpuidle_*",
	"default_idle*",
	"arch_cpu_idle*",
	"poll_idle",
	"*safe_halt",
	"mwait_idle*",
	"intel_idle*",
	"acpi_idle_*",
	"*_ffh_cstate_enter",
	"io_idle",
	"cpu_do_idle",
	"psw_idle*",
	"enabled_wait",
	"snooze_loop",
	"*cede_loop",
	"plpar_hcall_norets_notrace",
	"pseries_*_idle*",
	"tick_nohz_idle_*",
	"menu_select",
	"schedule_idle",
};

/* These tell where the architecture's entry points do not. The idle loop runs softirqs too. */
static const char *const interrupt_functions[] = {
	"__do_softirq",
	"handle_softirqs",
	"handle_irq_event*",
	"handle_percpu_*irq",
	"hrtimer_interrupt",
	"timer_interrupt",
	"*replay_soft_interrupts",
	"irq_enter*",
	"irq_exit*",
	"*flush_smp_call_function_queue",
};

static bool is_among(const char *name, const char *const *patterns, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (fnmatch(patterns[i], name, 0) == 0)
			return true;
	return false;
}

static enum idle_sign sign_of(struct ksym_arch arch, const char *name)
{
	if (!name)
		return NO_SIGN;
	if (ksym_arch_is_interrupt_entry(arch, ksym_bytes_of(name)) ||
	    is_among(name, interrupt_functions, KSYM_COUNT(interrupt_functions)))
		return INTERRUPT;
	return is_among(name, idle_functions, KSYM_COUNT(idle_functions)) ? IDLE_LOOP : NO_SIGN;
}

static bool keep_address(void *address, const struct ksym_answer *answer)
{
	*(uint64_t *)address = answer->symbol ? answer->address : 0;
	return false;
}

static bool keep_switch(void *context, const struct ksym_answer *answer)
{
	struct ksym_sched *sched = context;

	sched->switch_start = answer->address;
	sched->switch_end = answer->address + (answer->symbol ? answer->size : 0);
	return false;
}

bool ksym_sched_open(struct ksym_sched *sched, const struct ksym_view *view)
{
	const struct ksym_profile *profile = view->profile;

	free(sched->idle_signs);
	*sched = (struct ksym_sched){ .profile = profile };
	if (profile->feed->sleeps) {
		ksym_find(profile->kernel, "vmlinux:__sched_text_start", 0, keep_address,
			  &sched->start);
		if (sched->start)
			ksym_find(profile->kernel, "vmlinux:__sched_text_end", 0, keep_address,
				  &sched->end);
		if (sched->end)
			ksym_find(profile->kernel, "vmlinux:__schedule", 0, keep_switch, sched);
	}
	if (!view->no_idle)
		return true;

	const struct ksym_arch arch = ksym_kernel_arch(profile->kernel);

	sched->idle_signs = malloc(profile->functions.count + 1);
	for (size_t i = 0; sched->idle_signs && i < profile->functions.count; i++)
		sched->idle_signs[i] = (uint8_t)sign_of(arch, profile->functions.items[i].name);
	return sched->idle_signs;
}

static enum idle_sign sign_at(const struct ksym_sched *sched, uint32_t site)
{
	const struct ksym_profile *profile = sched->profile;
	const uint32_t function = ksym_site_function(profile, site);

	return sched->idle_signs ? (enum idle_sign)sched->idle_signs[function] :
				   sign_of(ksym_kernel_arch(profile->kernel),
					   profile->functions.items[function].name);
}

/* Process 0 is not proof enough: so are all tasks outside the recorder's pid namespace. */
bool ksym_sched_is_idle(const struct ksym_sched *sched, const struct ksym_tally *tally)
{
	const struct ksym_profile *profile = sched->profile;
	enum idle_sign strongest = NO_SIGN;

	if (tally->pid && tally->pid != KSYM_UNKNOWN)
		return false;
	for (size_t depth = 0; depth <= profile->stacks.items[tally->stack].count; depth++) {
		const enum idle_sign sign = sign_at(sched, ksym_tally_site(profile, tally, depth));

		strongest = sign > strongest ? sign : strongest;
	}
	return strongest == IDLE_LOOP;
}

/* The kernel marks the functions that only serve to sleep, and skips them for /proc/PID/wchan. */
static bool serves_to_sleep(const struct ksym_sched *sched, uint64_t address)
{
	return address >= sched->start && address < sched->end;
}

/* `address_at` gives the frames of `stack`, from depth 0 to `callers`. */
static size_t find_wait_channel(const struct ksym_sched *sched, const void *stack, size_t callers,
				uint64_t address_at(const struct ksym_sched *, const void *,
						    size_t))
{
	bool has_entered = false;

	for (size_t depth = 0; depth <= callers && (has_entered || depth <= TRACING_FRAMES);
	     depth++) {
		const bool is_inside = serves_to_sleep(sched, address_at(sched, stack, depth));

		if (has_entered && !is_inside)
			return depth;
		has_entered |= is_inside;
	}
	return has_entered ? callers : 0;
}

static uint64_t address_in_tally(const struct ksym_sched *sched, const void *tally, size_t depth)
{
	const struct ksym_profile *profile = sched->profile;

	return profile->sites.items[ksym_tally_site(profile, tally, depth)].answer.address;
}

static uint64_t address_in_sample(const struct ksym_sched *sched, const void *stack, size_t depth)
{
	const struct ksym_record *sample = stack;

	(void)sched;
	return depth ? sample->callers[depth - 1] : sample->address;
}

static size_t wait_channel(const struct ksym_sched *sched, const struct ksym_tally *tally)
{
	return find_wait_channel(sched, tally, sched->profile->stacks.items[tally->stack].count,
				 address_in_tally);
}

/* Older x86 kernels, such as 5.10, give the first address of these stacks twice. */
static void drop_repeated_address(struct ksym_record *sleep)
{
	if (sleep->caller_count && sleep->callers[0] == sleep->address) {
		sleep->callers++;
		sleep->caller_count--;
	}
}

/* sched:sched_switch fires in __schedule() or below it, and context-switches in its caller. */
static void drop_switch(const struct ksym_sched *sched, struct ksym_record *sleep)
{
	for (uint32_t depth = 0; depth < sleep->caller_count && depth <= TRACING_FRAMES; depth++) {
		const uint64_t address = address_in_sample(sched, sleep, depth);

		if (address < sched->switch_start || address >= sched->switch_end ||
		    !serves_to_sleep(sched, sleep->callers[depth]))
			continue;
		sleep->address = sleep->callers[depth];
		sleep->callers += depth + 1;
		sleep->caller_count -= depth + 1;
		return;
	}
}

void ksym_sched_trim(const struct ksym_sched *sched, struct ksym_record *sleep)
{
	const uint32_t frames = sched->profile->options.sleep_frames;

	drop_repeated_address(sleep);
	drop_switch(sched, sleep);
	if (!frames || frames > sleep->caller_count)
		return;

	const size_t own = find_wait_channel(sched, sleep, sleep->caller_count, address_in_sample);

	sleep->caller_count = (uint32_t)ksym_min(sleep->caller_count, own + frames - 1);
}

uint32_t ksym_sched_own_site(const struct ksym_sched *sched, const struct ksym_tally *tally)
{
	return sched->end ? ksym_tally_site(sched->profile, tally, wait_channel(sched, tally)) :
			    tally->site;
}

size_t ksym_sched_wait_channel(const struct ksym_sched *sched, const struct ksym_tally *tally)
{
	const struct ksym_profile *profile = sched->profile;
	size_t frames = 0;

	for (size_t depth = wait_channel(sched, tally); depth--;)
		frames += profile->sites.items[ksym_tally_site(profile, tally, depth)].frame_count;
	return frames;
}
