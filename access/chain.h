/* What the memory of a dump adds to the registers of an oops. */
#pragma once

#include "access/fault.h"
#include "access/private.h"

/* Learns the words that a function keeps on its stack, if the dump has them as they were. */
void ksym_frame_learn_stack(struct frame *frame, const struct ksym_scene *scene);

/* Fills in the pointers that the code loaded on its way to a value. Without a dump, none. */
void ksym_chain_find(const struct ksym_scene *scene, struct frame *frame, struct value value,
		     struct ksym_chain *chain);
