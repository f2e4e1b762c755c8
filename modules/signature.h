/* The signature that is appended to a module, and the keys that it can be checked against. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum ksym_signature {
	KSYM_UNSIGNED,
	KSYM_SIGNATURE_MALFORMED,
	KSYM_SIGNATURE_OF_OTHER_KIND, /* not PKCS#7, which the loader takes for none */
	KSYM_SIGNATURE_WITH_ATTRIBUTES, /* which openssl adds unless told not to */
	KSYM_SIGNATURE_UNCHECKED,
	KSYM_SIGNATURE_OF_OTHER_KEY,
	KSYM_SIGNATURE_WRONG, /* the key is known, so the module was changed since */
	KSYM_SIGNATURE_VALID,
};

/* What the end of a file shows without any key: KSYM_SIGNATURE_UNCHECKED at best. */
enum ksym_signature ksym_signature_kind(struct ksym_bytes module);

/* Cuts `rest` after the next X.509 certificate anywhere in it, and returns that; or nothing. */
struct ksym_bytes ksym_next_certificate(struct ksym_bytes *rest);

struct ksym_keyring;

/* An empty one. It fails if libcrypto is missing. */
int ksym_keyring_new(struct ksym_keyring **out, struct ksym_error *err);
void ksym_keyring_free(struct ksym_keyring *keyring);

/* Adds every certificate in the bytes. */
int ksym_keyring_add(struct ksym_keyring *keyring, struct ksym_bytes bytes, struct ksym_error *err);
bool ksym_keyring_is_empty(const struct ksym_keyring *keyring);

/* It fails only if memory runs out. */
int ksym_signature_check(struct ksym_bytes module, const struct ksym_keyring *keyring,
			 enum ksym_signature *outcome, struct ksym_error *err);
