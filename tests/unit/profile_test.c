/* The order in which a queue passes samples on, and a profile that decays as under `ksym top`. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "profile/private.h"

#include <cmocka.h>

#define TEXT 0xffffffff81000000
#define FUNCTION_SIZE 0x10000

#define ROUNDS 40
#define ROUND_TIME 1000
#define CHANGE_INTERVAL 170

struct order {
	uint64_t last_change;
	size_t samples;
};

static bool check_sample(void *context, const struct ksym_held *sample)
{
	struct order *order = context;

	assert_int_equal(order->last_change, sample->time - sample->time % CHANGE_INTERVAL);
	order->samples++;
	return true;
}

static bool check_change(void *context, const struct ksym_record *change)
{
	struct order *order = context;

	assert_int_equal(change->time, order->last_change + CHANGE_INTERVAL);
	order->last_change = change->time;
	return true;
}

static void each_sample_follows_the_change_before_it(void **state)
{
	struct order order = { 0 };
	struct ksym_queue queue = { check_sample, check_change, .context = &order };

	(void)state;
	for (uint64_t round = 0; round < ROUNDS; round++) {
		/* Every moment of the round once, out of order. */
		for (uint64_t i = 0; i < ROUND_TIME; i++) {
			const uint64_t time = round * ROUND_TIME + i * 337 % ROUND_TIME;
			const struct ksym_record change = { KSYM_RECORD_COMM, .time = time,
							    .name = "sh" };
			struct ksym_held *sample = ksym_queue_add(&queue, time);

			assert_non_null(sample);
			*sample = (struct ksym_held){ .time = time };
			if (time && time % CHANGE_INTERVAL == 0)
				assert_true(ksym_queue_change(&queue, &change));
		}
		assert_true(ksym_queue_settle(&queue, round * ROUND_TIME));
		assert_int_equal(order.samples, round * ROUND_TIME + 1);
	}
	assert_true(ksym_queue_settle(&queue, UINT64_MAX));
	assert_int_equal(order.samples, ROUNDS * ROUND_TIME);
	ksym_queue_release(&queue);
}

#define BURST 100

/* In each read, a burst of samples in leaf() under caller(), each at a new address. */
struct bursts {
	struct ksym_feed feed;
	uint64_t cycle; /* after so many samples, the callers repeat */
	uint64_t time, caller;
	size_t step;
};

static int next_in_burst(struct ksym_feed *feed, struct ksym_record *record, struct ksym_error *err)
{
	struct bursts *bursts = (struct bursts *)feed;
	const size_t step = bursts->step++ % (BURST + 2);

	(void)err;
	*record = (struct ksym_record){ .kind = KSYM_RECORD_NONE };
	/* Half of a burst stays in the queue until the next. */
	if (step == BURST)
		*record = (struct ksym_record){ KSYM_RECORD_SETTLED,
						.time = bursts->time - BURST / 2 };
	if (step >= BURST)
		return 0;
	bursts->caller = TEXT + 2 * FUNCTION_SIZE + 1 + bursts->time++ % bursts->cycle;
	*record = (struct ksym_record){
		KSYM_RECORD_SAMPLE,
		.time = bursts->time,
		.address = TEXT + FUNCTION_SIZE + bursts->time,
		.caller_count = 1,
		.callers = &bursts->caller,
		.period = 10,
	};
	return 0;
}

static struct ksym_kernel *open_kernel(void)
{
	char path[] = "/tmp/ksym-profile-XXXXXX";
	KSYM_CLOSED int fd = mkstemp(path);
	const struct ksym_setup setup = { .options = { sizeof(setup.options), .kallsyms = path,
						       .no_cache = true } };
	struct ksym_kernel *kernel;
	struct ksym_error err;

	dprintf(fd, "ffffffff81000000 T _stext\nffffffff81010000 T leaf\n"
		    "ffffffff81020000 T caller\nffffffff81030000 T _etext\n");
	assert_int_equal(ksym_kernel_open(&setup, &kernel, &err), 0);
	assert_int_equal(ksym_object_symbols(ksym_kernel_core(kernel))->failure, KSYM_RESOLVED);
	unlink(path);
	return kernel;
}

static void decay_keeps_names_and_bounds_memory(void **state)
{
	struct ksym_event event = { .fields = PERF_SAMPLE_TIME };
	struct bursts bursts = { .feed = { next_in_burst, .events = { &event, 1, 1 } },
				 .cycle = UINT64_MAX };
	KSYM_CLEANUP(ksym_kernel_freep) struct ksym_kernel *kernel = open_kernel();
	KSYM_CLEANUP(ksym_profile_freep)
	struct ksym_profile *profile = ksym_profile_new(
		&bursts.feed, kernel, &(struct ksym_profile_options){ .depth = 1 });
	const struct ksym_view view = { profile, 0, KSYM_KEY_SYMBOL, .children = true };
	KSYM_FREED struct ksym_rows rows = { 0 };
	struct ksym_error err;

	(void)state;
	for (int i = 0; i < 300; i++) {
		assert_int_equal(ksym_profile_read(profile, &err), 0);
		assert_true(ksym_profile_compact(profile, NULL, 0));
		free(rows.items);
		assert_true(ksym_view_rows(&view, &rows));
		assert_int_equal(rows.count, 2);
		assert_string_equal(profile->functions.items[rows.items[0].frame.function].name,
				    "leaf");
		assert_string_equal(profile->functions.items[rows.items[1].frame.function].name,
				    "caller");
		assert_true(rows.items[0].self.samples == rows.items[1].total.samples);
		ksym_profile_decay(profile, 0.5);
	}
	/* A burst lasts for 1 + 1/2 + ... + 1/32 of its weight; 1/64 of a sample has faded. */
	assert_true(rows.sums.all.samples == BURST * 63.0 / 32);
	assert_true(profile->sites.count >= 1 && profile->sites.count <= 40 * BURST);
	assert_true(profile->stacks.count >= 1 && profile->stacks.count <= 20 * BURST);
}

static void decay_keeps_one_copy_of_a_stack(void **state)
{
	struct ksym_event event = { .fields = PERF_SAMPLE_TIME };
	struct bursts bursts = { .feed = { next_in_burst, .events = { &event, 1, 1 } },
				 .cycle = BURST };
	KSYM_CLEANUP(ksym_kernel_freep) struct ksym_kernel *kernel = open_kernel();
	KSYM_CLEANUP(ksym_profile_freep)
	struct ksym_profile *profile = ksym_profile_new(
		&bursts.feed, kernel, &(struct ksym_profile_options){ .depth = 1 });
	struct ksym_error err;

	(void)state;
	for (int i = 0; i < 300; i++) {
		assert_int_equal(ksym_profile_read(profile, &err), 0);
		assert_true(ksym_profile_compact(profile, NULL, 0));
		ksym_profile_decay(profile, 0.5);
	}
	assert_int_equal(profile->stacks.count, bursts.cycle);
}

#define PROGRAM 0xffffffffc0100000

/* In each read, a burst of programs. Each is loaded, sampled once and unloaded. */
struct churn {
	struct ksym_feed feed;
	uint64_t time;
	char name[32];
};

static int next_in_churn(struct ksym_feed *feed, struct ksym_record *record, struct ksym_error *err)
{
	static const enum ksym_record_kind kinds[] = { KSYM_RECORD_JIT_LOAD, KSYM_RECORD_SAMPLE,
						       KSYM_RECORD_JIT_UNLOAD };
	struct churn *churn = (struct churn *)feed;
	const uint64_t read = churn->time / (3 * BURST + 1), step = churn->time++ % (3 * BURST + 1);

	(void)err;
	snprintf(churn->name, sizeof(churn->name), "bpf_prog_%d", (int)(read * BURST + step / 3));
	*record = (struct ksym_record){ step < 3 * BURST ? kinds[step % 3] : KSYM_RECORD_NONE,
					.address = PROGRAM };
	if (record->kind == KSYM_RECORD_SAMPLE) {
		record->period = 1;
	} else {
		record->name = churn->name;
		record->size = 64;
	}
	return 0;
}

static bool count_object(void *context, const struct ksym_object *object)
{
	(void)object;
	return ++*(size_t *)context;
}

static void programs_that_faded_are_freed_unless_held(void **state)
{
	struct ksym_event event = { 0 };
	struct churn churn = { .feed = { next_in_churn, .events = { &event, 1, 1 } } };
	KSYM_CLEANUP(ksym_kernel_freep) struct ksym_kernel *kernel = open_kernel();
	KSYM_CLEANUP(ksym_profile_freep)
	struct ksym_profile *profile =
		ksym_profile_new(&churn.feed, kernel, &(struct ksym_profile_options){ 0 });
	uint32_t held = 7;
	size_t unloaded;
	struct ksym_error err;

	(void)state;
	for (int i = 0; i < 300; i++) {
		ksym_profile_decay(profile, 0);
		assert_int_equal(ksym_profile_read(profile, &err), 0);
		assert_true(ksym_profile_compact(profile, (uint32_t *[]){ &held }, 1));
		assert_int_equal(profile->functions.count, BURST + (i > 0));
		unloaded = 0;
		ksym_kernel_free_unloaded(kernel, count_object, &unloaded);
		assert_int_equal(unloaded, BURST + (i > 0));
		assert_string_equal(profile->functions.items[held].name, "bpf_prog_7");
	}
}

static void programs_are_freed_though_no_sample_comes(void **state)
{
	struct ksym_event event = { 0 };
	struct churn churn = { .feed = { next_in_churn, .events = { &event, 1, 1 } } };
	struct ksym_interval idle_cpu = { 1, 1 };
	KSYM_CLEANUP(ksym_kernel_freep) struct ksym_kernel *kernel = open_kernel();
	KSYM_CLEANUP(ksym_profile_freep)
	struct ksym_profile *profile = ksym_profile_new(
		&churn.feed, kernel, &(struct ksym_profile_options){ .cpus = { &idle_cpu, 1, 1 } });
	size_t unloaded = 0;
	struct ksym_error err;

	(void)state;
	assert_int_equal(ksym_profile_read(profile, &err), 0);
	assert_int_equal(profile->tallies.count, 0);
	ksym_kernel_free_unloaded(kernel, count_object, &unloaded);
	assert_int_equal(unloaded, 0);
}

static void programs_are_unverified_if_the_feed_may_miss_one(void **state)
{
	(void)state;
	for (size_t misses = 0; misses <= 1; misses++) {
		struct ksym_event event = { 0 };
		struct churn churn = { .feed = { next_in_churn, .events = { &event, 1, 1 },
						 .misses_generated = misses } };
		KSYM_CLEANUP(ksym_kernel_freep) struct ksym_kernel *kernel = open_kernel();
		KSYM_CLEANUP(ksym_profile_freep)
		struct ksym_profile *profile =
			ksym_profile_new(&churn.feed, kernel, &(struct ksym_profile_options){ 0 });
		struct ksym_error err;

		assert_int_equal(ksym_profile_read(profile, &err), 0);
		assert_int_equal(profile->doubts.count, misses * BURST);
		ksym_each(doubt, &profile->doubts)
			assert_string_equal(doubt->reason,
					    "other code may have been there at the time");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_sample_follows_the_change_before_it),
		cmocka_unit_test(decay_keeps_names_and_bounds_memory),
		cmocka_unit_test(decay_keeps_one_copy_of_a_stack),
		cmocka_unit_test(programs_that_faded_are_freed_unless_held),
		cmocka_unit_test(programs_are_freed_though_no_sample_comes),
		cmocka_unit_test(programs_are_unverified_if_the_feed_may_miss_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
