/* What is read once of the kernel, however many modules are judged against it. */
#include "explain/loader/check.h"

struct ksym_loader *ksym_loader_new(char *const *queries)
{
	struct ksym_loader *loader = calloc(1, sizeof(*loader));

	if (loader)
		loader->queries = queries;
	return loader;
}

static void forget(struct ksym_loader *loader)
{
	ksym_blob_release(&loader->config);
	ksym_keyring_free(loader->own_keys);
	ksym_keyring_free(loader->firmware_keys);
	peers_release(&loader->candidates);
	peers_release(&loader->found);
	free(loader->offers.items);
	*loader = (struct ksym_loader){ .queries = loader->queries };
}

void ksym_loader_free(struct ksym_loader *loader)
{
	if (loader)
		forget(loader);
	free(loader);
}

void loader_open(struct ksym_loader *loader, struct explanation *why)
{
	if (loader->is_open)
		return;
	loader->config = ksym_config_read(why->kernel);
	loader->shape = kernel_shape(why);
	peers_open(loader, why);
	loader->is_open = true;

	/* A later query must not be answered from half of it. */
	if (why->failure.status)
		forget(loader);
}
