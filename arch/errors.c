#include "arch/errors.h"

#include <errno.h>

/* Up to here, the numbers are those of early Unix. */
#define LAST_COMMON 34

/* From here, user space never sees them, and all architectures agree. */
#define FIRST_INTERNAL 512

/* By the numbers that most architectures use. glibc has these names only from 2.32 on. */
/* clang-format off */
#define E(name) { #name, .on_host = name }
static const struct ksym_errno generic[] = {
	[1] = E(EPERM), E(ENOENT), E(ESRCH), E(EINTR), E(EIO), E(ENXIO), E(E2BIG), E(ENOEXEC),
	E(EBADF), E(ECHILD), E(EAGAIN), E(ENOMEM), E(EACCES), E(EFAULT), E(ENOTBLK), E(EBUSY),
	E(EEXIST), E(EXDEV), E(ENODEV), E(ENOTDIR), E(EISDIR), E(EINVAL), E(ENFILE), E(EMFILE),
	E(ENOTTY), E(ETXTBSY), E(EFBIG), E(ENOSPC), E(ESPIPE), E(EROFS), E(EMLINK), E(EPIPE),
	E(EDOM), E(ERANGE), E(EDEADLK), E(ENAMETOOLONG), E(ENOLCK), E(ENOSYS), E(ENOTEMPTY),
	E(ELOOP), [42] = E(ENOMSG), E(EIDRM), E(ECHRNG), E(EL2NSYNC), E(EL3HLT), E(EL3RST),
	E(ELNRNG), E(EUNATCH), E(ENOCSI), E(EL2HLT), E(EBADE), E(EBADR), E(EXFULL), E(ENOANO),
	E(EBADRQC), E(EBADSLT), [59] = E(EBFONT), E(ENOSTR), E(ENODATA), E(ETIME), E(ENOSR),
	E(ENONET), E(ENOPKG), E(EREMOTE), E(ENOLINK), E(EADV), E(ESRMNT), E(ECOMM), E(EPROTO),
	E(EMULTIHOP), E(EDOTDOT), E(EBADMSG), E(EOVERFLOW), E(ENOTUNIQ), E(EBADFD), E(EREMCHG),
	E(ELIBACC), E(ELIBBAD), E(ELIBSCN), E(ELIBMAX), E(ELIBEXEC), E(EILSEQ), E(ERESTART),
	E(ESTRPIPE), E(EUSERS), E(ENOTSOCK), E(EDESTADDRREQ), E(EMSGSIZE), E(EPROTOTYPE),
	E(ENOPROTOOPT), E(EPROTONOSUPPORT), E(ESOCKTNOSUPPORT), E(EOPNOTSUPP), E(EPFNOSUPPORT),
	E(EAFNOSUPPORT), E(EADDRINUSE), E(EADDRNOTAVAIL), E(ENETDOWN), E(ENETUNREACH),
	E(ENETRESET), E(ECONNABORTED), E(ECONNRESET), E(ENOBUFS), E(EISCONN), E(ENOTCONN),
	E(ESHUTDOWN), E(ETOOMANYREFS), E(ETIMEDOUT), E(ECONNREFUSED), E(EHOSTDOWN),
	E(EHOSTUNREACH), E(EALREADY), E(EINPROGRESS), E(ESTALE), E(EUCLEAN), E(ENOTNAM),
	E(ENAVAIL), E(EISNAM), E(EREMOTEIO), E(EDQUOT), E(ENOMEDIUM), E(EMEDIUMTYPE), E(ECANCELED),
	E(ENOKEY), E(EKEYEXPIRED), E(EKEYREVOKED), E(EKEYREJECTED), E(EOWNERDEAD),
	E(ENOTRECOVERABLE), E(ERFKILL), E(EHWPOISON), { .name = "EFTYPE" },
};

static const char *const internal[] = {
	"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND", "ENOIOCTLCMD", "ERESTART_RESTARTBLOCK",
	"EPROBE_DEFER", "EOPENSTALE", "ENOPARAM", [521 - FIRST_INTERNAL] = "EBADHANDLE",
	"ENOTSYNC", "EBADCOOKIE", "ENOTSUPP", "ETOOSMALL", "ESERVERFAULT", "EBADTYPE", "EJUKEBOX",
	"EIOCBQUEUED", "ERECALLCONFLICT", "ENOGRACE",
};
/* clang-format on */

/* 0 if it has none. */
static uint64_t generic_number(const struct ksym_errno_run *runs, uint64_t number)
{
	if (!runs || number <= LAST_COMMON)
		return number;
	for (; runs->count; runs++)
		if (number - runs->first < runs->count)
			return runs->generic + number - runs->first;
	return 0;
}

struct ksym_errno ksym_arch_errno(struct ksym_arch arch, uint64_t number)
{
	const struct ksym_errno_run *runs = ksym_arch_info(arch)->errno_runs;
	const uint64_t index = generic_number(runs, number);

	if (number - FIRST_INTERNAL < KSYM_COUNT(internal) && internal[number - FIRST_INTERNAL])
		return (struct ksym_errno){ .name = internal[number - FIRST_INTERNAL] };

	/* These have numbers of their own, and no table here. */
	if (number > LAST_COMMON && (arch.machine == EM_SPARCV9 || arch.machine == EM_PARISC))
		return (struct ksym_errno){ 0 };
	if (index < KSYM_COUNT(generic) && generic[index].name)
		return generic[index];
	return (struct ksym_errno){ .is_unassigned = !runs };
}
