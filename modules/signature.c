#include "modules/signature.h"

#include "base/library.h"
#include "base/text.h"

/* struct module_signature, which stands between the signature and the mark. */
#define TRAILER_SIZE 12
#define TRAILER_KIND 2
#define TRAILER_LENGTH 8
#define KIND_PKCS7 2

/* Leaves in `module` the bytes that were signed. */
static enum ksym_signature cut_signature(struct ksym_bytes *module, struct ksym_bytes *signature)
{
	if (!ksym_cut(module, "~Module signature appended~\n"))
		return KSYM_UNSIGNED;
	if (module->size <= TRAILER_SIZE)
		return KSYM_SIGNATURE_MALFORMED;

	const struct ksym_bytes trailer = ksym_bytes_from(*module, module->size - TRAILER_SIZE);
	const uint32_t length = ksym_u32_at(trailer, TRAILER_LENGTH, true);

	module->size -= TRAILER_SIZE;
	if (length >= module->size)
		return KSYM_SIGNATURE_MALFORMED;
	if (trailer.data[TRAILER_KIND] != KIND_PKCS7)
		return KSYM_SIGNATURE_OF_OTHER_KIND;
	if (!ksym_bytes_start_with(trailer, KSYM_LITERAL("\0\0\2\0\0\0\0\0")))
		return KSYM_SIGNATURE_MALFORMED;
	*signature = ksym_bytes_from(*module, module->size - length);
	module->size -= length;
	return KSYM_SIGNATURE_UNCHECKED;
}

enum ksym_signature ksym_signature_kind(struct ksym_bytes module)
{
	return cut_signature(&module, &(struct ksym_bytes){ 0 });
}

/* Two sequences with lengths of two bytes open it, and "version 3" and a serial number follow. */
struct ksym_bytes ksym_next_certificate(struct ksym_bytes *rest)
{
	const struct ksym_bytes all = *rest, sequence = KSYM_LITERAL("\x30\x82");
	const size_t header_size = 4, before_version = 2 * header_size;
	static const char version[] = "\xa0\x03\x02\x01\x02\x02";

	for (*rest = ksym_bytes_from(all, before_version); rest->size;) {
		const uint8_t *at = memmem(rest->data, rest->size, version, strlen(version));

		if (!at)
			break;

		const size_t start = (size_t)(at - all.data) - before_version;
		struct ksym_cursor cursor = ksym_cursor_at(all, start + sequence.size, true);
		const struct ksym_bytes found =
			ksym_bytes_slice(all, start, header_size + ksym_cursor_u16(&cursor));

		if (ksym_bytes_start_with(found, sequence) &&
		    ksym_bytes_start_with(ksym_bytes_from(found, header_size), sequence)) {
			*rest = ksym_bytes_from(all, start + found.size);
			return found;
		}
		*rest = ksym_bytes_from(all, start + before_version + 1);
	}
	return *rest = (struct ksym_bytes){ 0 };
}

#ifdef KSYM_WITHOUT_libcrypto

int ksym_keyring_new(struct ksym_keyring **out, struct ksym_error *err)
{
	(void)out;
	return ksym_fail(err, KSYM_EUNSUPPORTED, KSYM_BUILT_WITHOUT("libcrypto"));
}

void ksym_keyring_free(struct ksym_keyring *keyring)
{
	(void)keyring;
}

int ksym_keyring_add(struct ksym_keyring *keyring, struct ksym_bytes bytes, struct ksym_error *err)
{
	(void)bytes;
	return ksym_keyring_new(&keyring, err);
}

bool ksym_keyring_is_empty(const struct ksym_keyring *keyring)
{
	return !keyring;
}

int ksym_signature_check(struct ksym_bytes module, const struct ksym_keyring *keyring,
			 enum ksym_signature *outcome, struct ksym_error *err)
{
	(void)keyring, (void)err;
	*outcome = ksym_signature_kind(module);
	return 0;
}

#else

#include <errno.h>
#include <fnmatch.h>
#include <openssl/cms.h>
#include <openssl/err.h>

/* clang-format off */
#define LIBCRYPTO(X) X(OPENSSL_sk_new_null) X(OPENSSL_sk_push) X(OPENSSL_sk_pop) X(OPENSSL_sk_num) \
	X(OPENSSL_sk_free) X(d2i_X509) X(X509_free) X(d2i_CMS_ContentInfo) X(CMS_ContentInfo_free) \
	X(CMS_get1_certs) X(CMS_verify) X(BIO_new_mem_buf) X(BIO_free_all) X(ERR_get_error) \
	X(ERR_clear_error) X(OPENSSL_sk_value) X(CMS_is_detached) X(CMS_get0_SignerInfos) \
	X(CMS_signed_get_attr_count) X(CMS_SignerInfo_get0_algs) X(OBJ_obj2txt) X(BIO_new) \
	X(BIO_f_null) X(BIO_push)
/* clang-format on */
KSYM_LIBRARY(crypto, "libcrypto.so.3", "signatures", LIBCRYPTO);

struct ksym_keyring {
	OPENSSL_STACK *certificates;
};

static void free_certificates(OPENSSL_STACK *certificates)
{
	while (crypto.OPENSSL_sk_num(certificates) > 0)
		crypto.X509_free(crypto.OPENSSL_sk_pop(certificates));
	crypto.OPENSSL_sk_free(certificates);
}

int ksym_keyring_new(struct ksym_keyring **out, struct ksym_error *err)
{
	KSYM_FREED struct ksym_keyring *keyring = malloc(sizeof(*keyring));

	if (crypto_load(err))
		return (int)err->status;
	if (!keyring || !(keyring->certificates = crypto.OPENSSL_sk_new_null()))
		return ksym_fail_memory(err);
	*out = KSYM_TAKE(keyring);
	return 0;
}

void ksym_keyring_free(struct ksym_keyring *keyring)
{
	if (keyring)
		free_certificates(keyring->certificates);
	free(keyring);
}

int ksym_keyring_add(struct ksym_keyring *keyring, struct ksym_bytes bytes, struct ksym_error *err)
{
	for (struct ksym_bytes der; (der = ksym_next_certificate(&bytes)).size;) {
		errno = 0;

		X509 *certificate = crypto.d2i_X509(NULL, &der.data, (long)der.size);

		crypto.ERR_clear_error();
		if (errno == ENOMEM ||
		    (certificate && !crypto.OPENSSL_sk_push(keyring->certificates, certificate))) {
			crypto.X509_free(certificate);
			return ksym_fail_memory(err);
		}
	}
	return 0;
}

bool ksym_keyring_is_empty(const struct ksym_keyring *keyring)
{
	return !crypto.OPENSSL_sk_num(keyring->certificates);
}

/* By its number, since libcrypto has a name for it only from 3.5 on. */
static bool uses_ml_dsa(CMS_SignerInfo *signer)
{
	X509_ALGOR *algorithm;
	char number[32] = "";

	crypto.CMS_SignerInfo_get0_algs(signer, NULL, NULL, NULL, &algorithm);
	crypto.OBJ_obj2txt(number, sizeof(number), algorithm->algorithm, true);
	return fnmatch("2.16.840.1.101.3.4.3.1[789]", number, 0) == 0;
}

/* A kernel may allow signed attributes with ML-DSA, for which openssl long could not omit them. */
static bool has_forbidden_attributes(CMS_ContentInfo *message)
{
	const OPENSSL_STACK *signers = (OPENSSL_STACK *)crypto.CMS_get0_SignerInfos(message);

	for (int i = 0; i < crypto.OPENSSL_sk_num(signers); i++) {
		CMS_SignerInfo *signer = crypto.OPENSSL_sk_value(signers, i);

		if (crypto.CMS_signed_get_attr_count(signer) > 0 && !uses_ml_dsa(signer))
			return true;
	}
	return false;
}

/* Any other failure, such as an algorithm that libcrypto lacks, shows nothing. */
static enum ksym_signature why_refused(CMS_ContentInfo *message)
{
	for (unsigned long error; (error = crypto.ERR_get_error());) {
		const int reason = ERR_GET_LIB(error) == ERR_LIB_CMS ? ERR_GET_REASON(error) : 0;

		if (reason == CMS_R_VERIFICATION_FAILURE)
			return KSYM_SIGNATURE_WRONG;
		if (reason != CMS_R_SIGNER_CERTIFICATE_NOT_FOUND)
			continue;

		/* The kernel would follow a chain of these up to a key of its own. */
		OPENSSL_STACK *enclosed = (OPENSSL_STACK *)crypto.CMS_get1_certs(message);
		const bool has_chain = enclosed;

		free_certificates(enclosed);
		return has_chain ? KSYM_SIGNATURE_UNCHECKED : KSYM_SIGNATURE_OF_OTHER_KEY;
	}
	return KSYM_SIGNATURE_UNCHECKED;
}

/* Given a bare memory BIO, CMS_verify() makes a second, and leaks it if the digest is unknown. */
static BIO *open_content(struct ksym_bytes module)
{
	return crypto.BIO_push(crypto.BIO_new(crypto.BIO_f_null()),
			       crypto.BIO_new_mem_buf(module.data, (int)module.size));
}

int ksym_signature_check(struct ksym_bytes module, const struct ksym_keyring *keyring,
			 enum ksym_signature *outcome, struct ksym_error *err)
{
	const unsigned int flags = CMS_BINARY | CMS_NOINTERN | CMS_NO_SIGNER_CERT_VERIFY;
	struct ksym_bytes signature;

	*outcome = cut_signature(&module, &signature);
	if (*outcome != KSYM_SIGNATURE_UNCHECKED || module.size > INT_MAX)
		return 0;
	errno = 0;

	CMS_ContentInfo *message =
		crypto.d2i_CMS_ContentInfo(NULL, &signature.data, (long)signature.size);
	BIO *content = open_content(module);

	/* The kernel refuses these two forms before it looks for a key. */
	if (!message || crypto.CMS_is_detached(message) != 1)
		*outcome = KSYM_SIGNATURE_MALFORMED;
	else if (has_forbidden_attributes(message))
		*outcome = KSYM_SIGNATURE_WITH_ATTRIBUTES;
	else if (crypto.CMS_verify(message, (STACK_OF(X509) *)keyring->certificates, NULL, content,
				   NULL, flags) == 1)
		*outcome = KSYM_SIGNATURE_VALID;
	else
		*outcome = why_refused(message);

	/* libcrypto does not always record that cause of a failure. */
	const bool out_of_memory = errno == ENOMEM;

	crypto.ERR_clear_error();
	crypto.BIO_free_all(content);
	crypto.CMS_ContentInfo_free(message);
	return out_of_memory ? ksym_fail_memory(err) : 0;
}

#endif
