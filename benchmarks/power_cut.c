/* Preloaded into a launcher. Each sync of its database leaves a copy: all that a power cut is sure to keep. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_mutex_t copying = PTHREAD_MUTEX_INITIALIZER;

static void keep_copy(int file) {
    char link[32], path[PATH_MAX] = {0}, draft[PATH_MAX + 16], copy[PATH_MAX + 16];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) < 0) return;
    const char *name = strrchr(path, '/');
    if (!name || (strcmp(name, "/state.db") && strcmp(name, "/state.db-wal"))) return;
    snprintf(draft, sizeof draft, "%s.draft", path);
    snprintf(copy, sizeof copy, "%s.synced", path);

    pthread_mutex_lock(&copying);
    int out = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    off_t offset = 0;
    ssize_t copied;
    /* From the same descriptor, since closing another would drop SQLite's locks. */
    while ((copied = sendfile(out, file, &offset, 1 << 30)) > 0) {}
    if (copied < 0 || close(out) || rename(draft, copy)) abort();
    pthread_mutex_unlock(&copying);
}

int fsync(int file) {
    keep_copy(file);
    return syscall(SYS_fsync, file);
}

int fdatasync(int file) {
    keep_copy(file);
    return syscall(SYS_fdatasync, file);
}
