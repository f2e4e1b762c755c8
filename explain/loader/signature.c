/* A wrong signature always stops a module. A missing one, or an unknown key, does if enforced. */
#include "explain/loader/check.h"

#define EFI "/sys/firmware/efi"

/* False if the list is there but cannot be read, as by an ordinary user. */
static bool add_list(struct module_check *check, const struct ksym_root *procfs, const char *path)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob list = { 0 };
	struct ksym_error err;

	if (!ksym_root_has(procfs, path))
		return true;
	if (!ksym_root_read(procfs, path, &list, &err) &&
	    !ksym_keyring_add(check->loader->firmware_keys, list.bytes, &err))
		return true;
	explain_allocated(check->why, err.status != KSYM_ENOMEM);
	return false;
}

/* Returns whether there can be no others. A saved root may lack all of /sys/firmware. */
static bool add_firmware_keys(struct module_check *check)
{
	static const char db[] = EFI "/efivars/db-d719b2cb-3d3a-4596-a3bc-dad00e67656f";
	static const char *const lists[] = {
		db,
		EFI "/efivars/MokListRT-605dab50-e046-4300-abb6-3dd810dd8b23",
		EFI "/mok-variables/MokListRT",
	};
	const struct ksym_root *procfs = ksym_kernel_boot(check->why->kernel)->procfs;
	bool is_complete = true;

	if (kernel_setting(check, "CONFIG_INTEGRITY_PLATFORM_KEYRING") == SETTING_OFF &&
	    kernel_setting(check, "CONFIG_SECONDARY_TRUSTED_KEYRING") == SETTING_OFF)
		return true;
	if (!procfs || check->arch->has_other_firmware_keys)
		return false;
	if (!ksym_root_has(procfs, EFI))
		return ksym_root_has(procfs, "/sys/firmware");
	for (size_t i = 0; i < KSYM_COUNT(lists); i++)
		is_complete &= add_list(check, procfs, lists[i]);
	return is_complete && ksym_root_has(procfs, db);
}

static void read_keys(struct module_check *check)
{
	struct explanation *why = check->why;
	struct ksym_loader *loader = check->loader;
	struct ksym_file *kernel = check->exporters->core_file;
	struct ksym_error err = { 0 };

	if (!ksym_keyring_new(&loader->own_keys, &err) &&
	    !ksym_keyring_new(&loader->firmware_keys, &err) && kernel &&
	    !ksym_file_add_keys(kernel, ksym_object_build_id(why->core), loader->own_keys, &err) &&
	    !ksym_keyring_is_empty(loader->own_keys))
		loader->has_every_key = add_firmware_keys(check);
	loader->has_sought_keys =
		explain_allocated(why, err.status != KSYM_ENOMEM) && !why->failure.status;
	if (loader->has_sought_keys)
		return;
	ksym_keyring_free(KSYM_TAKE(loader->own_keys));
	ksym_keyring_free(KSYM_TAKE(loader->firmware_keys));
}

static enum ksym_signature verify(struct module_check *check, bool *is_by_firmware)
{
	struct ksym_loader *loader = check->loader;
	const struct ksym_bytes module = check->elf->storage.bytes;
	enum ksym_signature outcome = ksym_signature_kind(module);

	if (outcome == KSYM_SIGNATURE_UNCHECKED && !loader->has_sought_keys)
		read_keys(check);
	if (loader->own_keys)
		ksym_signature_check(module, loader->own_keys, &outcome, &check->why->failure);
	*is_by_firmware = outcome == KSYM_SIGNATURE_OF_OTHER_KEY;
	if (*is_by_firmware)
		ksym_signature_check(module, loader->firmware_keys, &outcome, &check->why->failure);
	return outcome;
}

static void check_other_key(struct module_check *check)
{
	struct explanation *why = check->why;

	if (!ksym_requires_signatures(why->kernel)) {
		if (!check->loader->has_every_key)
			skip(check, "its signature, whose key is not at hand");
		return;
	}
	if (check->loader->has_every_key)
		refuse(check,
		       "its key is neither built into the kernel nor enrolled in the firmware");
	else
		explain_fact(
			why, KSYM_WARNING, check->topic,
			"this kernel needs a key that it trusts, and the module's is not among those that could be read");
	explain_fix(why, "enrol the signer's certificate with mokutil --import, and reboot");
}

void check_signature(struct module_check *check)
{
	struct explanation *why = check->why;
	bool is_by_firmware;

	if (kernel_setting(check, "CONFIG_MODULE_SIG") == SETTING_OFF)
		return;
	switch (verify(check, &is_by_firmware)) {
	case KSYM_UNSIGNED:
		break;
	case KSYM_SIGNATURE_VALID:
		explain_fact(why, KSYM_GOOD, "signed", "with a key that is %s",
			     is_by_firmware ? "enrolled in the firmware" : "built into the kernel");

		/* Debian and others patch the loader to try every such key. */
		if (is_by_firmware && ksym_requires_signatures(why->kernel) &&
		    !ksym_is_debian_release(why->release))
			skip(check, "whether this kernel trusts the firmware's keys for modules");
		break;
	case KSYM_SIGNATURE_UNCHECKED:
		if (ksym_requires_signatures(why->kernel))
			explain_fact(
				why, KSYM_WARNING, check->topic,
				"this kernel needs one that it trusts, and the module's could not be verified");
		else
			skip(check, "its signature");
		break;
	case KSYM_SIGNATURE_WITH_ATTRIBUTES:
		refuse(check, "has signed attributes, as from openssl cms without -noattr");
		explain_fix(why, SIGN_FIX);
		break;
	case KSYM_SIGNATURE_OF_OTHER_KEY:
		check_other_key(check);
		break;
	case KSYM_SIGNATURE_OF_OTHER_KIND:
		if (!ksym_requires_signatures(why->kernel))
			break;
		refuse(check, "is not PKCS#7, and this kernel loads only signed modules");
		explain_fix(why, SIGN_FIX);
		break;
	case KSYM_SIGNATURE_MALFORMED:
		refuse(check, "is damaged, or is not detached from what it signs");
		explain_fix(why, "get an undamaged copy of the module");
		break;
	case KSYM_SIGNATURE_WRONG:
		refuse(check, "does not match, so the module was changed after it was signed");
		explain_fix(why, "get an unchanged copy of the module, or sign it last of all");
		break;
	}
}

void check_signed(struct module_check *check)
{
	struct explanation *why = check->why;

	if (ksym_module_is_signed(check->elf))
		return;
	if (ksym_requires_signatures(why->kernel)) {
		refuse(check, "this kernel loads only signed modules");
		explain_fix(why, SIGN_FIX);
	} else {
		explain_note(
			why, check->topic,
			"which matters only where signatures are enforced, as under Secure Boot");
	}
}
