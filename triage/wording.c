/* How kernels word their reports, and matching a message against those wordings. */
#include "triage/private.h"

/* The longest text that a field takes. They keep the work for a line bounded. */
#define WORDS_LIMIT 200
#define COMM_LIMIT 64

#define READ .access = KSYM_ACCESS_READ
#define WRITE .access = KSYM_ACCESS_WRITE
#define EXECUTE .access = KSYM_ACCESS_EXECUTE
#define QUOTED .is_quoted = true
#define UNMAPPED .is_unmapped = true
#define STACK_NEXT .has_stack_next = true

#define NULL_DEREFERENCE LINE_FAULT, KSYM_NULL_DEREFERENCE, .subject = KSYM_NULL_SUBJECT
#define PAGE_FAULT LINE_FAULT, KSYM_PAGE_FAULT, .subject = KSYM_PAGE_FAULT_SUBJECT
#define PROTECTION_FAULT(type) type, KSYM_GENERAL_PROTECTION, .subject = "General protection fault"
#define STACK_OVERFLOW LINE_FAULT, KSYM_STACK_OVERFLOW, .subject = "Stack overflow"
#define OOPS LINE_OOPS, KSYM_OOPS, .subject = "Oops"
#define WARNING LINE_WARNING, KSYM_WARN, .subject = "WARNING"
#define BUG(type) type, KSYM_BUG, .subject = "BUG"
#define LIST_CORRUPTION LINE_CAUSE, KSYM_LIST_CORRUPTION, .subject = "List corruption", QUOTED
#define HARD_LOCKUP LINE_ALONE, KSYM_HARD_LOCKUP, .subject = "Hard lockup"
#define RCU_STALL LINE_ALONE, KSYM_RCU_STALL, .subject = "RCU stall"
#define LOCKDEP LINE_ALONE, KSYM_LOCKDEP, .subject = "Lockdep"
#define IS(line_type) .type = (line_type)

/*
 * A format gives the start of a message, or with a final "$" all of it. The first match counts.
 *
 *   %a  an address          %e  an error code         %z  a size        %r  a kind of access
 *   %h  an address that may be hashed                 %p  a pid         %u  a CPU
 *   %c  a task's name       %s  "file.c:12"           %w  what happened
 *   %t  an age in jiffies   %d  any decimal number    %*  any text
 */
static const struct wording wordings[] = {
	/* Bad accesses on x86; the third and fourth are from before Linux 5.2. */
	{ "BUG: kernel NULL pointer dereference, address: %a", NULL_DEREFERENCE },
	{ "BUG: unable to handle page fault for address: %a", PAGE_FAULT },
	{ "BUG: unable to handle kernel NULL pointer dereference at %a", NULL_DEREFERENCE },
	{ "BUG: unable to handle kernel paging request at %a", PAGE_FAULT },
	{ "BUG: kernel NULL pointer dereference", NULL_DEREFERENCE },
	{ "BUG: unable to handle kernel NULL pointer dereference", NULL_DEREFERENCE },
	{ "BUG: unable to handle %*", PAGE_FAULT },
	{ "#PF: %* %r ", IS(LINE_FACT) },
	{ "#PF: error_code(%e) - not-present", IS(LINE_FACT), UNMAPPED },
	{ "#PF: error_code(%e)", IS(LINE_FACT) },
	{ "general protection fault, kernel NULL pointer dereference %a: %e [#", LINE_OOPS,
	  KSYM_NULL_DEREFERENCE, .subject = KSYM_NULL_SUBJECT },
	{ "general protection fault, %* address %a: %e [#", PROTECTION_FAULT(LINE_OOPS) },
	{ "general protection fault, %* address %a", PROTECTION_FAULT(LINE_FAULT) },
	{ "general protection fault, ", PROTECTION_FAULT(LINE_FAULT) },
	{ "general protection fault: %e [#", PROTECTION_FAULT(LINE_OOPS) },
	{ "segment-related general protection fault: %e [#", PROTECTION_FAULT(LINE_OOPS) },
	{ "KASAN: %w in range [%a-", IS(LINE_SHADOW) },

	/* On powerpc. */
	{ "BUG: Kernel NULL pointer dereference on %r at %a", NULL_DEREFERENCE },
	{ "BUG: Kernel NULL pointer dereference at %a", NULL_DEREFERENCE },
	{ "BUG: Unable to handle kernel data access on %r at %a", PAGE_FAULT },
	{ "BUG: Unable to handle kernel instruction fetch (NULL", NULL_DEREFERENCE, EXECUTE },
	{ "BUG: Unable to handle kernel instruction fetch", PAGE_FAULT, EXECUTE },
	{ "BUG: Unable to handle %* at %a", PAGE_FAULT, QUOTED },
	{ "Unable to handle kernel paging request for data at address %a", PAGE_FAULT },

	/* On arm, arm64, riscv, s390, mips and loongarch. */
	{ "Unable to handle kernel NULL %* address %a when %r", NULL_DEREFERENCE },
	{ "Unable to handle kernel NULL %* address %a", NULL_DEREFERENCE },
	{ "Unable to handle kernel paging request at virtual address %a when %r", PAGE_FAULT },
	{ "Unable to handle kernel paging request at virtual address %a", PAGE_FAULT },
	{ "Unable to handle kernel %* at virtual address %a", PAGE_FAULT, QUOTED },
	{ "Unable to handle kernel NULL", NULL_DEREFERENCE },
	{ "Unable to handle kernel ", PAGE_FAULT },
	{ "CPU %u Unable to handle kernel paging request at virtual address %a", PAGE_FAULT },
	{ "Unhandled fault at %a", LINE_FAULT, KSYM_OOPS, .subject = "Unhandled fault" },
	{ "Unhandled fault: %w (%e) at %a", LINE_FAULT, KSYM_OOPS, .subject = "Unhandled fault" },
	{ "ESR = %e", IS(LINE_FACT) },
	{ "EC = 0x21: IABT", IS(LINE_FACT), EXECUTE },
	{ "CM = 0, WnR = 0", IS(LINE_FACT), READ },
	{ "CM = 0, WnR = 1", IS(LINE_FACT), WRITE },
	{ "Access size = %z byte", IS(LINE_FACT) },
	{ "FSC = %* translation fault", IS(LINE_FACT), UNMAPPED },
	{ "status: %* cause: %*0c$", IS(LINE_FACT), EXECUTE },
	{ "status: %* cause: %*0d$", IS(LINE_FACT), READ },
	{ "status: %* cause: %*0f$", IS(LINE_FACT), WRITE },
	{ "Failing address: %a", IS(LINE_FACT), .is_only_page = true },
	{ "Cause : %* (ExcCode 03)", IS(LINE_FACT), WRITE },
	{ "ESTAT: %* [PIL]", IS(LINE_FACT), READ },
	{ "ESTAT: %* [PIS]", IS(LINE_FACT), WRITE },
	{ "ESTAT: %* [PIF]", IS(LINE_FACT), EXECUTE },

	{ "BUG: %*stack guard page was hit", STACK_OVERFLOW },
	{ "Insufficient stack space to handle exception", STACK_OVERFLOW },
	{ "Kernel stack overflow", STACK_OVERFLOW },
	{ "traps: PANIC: double fault", LINE_FAULT, KSYM_OOPS, .subject = "Double fault" },
	{ "PANIC: double fault", LINE_FAULT, KSYM_OOPS, .subject = "Double fault" },
	{ "SError Interrupt on CPU%u", LINE_FAULT, KSYM_OOPS, .subject = "SError", QUOTED },
	{ "CFI failure ", LINE_CAUSE, KSYM_CFI_FAILURE, .subject = "CFI failure", QUOTED },

	/* Memory checkers. */
	{ "BUG: KASAN: %w in ", LINE_ALONE, KSYM_KASAN, .subject = "KASAN" },
	{ "BUG: KASAN: %w$", LINE_ALONE, KSYM_KASAN, .subject = "KASAN" },
	{ "%r of size %z at addr %a by task %c/%p$", IS(LINE_FACT) },
	{ "%r at addr %a by task %c/%p$", IS(LINE_FACT) },
	{ "Free of addr %a by task %c/%p$", IS(LINE_FACT) },
	{ "The buggy address is located ", IS(LINE_REMARK) },
	{ "%*%d-byte region [", IS(LINE_REMARK_END) },
	{ "The buggy address belongs to stack", IS(LINE_REMARK) },
	{ "BUG: KFENCE: %w in ", LINE_ALONE, KSYM_KFENCE, .subject = "KFENCE", STACK_NEXT },
	{ "Out-of-bounds %r at %h", IS(LINE_REMARK) },
	{ "Use-after-free %r at %h", IS(LINE_FACT) },
	{ "Invalid %r at %h", IS(LINE_FACT) },
	{ "Invalid free of %h", IS(LINE_FACT) },
	{ "Corrupted memory at %h", IS(LINE_REMARK) },
	{ "BUG: KMSAN: %w in ", LINE_ALONE, KSYM_KMSAN, .subject = "KMSAN", STACK_NEXT },
	{ "BUG: KCSAN: %w in ", LINE_ALONE, KSYM_KCSAN, .subject = "KCSAN", QUOTED, STACK_NEXT },
	{ "%* of %d bytes by task %p on cpu %u:$", IS(LINE_TRACE) },
	{ "%* of %d bytes by interrupt on cpu %u:$", IS(LINE_TRACE) },
	{ "UBSAN: %w in %s", LINE_ALONE, KSYM_UBSAN, .subject = "UBSAN" },
	{ "UBSAN: %w at ", LINE_CAUSE, KSYM_UBSAN, .subject = "UBSAN" },
	{ "Internal error: UBSAN: %w: %e [#", LINE_OOPS, KSYM_UBSAN, .subject = "UBSAN" },
	{ "BUG %* (%*ainted%*): %w$", LINE_CAUSE, KSYM_SLAB_CORRUPTION,
	  .subject = "Slab corruption", QUOTED },
	{ "Allocated by task ", IS(LINE_ALLOCATED) },
	{ "Uninit was created at:", IS(LINE_ALLOCATED) },
	{ "allocated by task ", IS(LINE_ALLOCATED) },
	{ "Allocated in %* age=%t", IS(LINE_ALLOCATED) },
	{ "INFO: Allocated in %* age=%t", IS(LINE_ALLOCATED) },
	{ "Freed by task ", IS(LINE_FREED) },
	{ "freed by task ", IS(LINE_FREED) },
	{ "Freed in %* age=%t", IS(LINE_FREED) },
	{ "INFO: Freed in %* age=%t", IS(LINE_FREED) },
	{ "BUG: Bad page %w in process %c p%*:", LINE_ALONE, KSYM_BAD_PAGE, .subject = "Bad page" },
	{ "BUG: Bad page %*: %d messages suppressed", IS(LINE_FACT) },
	{ "page dumped because: kasan", IS(LINE_FACT) },
	{ "page dumped because: ", IS(LINE_REMARK) },
	{ "list_add corruption", LIST_CORRUPTION },
	{ "list_add double add", LIST_CORRUPTION },
	{ "list_del corruption", LIST_CORRUPTION },
	{ "usercopy: Kernel memory %w attempt", LINE_CAUSE, KSYM_USERCOPY,
	  .subject = "Bad user copy", QUOTED },
	{ "refcount_t: %w.$", LINE_CAUSE, KSYM_REFCOUNT, .subject = "refcount_t" },

	/* Lockups and stalls. */
	{ "BUG: soft lockup - CPU#%u stuck for %ds! [%c:%p]", LINE_ALONE, KSYM_SOFT_LOCKUP,
	  .subject = "Soft lockup", QUOTED },
	{ "BUG: soft lockup - CPU#%u", LINE_ALONE, KSYM_SOFT_LOCKUP, .subject = "Soft lockup" },
	{ "Watchdog detected hard LOCKUP on cpu %u", HARD_LOCKUP },
	{ "CPU%d: Watchdog detected hard LOCKUP on cpu %u", HARD_LOCKUP },
	{ "CPU %d detected hard LOCKUP on other CPUs %u", HARD_LOCKUP },
	{ "CPU %u self-detected hard LOCKUP", HARD_LOCKUP },
	{ "CPU %u Hard LOCKUP", IS(LINE_CPU) },
	{ "INFO: %* self-detected stall on CPU", RCU_STALL },
	{ "INFO: %* detected expedited stalls on CPUs/tasks: { P%p", RCU_STALL },
	{ "INFO: %* detected expedited stalls on CPUs/tasks: { %u", RCU_STALL },
	{ "INFO: %*detected %*stall", RCU_STALL },
	{ "%u-%*: (%d ", IS(LINE_STALLED) },
	{ "Tasks blocked on level-%d rcu_node (CPUs %*): P%p", IS(LINE_STALLED) },
	{ "%* kthread starved for %d jiffies%*->cpu=%u", IS(LINE_BYSTANDER) },
	{ "%* kthread starved for %d jiffies", IS(LINE_BYSTANDER) },
	{ "INFO: task %c:%p blocked %*for more than", LINE_ALONE, KSYM_HUNG_TASK,
	  .subject = "Hung task", QUOTED },
	{ "INFO: task %* blocked on %* likely ", IS(LINE_BYSTANDER) },
	{ "BUG: workqueue lockup", LINE_ALONE, KSYM_WORKQUEUE_LOCKUP, .subject = "Workqueue lockup",
	  QUOTED },
	{ "NMI backtrace for cpu %u$", IS(LINE_CPU) },
	{ "Task dump for CPU %u:", IS(LINE_CPU) },

	/* Locks, and code that must not sleep. */
	{ "BUG: scheduling while atomic: %c/%p/0x", LINE_ALONE, KSYM_SCHEDULING_WHILE_ATOMIC,
	  .subject = "Scheduling while atomic" },
	{ "BUG: sleeping function called from invalid context", LINE_ALONE,
	  KSYM_SLEEPING_WHILE_ATOMIC, .subject = "Sleeping while atomic" },
	{ "in_atomic(): %*, pid: %p, name: %c$", IS(LINE_REMARK) },
	{ "%c/%p is trying to ", IS(LINE_FACT) },
	{ "(%w){%*, at:", IS(LINE_LOCK) },
	{ "%h (%w){%*, at:", IS(LINE_LOCK) },
	{ "%*:%d suspicious %* usage!$", IS(LINE_REMARK) },
	{ "WARNING: possible %w detected", LOCKDEP },
	{ "WARNING: %*-safe -> %*-unsafe %w detected", LOCKDEP },
	{ "WARNING: bad %*detected!", LOCKDEP, QUOTED },
	{ "WARNING: inconsistent lock state", LINE_ALONE, KSYM_LOCKDEP,
	  .subject = "Lockdep: inconsistent lock state" },
	{ "WARNING: suspicious RCU usage", LINE_ALONE, KSYM_LOCKDEP,
	  .subject = "Lockdep: suspicious RCU usage" },
	{ "WARNING: held lock freed", LINE_ALONE, KSYM_LOCKDEP,
	  .subject = "Lockdep: held lock freed" },
	{ "WARNING: Nested lock was not taken", LOCKDEP, QUOTED },
	{ "WARNING: chain_key collision", LOCKDEP, QUOTED },
	{ "WARNING: lock held when returning to user space", LOCKDEP, QUOTED },
	{ "WARNING: %c/%p still has %w!", LOCKDEP },
	{ "[ BUG: %w ]", LOCKDEP },
	{ "BUG: MAX_%* too low!", LOCKDEP, QUOTED },
	{ "INFO: trying to register %w.$", LOCKDEP },
	{ "BUG: using %w [%*] code: %c/%p$", BUG(LINE_ALONE) },
	{ "BUG: %w on CPU#%u, %c/%p$", BUG(LINE_ALONE) },
	{ "BUG: %w on CPU#%u, %c/%p,", BUG(LINE_ALONE) },

	/* BUG() and WARN(). Newer kernels name the line first, and the task last. */
	{ "kernel BUG at %s!", BUG(LINE_BUG) },
	{ "kernel BUG at ", BUG(LINE_BUG) },
	{ "Kernel BUG at ", BUG(LINE_BUG) },
	{ "BUG: %w Comm:%c Pid:%p$", BUG(LINE_ALONE) },
	{ "BUG: %w$", BUG(LINE_CAUSE) },
	{ "WARNING: CPU: %u PID: %p at %s", WARNING },
	{ "WARNING: CPU: %u PID: %p", WARNING },
	{ "WARNING: %s at %*, CPU#%u: %c/%p$", WARNING },
	{ "WARNING: %*at %*, CPU#%u: %c/%p$", WARNING },
	{ "WARNING: %s at ", WARNING },
	{ "WARNING: at %s", WARNING },

	/* The line that counts oopses: on arm and arm64, powerpc, s390, x86, riscv and others. */
	{ "Internal error: Oops: %e [#", OOPS },
	{ "Internal error: Oops - %w: %e [#", OOPS },
	{ "Internal error: %w: %e [#", OOPS },
	{ "Internal error: : %e [#", OOPS },
	{ "%w, sig: %d [#%d]", OOPS },
	{ "%e ilc:%d [#%d]", OOPS },
	{ "%w: %e ilc:%d [#%d]", OOPS },
	{ "%e [#%d]", OOPS },
	{ "0x%a: %e [#%d]", OOPS },
	{ "address %a: %e [#%d]", OOPS },
	{ "%w: %e [#%d]", OOPS },
	{ "Oops [#%d]$", OOPS },
	{ "Oops - %w [#%d]$", OOPS },
	{ "Kernel BUG [#%d]$", BUG(LINE_OOPS) },
	{ "Oops[#%d]:$", OOPS },
	{ "%w[#%d]:$", OOPS },

	{ "Kernel panic - not syncing: %w$", LINE_PANIC, KSYM_PANIC, .subject = "Kernel panic" },
	{ "---[ end Kernel panic - not syncing: %w ]---", LINE_PANIC_END, KSYM_PANIC,
	  .subject = "Kernel panic" },

	/* The parts that reports have in common. */
	{ "%*--[ cut here ]--", IS(LINE_CUT_HERE) },
	{ "CPU: %u %*PID: %p Comm: %c Kdump: ", IS(LINE_TASK) },
	{ "CPU: %u %*PID: %p Comm: %c Not", IS(LINE_TASK) },
	{ "CPU: %u %*PID: %p Comm: %c Tainted", IS(LINE_TASK) },
	{ "CPU: %u %*PID: %p", IS(LINE_TASK) },
	{ "task:%c state:%* pid:%p", IS(LINE_TASK) },
	{ "RIP: 0010:%a$", IS(LINE_RAW_PC) },
	{ "RIP: e030:%a$", IS(LINE_RAW_PC) },
	{ "EIP: %a$", IS(LINE_RAW_PC) },
	{ "pc : %a$", IS(LINE_RAW_PC) },
	{ "PC is at %a$", IS(LINE_RAW_PC) },
	{ "NIP [%a] 0x", IS(LINE_RAW_PC) },
	{ "epc : %a$", IS(LINE_RAW_PC) },
	{ "epc : %a 0x", IS(LINE_RAW_PC) },
	{ "epc: %a ra", IS(LINE_RAW_PC) },
	{ "ERA: %a 0x", IS(LINE_RAW_PC) },
	{ "Krnl PSW : %* %a (0x", IS(LINE_RAW_PC) },

	{ "CR2: %a$", IS(LINE_CLOSING_ADDRESS) },
	{ "RIP: 0033:", IS(LINE_USER_STATE) },
	{ "RIP: 0023:", IS(LINE_USER_STATE) },
	{ "RIP: e033:0x", IS(LINE_USER_STATE) },
	{ "User PSW", IS(LINE_USER_STATE) },
	{ "Call Trace:", IS(LINE_TRACE) },
	{ "Call trace:", IS(LINE_TRACE) },
	{ "Backtrace:", IS(LINE_TRACE) },
	{ "</TASK>", IS(LINE_TRACE_END) },
	{ "Sending NMI from CPU", IS(LINE_TRACE_END) },
	{ "Modules linked in:", IS(LINE_MODULES) },
	{ "%w: loading out-of-tree module taints", IS(LINE_OUT_OF_TREE) },
	{ "---[ end trace", IS(LINE_END_TRACE) },
	{ "===========================================$", IS(LINE_FACT) }, /* decodecode's */
	{ "==========", IS(LINE_END) },
	{ "sysrq: ", IS(LINE_END) },
};

/* What pr_fmt() and the like put before some of those. */
static const char *const tags[] = { "watchdog: ", "NMI watchdog: ", "rcu: ", "Oops: " };

static bool take_number(struct ksym_bytes *text, bool is_hex, struct ksym_stated *number)
{
	/* Older kernels pad a pid. */
	ksym_skip(text, " ");
	if (is_hex)
		ksym_skip(text, "0x");

	const struct ksym_bytes digits = ksym_take_run(text, is_hex ? ksym_is_hex : ksym_is_digit);

	return number->is_known =
		       (is_hex ? ksym_parse_hex : ksym_parse_number)(digits, &number->value);
}

/*
 * A pager or a terminal may have cut off its last digits, unless punctuation follows. The kernel
 * pads most addresses to a pointer's width, and powerpc to eight digits or more after a "0x".
 */
static bool take_address(struct ksym_bytes *text, struct message *message)
{
	const struct wording *wording = message->wording;
	struct ksym_bytes start = ksym_text_trim(*text);
	const bool has_0x = ksym_skip(&start, "0x");
	const size_t digits = ksym_take_run(&start, ksym_is_hex).size;

	if (!take_number(text, true, &message->address))
		return false;
	if (wording->type == LINE_RAW_PC || digits == 16 ||
	    (text->size && text->data[0] != ' ' && text->data[0] != '>'))
		return true;
	message->address_has_32_bits = !has_0x && digits == 8;
	if (!message->address_has_32_bits &&
	    !(has_0x && digits >= 8 && !text->size && wording->kind != KSYM_GENERAL_PROTECTION))
		message->address = (struct ksym_stated){ 0 };
	return true;
}

static bool take_access(struct ksym_bytes *text, enum ksym_access *access)
{
	if (ksym_skip(text, "read") || ksym_skip(text, "Read"))
		*access = KSYM_ACCESS_READ;
	else if (ksym_skip(text, "write") || ksym_skip(text, "Write"))
		*access = KSYM_ACCESS_WRITE;
	else if (ksym_skip(text, "execute") || ksym_skip(text, "instruction fetch"))
		*access = KSYM_ACCESS_EXECUTE;
	else
		return false;
	return true;
}

static bool is_path_char(uint8_t c)
{
	return c != ' ' && c != ':';
}

static bool take_source(struct ksym_bytes *text, struct ksym_bytes *source)
{
	const struct ksym_bytes whole = *text;

	if (!ksym_take_run(text, is_path_char).size || !ksym_skip(text, ":") ||
	    !ksym_take_run(text, ksym_is_digit).size)
		return false;
	*source = ksym_bytes_slice(whole, 0, whole.size - text->size);
	return true;
}

/* A field whose own form shows where it ends. */
static bool take_field(struct ksym_bytes *text, char field, struct message *message)
{
	switch (field) {
	case 'a':
		return take_address(text, message);
	case 'h':
		/* A hash has 32 bits. */
		take_number(text, true, &message->address);
		message->address.is_known &= message->address.value > UINT32_MAX;
		return true;
	case 'e':
		return take_number(text, true, &message->error_code);
	case 'z':
		return take_number(text, false, &message->size);
	case 'p':
		return take_number(text, false, &message->pid);
	case 't':
		return take_number(text, false, &message->age);
	case 'u':
		return take_number(text, false, &message->cpu);
	case 'r':
		return take_access(text, &message->access);
	case 's':
		return take_source(text, &message->source);
	default:
		return ksym_take_run(text, ksym_is_digit).size;
	}
}

static bool match(const char *format, struct ksym_bytes text, struct message *message);

/* A field of text takes as little as lets the rest match. */
static bool match_text(char field, const char *rest, struct ksym_bytes text,
		       struct message *message)
{
	const size_t limit = ksym_min(text.size, field == 'c' ? COMM_LIMIT : WORDS_LIMIT);
	const bool is_word_next = *rest && *rest != '%' && *rest != '$';

	for (size_t size = field != '*'; size <= limit; size++) {
		if ((is_word_next && (size == text.size || text.data[size] != (uint8_t)*rest)) ||
		    !match(rest, ksym_bytes_from(text, size), message))
			continue;
		if (field != '*')
			*(field == 'c' ? &message->comm : &message->what) =
				ksym_bytes_slice(text, 0, size);
		return true;
	}
	return false;
}

static bool match(const char *format, struct ksym_bytes text, struct message *message)
{
	for (; *format; format++) {
		if (*format == '$')
			return !text.size;
		if (*format != '%') {
			if (!text.size || text.data[0] != (uint8_t)*format)
				return false;
			text = ksym_bytes_from(text, 1);
		} else if (*++format == '*' || *format == 'c' || *format == 'w') {
			return match_text(*format, format + 1, text, message);
		} else if (!take_field(&text, *format, message)) {
			return false;
		}
	}
	return true;
}

void ksym_message_parse(struct message *message)
{
	struct ksym_bytes text = message->text;

	/* From Linux 6.10 on, x86 says "Oops: Oops: 0000". */
	for (size_t i = 0; i < KSYM_COUNT(tags); i++)
		while (ksym_skip(&text, tags[i]))
			continue;
	for (size_t i = 0; text.size && i < KSYM_COUNT(wordings); i++) {
		const char *format = wordings[i].format;

		if (*format != '%' && text.data[0] != (uint8_t)*format)
			continue;

		struct message found = *message;

		found.wording = &wordings[i];
		found.access = wordings[i].access;
		if (match(format, text, &found)) {
			*message = found;
			return;
		}
	}
}

static bool has_any(struct ksym_bytes text, const char *const *words)
{
	while (*words && !ksym_find_text(text, *words).data)
		words++;
	return *words;
}

/* init may also exit, soon after an oops in another task. */
static bool names_killed_task(struct ksym_bytes reason, const struct ksym_report *oops)
{
	const bool is_init = ksym_find_text(reason, "kill init").data;

	return ksym_skip(&reason, "Attempted to kill") &&
	       (!oops->pid.is_known || oops->pid.value == (is_init ? 1 : 0));
}

bool ksym_panic_follows_from(struct ksym_bytes reason, const struct ksym_report *report,
			     bool is_just_before)
{
	static const char *const after_oops[] = { "Fatal exception", "Aiee", "Oopsed too often",
						  NULL };
	static const char *const after_any[] = { "panic_on_warn", "panic_on_taint",   "fault=panic",
						 "kmsan.panic",	  "warned too often", NULL };
	static const struct {
		const char *words;
		enum ksym_report_kind kind;
	} after_kind[] = {
		{ "softlockup", KSYM_SOFT_LOCKUP }, { "Hard LOCKUP", KSYM_HARD_LOCKUP },
		{ "hung_task", KSYM_HUNG_TASK },    { "RCU Stall", KSYM_RCU_STALL },
		{ "stack", KSYM_STACK_OVERFLOW },   { "SError", KSYM_OOPS },
		{ "Machine halted", KSYM_OOPS },
	};

	for (size_t i = 0; i < KSYM_COUNT(after_kind); i++)
		if (report->kind == after_kind[i].kind && !report->is_oops &&
		    ksym_find_text(reason, after_kind[i].words).data)
			return true;
	return is_just_before && (has_any(reason, after_any) ||
				  (report->is_oops && (has_any(reason, after_oops) ||
						       names_killed_task(reason, report))));
}
