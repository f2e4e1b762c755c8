#include "elf/core.h"

#include <gelf.h>
#include <inttypes.h>

static bool find_segment(Elf *elf, uint64_t address, GElf_Phdr *segment)
{
	for (int i = 0; gelf_getphdr(elf, i, segment); i++)
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return true;
	return false;
}

int ksym_elf_core_read(int fd, uint64_t address, void *buffer, size_t *size, struct ksym_error *err)
{
	GElf_Phdr segment;

	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	bool found = find_segment(elf, address, &segment);

	elf_end(elf);
	if (!found)
		return ksym_fail(err, KSYM_ENOENT, "does not hold 0x%" PRIx64, address);

	uint64_t offset = address - segment.p_vaddr;
	ssize_t got = pread(fd, buffer, ksym_min(*size, segment.p_filesz - offset),
			    (off_t)(segment.p_offset + offset));

	if (got < 0)
		return ksym_fail_errno(err, NULL);
	*size = (size_t)got;
	return got ? 0 : ksym_fail(err, KSYM_EDAMAGED, "is truncated");
}
