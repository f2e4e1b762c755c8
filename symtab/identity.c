#include "symtab/identity.h"

#include "base/text.h"

static void set_field(char field[static KSYM_RELEASE_SIZE], struct ksym_bytes text)
{
	memset(field, 0, KSYM_RELEASE_SIZE);
	memcpy(field, text.data, ksym_min(text.size, KSYM_RELEASE_SIZE - 1));
}

/* A release names folders. */
void ksym_identity_set_release(struct ksym_identity *identity, struct ksym_bytes release)
{
	if (release.size && release.size < KSYM_RELEASE_SIZE && release.data[0] != '.' &&
	    !memchr(release.data, '/', release.size))
		set_field(identity->release, release);
}

/* Since Linux 6.1 a kernel also holds a placeholder, whose "#" has no number. */
void ksym_identity_set_version(struct ksym_identity *identity, struct ksym_bytes version)
{
	if (version.size > 1 && version.data[0] == '#' && ksym_is_digit(version.data[1]))
		set_field(identity->version, ksym_text_trim(version));
}

void ksym_identity_from_banner(struct ksym_identity *identity, struct ksym_bytes banner)
{
	struct ksym_bytes line = { 0 };

	ksym_text_line(&banner, &line);
	if (!ksym_bytes_equal(ksym_text_word(&line), KSYM_LITERAL("Linux")) ||
	    !ksym_bytes_equal(ksym_text_word(&line), KSYM_LITERAL("version")))
		return;
	ksym_identity_set_release(identity, ksym_text_word(&line));

	const struct ksym_bytes builder = ksym_bytes_from(ksym_text_word(&line), 1);
	const uint8_t *at = builder.size ? memchr(builder.data, '@', builder.size) : NULL;
	struct ksym_bytes compiler = line;

	if (at)
		set_field(identity->builder,
			  ksym_bytes_slice(builder, 0, (size_t)(at - builder.data)));
	if (ksym_cut_at_last(&compiler, '#').data)
		ksym_identity_set_version(identity, ksym_bytes_from(line, compiler.size));
}

void ksym_identity_complete(struct ksym_identity *identity, const struct ksym_identity *from,
			    bool is_sure)
{
	if (!identity->build_id.size) {
		identity->build_id = from->build_id;
		identity->is_presumed |=
			(from->build_id.size || *from->version) && (!is_sure || from->is_presumed);
	}
	if (from->arch.word_size &&
	    (!identity->arch.machine || (!identity->arch.word_size && from->arch.machine)))
		identity->arch = from->arch;
	if (!*identity->release)
		memcpy(identity->release, from->release, KSYM_RELEASE_SIZE);
	if (!*identity->version)
		memcpy(identity->version, from->version, KSYM_RELEASE_SIZE);
}

static bool is_bool(const bool *flag)
{
	return *(const uint8_t *)flag <= 1;
}

bool ksym_identity_is_valid(const struct ksym_identity *identity)
{
	const size_t last = KSYM_RELEASE_SIZE - 1;

	return identity->build_id.size <= KSYM_BUILD_ID_MAX && !identity->release[last] &&
	       !identity->version[last] && !identity->builder[last] &&
	       is_bool(&identity->arch.big_endian) && is_bool(&identity->is_presumed) &&
	       is_bool(&identity->lacks_build_id) && is_bool(&identity->has_dwarf) &&
	       is_bool(&identity->relative);
}
