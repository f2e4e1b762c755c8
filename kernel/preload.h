/* Unpacking the files of all loaded modules on all cores, for a caller that wants each in turn. */
#pragma once

#include "kernel/object.h"

/*
 * Call with the store's lock, before the search for an object's symbols. It only builds tables:
 * each module's own search still decides whether its file is used.
 */
void ksym_preload_modules(const struct ksym_object *next);
