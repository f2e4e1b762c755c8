/* A signed module, which is also where the certificates to check it with are sought. */
#include "modules/signature.h"
#include "tests/fuzz/command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct ksym_bytes bytes = { data, size };
	struct ksym_keyring *keyring = NULL;
	enum ksym_signature outcome;

	if (!ksym_keyring_new(&keyring, KSYM_IGNORE) &&
	    !ksym_keyring_add(keyring, bytes, KSYM_IGNORE))
		ksym_signature_check(bytes, keyring, &outcome, KSYM_IGNORE);
	ksym_keyring_free(keyring);
	return 0;
}
