#include "base/vector.h"

#include <string.h>

bool ksym_vector_grow(void *items, size_t *capacity, size_t count, size_t extra, size_t item_size)
{
	if (extra > SIZE_MAX / 2 - count)
		return false;

	size_t wanted = ksym_max(ksym_max(count + extra, 2 * count), 8);
	void *block;

	memcpy(&block, items, sizeof(block));
	block = reallocarray(block, wanted, item_size);
	if (!block)
		return false;
	memcpy(items, &block, sizeof(block));
	*capacity = wanted;
	return true;
}
