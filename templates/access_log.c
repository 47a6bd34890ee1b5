/* Preloaded into a configure or build. It appends a record to $BUILDPARITY_ACCESS_LOG for each file that is used:
   `r` (read), `w` (written, made or removed) or `c` (compiled), then the file's real path, then a NUL.
   It keeps to system calls and its own loops, as it also runs inside programs that have a sanitizer. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

/* Not from their headers, which rename the functions that are replaced here. */
long syscall(long number, ...);
int fileno(void *stream);

enum { LONGEST = 4096 };
static char log_file[LONGEST];
static char **compiler_arguments;

static void record(char kind, long fd) {
  char link[32] = "/proc/self/fd/", entry[LONGEST + 2];
  int end = 14, saved = errno;
  if (fd < 0 || !log_file[0]) return;
  for (long rest = fd; rest >= 10; rest /= 10) ++end;
  for (long rest = fd; end >= 14; rest /= 10) link[end--] = (char)('0' + rest % 10);
  long length = syscall(SYS_readlinkat, AT_FDCWD, link, entry + 1, LONGEST);
  long log = length > 0 ? syscall(SYS_openat, AT_FDCWD, log_file, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  if (log >= 0) {
    entry[0] = kind;
    entry[length + 1] = 0;
    syscall(SYS_write, log, entry, length + 2);
    syscall(SYS_close, log);
  }
  errno = saved;
}

/* CMake makes and removes dozens of files for each feature check, none of them among the sources. */
static int is_in_check(const char *path) {
  return path && strstr(path, "/CMakeFiles/CMakeScratch/") && !strstr(path, "/..");
}

static void record_path(char kind, int folder, const char *path, int flags) {
  int saved = errno;
  if (!log_file[0] || (path && !path[0]) || is_in_check(path)) return;
  long fd = syscall(SYS_openat, folder, path, O_PATH | O_CLOEXEC | flags);
  record(kind, fd);
  if (fd >= 0) syscall(SYS_close, fd);
  errno = saved;
}

static void opened(const char *path, long fd, int writes) {
  char kind = writes ? 'w' : 'r';
  if (writes && fd >= 0 && is_in_check(path)) return;
  for (char **word = compiler_arguments; !writes && fd >= 0 && word && *word; ++word)
    if (!strcmp(*word, path)) kind = 'c';
  record(kind, fd);
}

#define NEXT(name) \
  static __typeof__(name) *next; \
  if (!next) next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name)
#define WRITES(flags) ((flags) & (O_ACCMODE | O_CREAT | O_TRUNC))

#define OPEN(name, parameters, arguments) \
  int name parameters { \
    NEXT(name); \
    va_list rest; \
    va_start(rest, flags); \
    unsigned mode = va_arg(rest, unsigned); \
    va_end(rest); \
    int fd = next arguments; \
    if (!(flags & (O_DIRECTORY | O_PATH))) opened(path, fd, WRITES(flags)); \
    return fd; \
  }
OPEN(open, (const char *path, int flags, ...), (path, flags, mode))
OPEN(open64, (const char *path, int flags, ...), (path, flags, mode))
OPEN(__open_2, (const char *path, int flags, ...), (path, flags, mode))
OPEN(__open64_2, (const char *path, int flags, ...), (path, flags, mode))
OPEN(openat, (int at, const char *path, int flags, ...), (at, path, flags, mode))
OPEN(openat64, (int at, const char *path, int flags, ...), (at, path, flags, mode))
OPEN(__openat_2, (int at, const char *path, int flags, ...), (at, path, flags, mode))
OPEN(__openat64_2, (int at, const char *path, int flags, ...), (at, path, flags, mode))

#define FOPEN(name, parameters, arguments) \
  void *name parameters { \
    NEXT(name); \
    void *stream = next arguments; \
    if (stream && path) opened(path, fileno(stream), mode[0] != 'r' || strchr(mode, '+')); \
    return stream; \
  }
FOPEN(fopen, (const char *path, const char *mode), (path, mode))
FOPEN(fopen64, (const char *path, const char *mode), (path, mode))
FOPEN(freopen, (const char *path, const char *mode, void *old), (path, mode, old))
FOPEN(freopen64, (const char *path, const char *mode, void *old), (path, mode, old))

/* `gone` is the name that the call takes away, and `made` the one that it adds. */
#define CHANGE(name, parameters, arguments, gone_at, gone, made_at, made) \
  int name parameters { \
    NEXT(name); \
    record_path('w', gone_at, gone, O_NOFOLLOW); \
    int result = next arguments; \
    if (result >= 0) record_path('w', made_at, made, O_NOFOLLOW); \
    return result; \
  }
#define HERE AT_FDCWD
typedef const char *Path;
CHANGE(creat, (Path b, unsigned mode), (b, mode), HERE, "", HERE, b)
CHANGE(creat64, (Path b, unsigned mode), (b, mode), HERE, "", HERE, b)
CHANGE(rename, (Path a, Path b), (a, b), HERE, a, HERE, b)
CHANGE(renameat, (int x, Path a, int y, Path b), (x, a, y, b), x, a, y, b)
CHANGE(renameat2, (int x, Path a, int y, Path b, unsigned how), (x, a, y, b, how), x, a, y, b)
CHANGE(symlink, (Path a, Path b), (a, b), HERE, "", HERE, b)
CHANGE(symlinkat, (Path a, int y, Path b), (a, y, b), HERE, "", y, b)
CHANGE(link, (Path a, Path b), (a, b), HERE, "", HERE, b)
CHANGE(linkat, (int x, Path a, int y, Path b, int how), (x, a, y, b, how), HERE, "", y, b)
CHANGE(remove, (Path a), (a), HERE, a, HERE, "")
CHANGE(unlink, (Path a), (a), HERE, a, HERE, "")
CHANGE(unlinkat, (int x, Path a, int how), (x, a, how), x, a, HERE, "")

/* ninja leads its session, and has its own record of what its compilers and Qt's moc read. */
static int is_compile_step(int argc, char **argv) {
  if (argc != 3 || syscall(SYS_getppid) != syscall(SYS_getsid, 0)) return 0;
  return (strstr(argv[2], " -MD ") && strstr(argv[2], " -MF ")) || strstr(argv[2], " -E cmake_autogen ");
}

static int is_compiling(char **argv) {
  static char program[LONGEST], folder[LONGEST];
  syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", program, LONGEST - 1);
  syscall(SYS_getcwd, folder, LONGEST - 1);
  const char *name = strrchr(program, '/');
  if (!name || strstr(folder, "/CMakeFiles/CMake")) return 0; /* a feature check */
  for (char **word = argv; *word; ++word)
    if (!strcmp(*word, "-E") || !strcmp(*word, "-M") || !strcmp(*word, "-fsyntax-only")) return 0;
  int clang = !strncmp(name, "/clang", 6) && (!name[6] || (name[6] == '-' && name[7] <= '9'));
  return clang || !strncmp(name, "/cc1", 4) || !strcmp(name, "/ccache");
}

__attribute__((constructor)) static void start(int argc, char **argv) {
  const char *log = getenv("BUILDPARITY_ACCESS_LOG"), *own_preload = getenv("BUILDPARITY_OWN_PRELOAD");
  if (!log || !own_preload) return;
  int saved = errno;
#ifdef __GLIBC__ /* Other C libraries give a constructor no arguments. */
  if (is_compile_step(argc, argv)) {
    setenv("LD_PRELOAD", own_preload, 1);
    return;
  }
  if (is_compiling(argv)) compiler_arguments = argv;
#endif
  strncpy(log_file, log, LONGEST - 1);
  record_path('r', AT_FDCWD, "/proc/self/exe", 0);
  errno = saved;
}
