/* Hands what a report says of a bad access to the analysis of its code. */
#include "triage/private.h"

/* A name is seldom better in a function further out. */
#define FRAME_LIMIT 8

/* A module that may have been loaded again is as good as one in a log without a dump. */
static bool is_usable(const struct ksym_report_frame *frame)
{
	const char *doubt = ksym_answer_doubt(&frame->answer);

	return !frame->is_ambiguous && frame->answer.symbol &&
	       (!doubt || (!frame->is_raw && strcmp(doubt, KSYM_DOUBT_TIME) == 0));
}

static struct ksym_scene_frame scene_frame(const struct ksym_report_frame *frame)
{
	struct ksym_report_frame copy = *frame;
	const struct ksym_stack alone = { &copy, 1, 1 };

	return (struct ksym_scene_frame){ is_usable(frame) ? frame->kernel : NULL, &frame->answer,
					  ksym_stack_skip_helpers(&alone, 0) > 0,
					  frame->is_identified };
}

/* Both architectures' instructions are little-endian. */
static struct ksym_bytes code_at_pc(const struct ksym_code_line *line, uint8_t *bytes, size_t room)
{
	size_t size = 0;

	for (size_t i = line->fault; i < line->count; i++)
		for (size_t j = 0; j < line->word_size && size < room; j++)
			bytes[size++] = (uint8_t)(line->words[i] >> 8 * j);
	return (struct ksym_bytes){ bytes, size };
}

/* A dump has the code as it ran, even if the kernel died before it printed that. */
static struct ksym_bytes code_in_dump(const struct ksym_report_frame *pc, uint8_t *bytes,
				      size_t size)
{
	if (!pc->is_memory_current || !pc->function || !pc->address.is_known)
		return (struct ksym_bytes){ 0 };
	ksym_memory_read_some(pc->memory, pc->address.value, bytes, &size, KSYM_IGNORE);
	return (struct ksym_bytes){ bytes, size };
}

/* Only a page fault says that it was about a jump, and only one about a bad address gives that. */
static void set_address(const struct ksym_report *report, struct ksym_scene *scene)
{
	const struct ksym_report_frame *pc = report->frames.items;
	const struct ksym_stated said = report->fault.address;
	const bool is_canonical = said.value + (1ULL << 47) < 1ULL << 48;

	scene->has_address =
		said.is_known && (report->kind != KSYM_GENERAL_PROTECTION || !is_canonical);
	scene->address = said.value;
	scene->is_execute = report->fault.access == KSYM_ACCESS_EXECUTE ||
			    strstr(pc->function ?: "", "__x86_indirect_");
	if (!pc->function && !scene->code.size && !scene->has_address && pc->address.is_known) {
		scene->has_address = scene->is_execute = true;
		scene->address = pc->address.value;
	}
}

bool ksym_report_explain_fault(struct ksym_report *report)
{
	const struct ksym_arch_registers *registers = ksym_arch_info(report->arch)->registers;
	const struct ksym_report_frame *pc = ksym_report_pc(report);
	struct ksym_reported_access *said = &report->fault;
	struct ksym_scene_frame frames[FRAME_LIMIT];
	uint8_t code[16];

	if (!registers || !pc ||
	    (report->kind > KSYM_GENERAL_PROTECTION && report->kind != KSYM_OOPS) ||
	    said->shadowed.is_known || report->arch.big_endian)
		return true;

	struct ksym_scene scene = {
		report->arch,	      .code = code_at_pc(&report->code, code, sizeof(code)),
		.frames = frames,     .link = scene_frame(&report->link),
		.memory = pc->memory, .is_memory_current = pc->is_memory_current
	};

	if (!scene.code.size)
		scene.code = code_in_dump(pc, code, sizeof(code));
	set_address(report, &scene);
	for (size_t i = 0; i < KSYM_REGISTER_LIMIT && registers->names[i]; i++) {
		const struct ksym_register *shown =
			ksym_report_register(report, registers->names[i]);

		scene.registers[i] = shown ? shown->value : 0;
		scene.known |= shown ? 1U << i : 0;
	}

	/* Any other exact PC was interrupted, and called nothing. */
	for (size_t i = 0; i < ksym_min(report->frames.count, FRAME_LIMIT) &&
			   (!i || report->frames.items[i].flags & KSYM_RETURN_ADDRESS);
	     i++)
		frames[scene.frame_count++] = scene_frame(&report->frames.items[i]);
	if (scene.frame_count == 1 && report->pushed.kernel)
		frames[scene.frame_count++] = scene_frame(&report->pushed);

	KSYM_FREED struct ksym_fault *fault = malloc(sizeof(*fault));
	const int rc = fault ? ksym_fault_explain(&scene, fault) : KSYM_ENOMEM;

	if (rc)
		return rc != KSYM_ENOMEM;
	if (report->kind == KSYM_GENERAL_PROTECTION || !said->address.is_known)
		said->address = (struct ksym_stated){ true, fault->address };

	/* arm64 may print an address without its top byte. */
	said->address.value &= ~registers->tag_bits;
	said->address.value |= fault->address & registers->tag_bits;
	if (fault->executes)
		said->access = KSYM_ACCESS_EXECUTE;
	else if (!said->access)
		said->access = fault->writes ? KSYM_ACCESS_WRITE : KSYM_ACCESS_READ;
	said->size = fault->size ?: said->size;
	report->cause = KSYM_TAKE(fault);
	return true;
}
