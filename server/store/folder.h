// The state folder, and the files in it that are no database.
#ifndef OFFRAMP_SERVER_STORE_FOLDER_H
#define OFFRAMP_SERVER_STORE_FOLDER_H

#include <limits.h>
#include <stddef.h>

#include "base/status.h"

// Makes the folder if it is missing, and keeps other nodes out of it until `lock` is closed.
OfframpStatus folder_claim(const char *folder, int *lock);

// Where the system keeps temporary files.
const char *folder_temporary(void);

// Makes a file that only its owner can read, named `prefix` and six random characters. With a NULL folder it
// lies among the system's temporary files.
OfframpStatus folder_new_file(const char *folder, const char *prefix, char path[PATH_MAX], int *file);

// The same, with its contents. In a folder, they are on the disk when this returns.
OfframpStatus folder_save_file(const char *folder, const char *prefix, const void *bytes, size_t size,
                               char path[PATH_MAX]);

OfframpStatus file_write(int file, const void *bytes, size_t size);

#endif
