/* Judging several module files together, where one may export what another needs. */
#pragma once

#include "base/macros.h"
#include "include/ksym.h"

/* What has been learnt of one kernel's module loader, and of the modules that it is offered. */
struct ksym_loader;

/* Borrows the queries, which end with NULL, and reads nothing yet. NULL if memory ran out. */
struct ksym_loader *ksym_loader_new(char *const *queries);
void ksym_loader_free(struct ksym_loader *loader);
KSYM_DEFINE_FREEP(ksym_loader);

/* As ksym_explain(), for one of those queries. A loader serves one kernel, and may be NULL. */
struct ksym_explanation *ksym_explain_among(struct ksym_kernel *kernel, struct ksym_loader *loader,
					    const char *query, char *message, size_t message_size);
