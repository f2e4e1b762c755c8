/* The packages in which each distribution ships a kernel's files. */
#include <ctype.h>
#include <fnmatch.h>

#include "explain/private.h"

#define DEBIAN_RELEASES \
	"*-@(amd64|arm64*|686*|armmp*|powerpc*|riscv64|s390x|loong64|loongson-3|mips*el|octeon|marvell|rpi)"

bool ksym_is_debian_release(const char *release)
{
	return fnmatch(DEBIAN_RELEASES, release, FNM_EXTMATCH) == 0;
}

/* From Linux 6.19 on, Debian's linux-image is empty and only depends on the parts. */
static char *debian_command(const char *release, enum ksym_package package)
{
	if (package == KSYM_PACKAGE_IMAGE && strverscmp(release, "6.19") >= 0)
		return ksym_format(
			"sudo apt install --reinstall linux-base-%s linux-binary-%s linux-modules-%s",
			release, release, release);
	if (package == KSYM_PACKAGE_IMAGE)
		return ksym_format("sudo apt install --reinstall linux-image-%s", release);
	if (package == KSYM_PACKAGE_DEBUG)
		return ksym_format("sudo apt install linux-image-%s-dbg", release);
	return ksym_format("sudo apt install linux-headers-%s", release);
}

static char *ubuntu_command(const char *release, enum ksym_package package)
{
	if (package == KSYM_PACKAGE_IMAGE)
		return ksym_format("sudo apt install --reinstall linux-image-%s linux-modules-%s",
				   release, release);
	if (package == KSYM_PACKAGE_DEBUG)
		return ksym_format(
			"sudo apt install linux-image-%s-dbgsym  # from ddebs.ubuntu.com", release);
	return debian_command(release, package);
}

/*
 * "5.14.0-427.el9.x86_64+rt_debug" is the package kernel-rt-debug, version 5.14.0-427.el9.x86_64.
 * Until RHEL 9.2 kernel-rt had versions of its own instead, such as "4.18.0-553.rt7.342.el8_10".
 */
static char *fedora_command(const char *release, enum ksym_package package)
{
	const int version = (int)strcspn(release, "+");

	if (package == KSYM_PACKAGE_IMAGE)
		return ksym_format("sudo dnf reinstall 'kernel*-%.*s'", version, release);

	const bool has_rt_version = strstr(release, ".rt") && !strstr(release, "+rt");
	char *name = ksym_sprintf("kernel%s%s", has_rt_version ? "-rt" : "", release + version);

	for (char *separator = name; (separator = strpbrk(separator, "+_"));)
		*separator = '-';
	if (package == KSYM_PACKAGE_DEBUG)
		return ksym_format("sudo dnf debuginfo-install %s-%.*s", name, version, release);
	return ksym_format("sudo dnf install %s-devel-%.*s", name, version, release);
}

/*
 * The release lacks the last part of the package's version, so rpm is asked who owns the
 * configuration. The image would do, but each architecture has its own name for that.
 */
static char *suse_command(const char *release, enum ksym_package package)
{
	const bool is_debug = package == KSYM_PACKAGE_DEBUG;

	if (package == KSYM_PACKAGE_IMAGE)
		return strdup("");
	return ksym_format("sudo zypper %sinstall \"$(rpm --qf '%%{NAME}-%s-%%{VERSION}-%%{RELEASE}"
			   ".%%{ARCH}' -qf /boot/config-%s)\"",
			   is_debug ? "--plus-content debug " : "",
			   is_debug ? "debuginfo" : "devel", release);
}

/* Arch has no debug package for its kernels, and serves only their newest version. */
static char *arch_command(const char *release, enum ksym_package package)
{
	const char *flavour = strrchr(release, '-');

	if (package != KSYM_PACKAGE_HEADERS)
		return strdup("");
	return ksym_format("sudo pacman -S linux%s-headers",
			   isalpha((unsigned char)flavour[1]) ? flavour : "");
}

/* Each comes before any that it is like, but whose kernels it does not carry. */
static const struct family {
	const char *id; /* in ID or ID_LIKE */
	const char *releases; /* how it spells those of its own kernels */
	char *(*command)(const char *release, enum ksym_package package);
} families[] = {
	{ "ubuntu",
	  "*.0-+([0-9])-@(generic|lowlatency|aws|azure|gcp|gke|ibm|kvm|oem|oracle|raspi)*",
	  ubuntu_command },
	{ "debian", DEBIAN_RELEASES, debian_command },
	{ "rhel", "*.el+([0-9_]).!(*.*)", fedora_command },
	{ "fedora", "*.fc[0-9]*", fedora_command },
	{ "suse", "*-*[0-9a-f]-@(default|64kb|rt|azure|coco|kvmsmall|longterm|lpae|pae)",
	  suse_command },
	{ "arch", "*[0-9]-@(arch+([0-9])-+([0-9])|lts|zen|hardened)", arch_command },
};

static bool lists(struct ksym_bytes os_release, const char *key, const char *id)
{
	for (struct ksym_bytes words = ksym_setting(os_release, key); words.size;)
		if (ksym_bytes_equal(ksym_text_word(&words), ksym_bytes_of(id)))
			return true;
	return false;
}

char *ksym_install_command(const struct ksym_kernel *kernel, enum ksym_package package)
{
	KSYM_CLEANUP(ksym_blob_release) struct ksym_blob file = ksym_os_release_read(kernel);
	const char *release = ksym_kernel_release(kernel);

	/* The release may come from a stranger's log, and the command is pasted into a shell. */
	const bool is_plain = ksym_is_digit((uint8_t)*release) &&
			      fnmatch("*[![:alnum:]+._-]*", release, 0) == FNM_NOMATCH;
	const bool is_usable = is_plain && !ksym_kernel_doubts_release(kernel);

	for (size_t i = 0; is_usable && i < KSYM_COUNT(families); i++) {
		const bool is_own = lists(file.bytes, "ID", families[i].id) ||
				    lists(file.bytes, "ID_LIKE", families[i].id);

		if ((is_own || !file.bytes.size) &&
		    fnmatch(families[i].releases, release, FNM_EXTMATCH) == 0)
			return families[i].command(release, package);
		/* The kernel is a container's host's, a recording's, or one built at home. */
		if (is_own)
			break;
	}
	return strdup("");
}
