/* Rust's symbol names, in both of its manglings. */
#pragma once

/* A string to free; NULL if `name` is not a Rust name. */
char *ksym_demangle(const char *name);
