/* Preloaded into gcc's own programs. Where a file has a copy at SHADOWS<its path>.shadow, they read the copy. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

int open(const char *path, int flags, ...) {
  char shadow[sizeof SHADOWS + PATH_MAX + sizeof ".shadow"] = SHADOWS;
  int error = errno, file = -1;
  va_list rest;
  va_start(rest, flags);
  int mode = va_arg(rest, int);
  va_end(rest);
  if ((flags & O_ACCMODE) == O_RDONLY && !(flags & O_DIRECTORY) && realpath(path, shadow + strlen(SHADOWS))) {
    strcat(shadow, ".shadow");
    file = openat(AT_FDCWD, shadow, flags | O_LARGEFILE);
  }
  errno = error;
  return file >= 0 ? file : openat(AT_FDCWD, path, flags | O_LARGEFILE, mode);
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));
