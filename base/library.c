#include "base/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

int ksym_library_load(struct ksym_library *library, struct ksym_error *err)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	KSYM_HOLD(&lock);

	if (library->loaded)
		return 0;
	errno = 0;

	void *handle = dlopen(library->file, RTLD_LAZY | RTLD_LOCAL);
	char *slot = library->slots;

	if (!handle && errno == ENOMEM)
		return ksym_fail_memory(err);
	if (!handle)
		return ksym_fail(err, KSYM_EUNSUPPORTED, "install the library %s: %s",
				 library->file, dlerror());
	for (const char *name = library->symbols; *name; name += strlen(name) + 1) {
		void *address = dlsym(handle, name);

		if (!address)
			return ksym_fail(err, KSYM_EUNSUPPORTED, "%s is too old: it has no %s",
					 library->file, name);
		slot = mempcpy(slot, &address, sizeof(address));
	}
	library->loaded = true;
	return 0;
}
