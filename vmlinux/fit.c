/* U-Boot's FIT image: a flattened device tree that holds, or is followed by, the files to boot. */
#include "vmlinux/private.h"

enum token {
	BEGIN_NODE = 1,
	END_NODE,
	PROPERTY,
	NOP,
};

static void read_property(struct ksym_cursor *tokens, struct ksym_fit_node *node)
{
	const uint64_t tree_size = ksym_u32_at(tokens->bytes, 4, true);
	const uint64_t names = ksym_u32_at(tokens->bytes, 12, true);
	const uint32_t size = ksym_cursor_u32(tokens);
	struct ksym_cursor at_name =
		ksym_cursor_at(tokens->bytes, names + ksym_cursor_u32(tokens), true);
	const char *name = ksym_cursor_string(&at_name);
	const size_t position = tokens->position;
	const struct ksym_bytes value = ksym_cursor_take(tokens, size);

	if (strcmp(name, "type") == 0) {
		node->is_kernel = ksym_bytes_start_with(value, KSYM_LITERAL("kernel"));
	} else if (strcmp(name, "data") == 0) {
		node->offset = position;
		node->size = size;
	} else if (strcmp(name, "data-offset") == 0) {
		node->offset = ksym_round_up(tree_size, 4) + ksym_u32_at(value, 0, true);
	} else if (strcmp(name, "data-position") == 0) {
		node->offset = ksym_u32_at(value, 0, true);
	} else if (strcmp(name, "data-size") == 0) {
		node->size = ksym_u32_at(value, 0, true);
	}
}

int ksym_fit_find_kernel(struct ksym_bytes file, struct ksym_fit_node *out, struct ksym_error *err)
{
	struct ksym_cursor tokens = ksym_cursor_at(file, ksym_u32_at(file, 8, true), true);
	struct ksym_fit_node node = { 0 };
	size_t kernels = 0;

	for (uint32_t token; (token = ksym_cursor_u32(&tokens)) && token <= NOP;) {
		if (token == PROPERTY)
			read_property(&tokens, &node);
		if (token == BEGIN_NODE)
			ksym_cursor_string(&tokens);
		ksym_cursor_take(&tokens, -tokens.position % 4);

		/* A node's properties come before its children. */
		if (token != BEGIN_NODE && token != END_NODE)
			continue;
		if (node.is_kernel)
			*out = node;
		kernels += node.is_kernel;
		node = (struct ksym_fit_node){ 0 };
	}
	if (kernels > 1)
		return ksym_fail(err, KSYM_EKIND,
				 "is a FIT image with %zu kernels: take one out with dumpimage",
				 kernels);
	return kernels ? 0 : ksym_fail(err, KSYM_EKIND, "is a device tree that holds no kernel");
}
