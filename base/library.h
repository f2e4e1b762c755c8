/*
 * Shared libraries that are loaded on first use. Linking them all would double the time that a
 * cached lookup takes.
 *
 *	#define LIBZSTD(X) X(ZSTD_createDStream) X(ZSTD_freeDStream)
 *	KSYM_LIBRARY(zstd, "libzstd.so.1", LIBZSTD);
 *
 *	int rc = zstd_load(err);
 *	if (!rc)
 *		stream = zstd.ZSTD_createDStream();
 */
#pragma once

#include "base/error.h"

struct ksym_library {
	const char *file;
	const char *symbols; /* each ends in NUL, and one more NUL ends the list */
	void *slots; /* a pointer for each symbol */
	bool loaded;
};

/* Safe from any thread, and cheap once it has succeeded. */
int ksym_library_load(struct ksym_library *library, struct ksym_error *err);

#define KSYM_LIBRARY_SLOT(symbol) __typeof__(symbol) *(symbol);
#define KSYM_LIBRARY_NAME(symbol) #symbol "\0"

/* A library that one file uses. */
#define KSYM_LIBRARY(name, file, SYMBOLS)  \
	static struct name##_symbols {     \
		SYMBOLS(KSYM_LIBRARY_SLOT) \
	}(name);                           \
	static KSYM_LIBRARY_LOADER(name, file, SYMBOLS)

/* One that several use: declared in a header, defined in one file. */
#define KSYM_LIBRARY_DECLARE(name, SYMBOLS) \
	extern struct name##_symbols {      \
		SYMBOLS(KSYM_LIBRARY_SLOT)  \
	}(name);                            \
	int name##_load(struct ksym_error *err)

#define KSYM_LIBRARY_DEFINE(name, file, SYMBOLS) \
	struct name##_symbols name;              \
	KSYM_LIBRARY_LOADER(name, file, SYMBOLS)

#define KSYM_LIBRARY_LOADER(name, file, SYMBOLS)                                                  \
	int name##_load(struct ksym_error *err)                                                   \
	{                                                                                         \
		static struct ksym_library library = { file, SYMBOLS(KSYM_LIBRARY_NAME), &(name), \
						       false };                                   \
		return ksym_library_load(&library, err);                                          \
	}                                                                                         \
	struct name##_symbols
