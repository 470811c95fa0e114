/* System calls that Python's os module lacks. */
#define _GNU_SOURCE
#include <errno.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "t4core.h"

/* From the kernel's interface, since glibc 2.17 knows neither call. */
#ifdef __x86_64__
enum { CALL_STATX = 332, CALL_RENAMEAT2 = 316 };
#else
enum { CALL_STATX = 291, CALL_RENAMEAT2 = 276 };
#endif
enum { WORKING_FOLDER = -100, NO_REPLACE = 1 };
enum { EMPTY_PATH = 0x1000, FORCE_SYNC = 0x2000, BASIC_STATS = 0x7ff, STATX_BYTES = 256 };

int t4_refresh_attributes(int descriptor) {
    uint64_t unused[STATX_BYTES / 8];
    return syscall(CALL_STATX, descriptor, "", EMPTY_PATH | FORCE_SYNC, BASIC_STATS, unused) ? errno : 0;
}

int t4_rename_to_free_name(const char *source, const char *target) {
    return syscall(CALL_RENAMEAT2, WORKING_FOLDER, source, WORKING_FOLDER, target, NO_REPLACE) ? errno : 0;
}

uint32_t t4_file_system_type(const char *path) {
    struct statfs file_system;
    return statfs(path, &file_system) ? 0 : (uint32_t)file_system.f_type;
}
