/* The segments of an ELF core file. */
#include "elf/file.h"

bool ksym_elf_core_segment(int fd, uint64_t address, GElf_Phdr *segment)
{
	bool found = false;

	elf_version(EV_CURRENT);

	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);

	for (int i = 0; !found && gelf_getphdr(elf, i, segment); i++)
		found = segment->p_type == PT_LOAD &&
			address - segment->p_vaddr < segment->p_filesz;
	elf_end(elf);
	return found;
}
