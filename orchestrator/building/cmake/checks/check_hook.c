/* Preloaded into CMake. Where a program starts for a feature check or to identify a compiler, it asks buildparity,
   which either has the answer or wants the check traced. Without a reply, the program runs as usual.

   A trace has a record for each path that the check uses: a letter, the absolute path, and a NUL.
     r  opened for reading     s  looked at and found     l  listed      -  not found
     w  opened for writing     x  asked to run            p  running     !  failed for another reason */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <linux/fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#if !defined(__GLIBC__) || !defined(__LP64__) || !(defined(__x86_64__) || defined(__aarch64__))
#error "needs glibc on x86-64 or AArch64"
#endif

/* Not from their headers, which declare the functions that are replaced here. */
long syscall(long number, ...);
int fork(void), dup2(int, int), waitpid(int, int *, int), kill(int, int), snprintf(char *, size_t, const char *, ...);
int setenv(const char *, const char *, int), unsetenv(const char *);
char *getenv(const char *);
void _exit(int);

enum { LONGEST = 4096 };
typedef const char *Path;
static char trace[LONGEST];

static long open_file(Path path, int flags) { return syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC, 0600); }

static void record(char kind, int at, Path path) {
  char entry[2 * LONGEST + 2] = {kind}, link[32];
  long length = 1;
  int saved = errno;
  if (!trace[0] || !path || !path[0]) return;
  if (path[0] != '/' && (kind != 'x' || strchr(path, '/'))) { /* A bare name of a program is looked for on PATH. */
    snprintf(link, sizeof link, at == AT_FDCWD ? "/proc/self/cwd" : "/proc/self/fd/%d", at);
    long read = syscall(SYS_readlinkat, AT_FDCWD, link, entry + 1, LONGEST - 1);
    if (read < 0) entry[0] = '!';
    else length += read;
    entry[length++] = '/';
  }
  size_t rest = strnlen(path, LONGEST);
  memcpy(entry + length, path, rest);
  long log = open_file(trace, O_WRONLY | O_APPEND);
  /* A trace with a hole in it must not count. */
  if (syscall(SYS_write, log, entry, length + rest + 1) != length + rest + 1) syscall(SYS_unlinkat, AT_FDCWD, trace, 0);
  syscall(SYS_close, log);
  errno = saved;
}

static void used(char kind, int found, int at, Path path) {
  if (!found && errno == EINVAL) kind = 's'; /* readlink, on what is no link */
  else if (!found) kind = errno == ENOENT || errno == ENOTDIR || errno == EACCES ? '-' : '!';
  record(kind, at, path);
}

#define HERE AT_FDCWD
#define NEXT(name) \
  static __typeof__(name) *next; \
  if (!next) next = (__typeof__(name) *)dlsym(RTLD_NEXT, #name)

#define OPEN(name, parameters, arguments, at) \
  int name parameters { \
    NEXT(name); \
    va_list rest; \
    va_start(rest, flags); \
    unsigned mode = va_arg(rest, unsigned); \
    va_end(rest); \
    int fd = next arguments; \
    used(flags & (O_ACCMODE | O_CREAT | O_TRUNC) ? 'w' : flags & O_DIRECTORY ? 'l' : 'r', fd >= 0, at, path); \
    return fd; \
  }
#define OPENS(suffix, prefix) \
  OPEN(prefix##open##suffix, (Path path, int flags, ...), (path, flags, mode), HERE) \
  OPEN(prefix##openat##suffix, (int at, Path path, int flags, ...), (at, path, flags, mode), at)
OPENS(, ) OPENS(64, ) OPENS(_2, __) OPENS(64_2, __)

#define USE(type, name, parameters, arguments, kind, found, at) \
  type name parameters { \
    NEXT(name); \
    type result = next arguments; \
    used(kind, found, at, path); \
    return result; \
  }
#define LOOK(name, parameters, arguments, at) USE(int, name, parameters, arguments, 's', result == 0, at)
#define FOPEN(name) \
  USE(void *, name, (Path path, Path how), (path, how), how[0] != 'r' || strchr(how, '+') ? 'w' : 'r', !!result, HERE)
FOPEN(fopen) FOPEN(fopen64)
USE(void *, opendir, (Path path), (path), 'l', !!result, HERE)
USE(long, readlink, (Path path, char *to, size_t size), (path, to, size), 's', result >= 0, HERE)
LOOK(access, (Path path, int how), (path, how), HERE)
LOOK(faccessat, (int at, Path path, int how, int flags), (at, path, how, flags), at)
LOOK(statx, (int at, Path path, int flags, unsigned mask, void *to), (at, path, flags, mask, to), at)

/* glibc has had two sets of names for these, and dlsym finds only one. On these machines, all are one system call. */
static int look(int at, Path path, void *to, int flags) {
  int result = syscall(SYS_newfstatat, at, path, to, flags);
  used('s', result == 0, at, path);
  return result;
}
#define STATS(suffix) \
  int stat##suffix(Path path, void *to) { return look(HERE, path, to, 0); } \
  int lstat##suffix(Path path, void *to) { return look(HERE, path, to, AT_SYMLINK_NOFOLLOW); } \
  int fstatat##suffix(int at, Path path, void *to, int flags) { return look(at, path, to, flags); } \
  int __xstat##suffix(int v, Path path, void *to) { return look(HERE, path, to, 0); } \
  int __lxstat##suffix(int v, Path path, void *to) { return look(HERE, path, to, AT_SYMLINK_NOFOLLOW); } \
  int __fxstatat##suffix(int v, int at, Path path, void *to, int flags) { return look(at, path, to, flags); }
STATS() STATS(64)

typedef char *const *Words;

/* CMake has ninja tidy its logs twice in the new folder of each check, where there are none yet. */
static int tidies_no_log(Words argv) {
  char log[LONGEST];
  for (int word = 0; word < 5; ++word)
    if (!argv[word]) return 0;
  if (strcmp(argv[1], "-C") || !strstr(argv[2], "/CMakeFiles/CMakeScratch/") || strcmp(argv[3], "-t")) return 0;
  if (strcmp(argv[4], "recompact") && strcmp(argv[4], "restat")) return 0;
  snprintf(log, LONGEST, "%s/.ninja_log", argv[2]);
  return syscall(SYS_faccessat, AT_FDCWD, log, 0) && errno == ENOENT;
}

int execvp(Path path, Words argv) {
  NEXT(execvp);
  if (!trace[0] && tidies_no_log(argv)) _exit(0);
  record('x', HERE, path);
  return next(path, argv);
}

#define START(name, parameters, arguments) \
  int name parameters { \
    NEXT(name); \
    record('x', HERE, path); \
    return next arguments; \
  }
START(execv, (Path path, Words argv), (path, argv))
START(execve, (Path path, Words argv, Words env), (path, argv, env))
START(posix_spawn, (int *pid, Path path, void *a, void *b, Words argv, Words env), (pid, path, a, b, argv, env))
START(posix_spawnp, (int *pid, Path path, void *a, void *b, Words argv, Words env), (pid, path, a, b, argv, env))

static int record_library(struct dl_phdr_info *library, size_t size, void *unused) {
  if (strchr(library->dlpi_name, '/')) record('s', HERE, library->dlpi_name);
  return 0;
}

static void start_tracing(Path folder) {
  char program[LONGEST] = "";
  snprintf(trace, LONGEST, "%s/trace", folder);
  syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", program, LONGEST - 1);
  record('p', HERE, program);
  dl_iterate_phdr(record_library, 0);
}

static int is_check(int argc, char **argv) {
  char folder[LONGEST] = "";
  if (argc > 1 && !strncmp(argv[argc - 1], "cmTC_", 5)) return 1;
  syscall(SYS_getcwd, folder, LONGEST - 1);
  return strstr(folder, "/CMakeFiles/") && !strncmp(strrchr(folder, '/'), "/CompilerId", 11);
}

/* Prints what the check printed, and ends as it did. */
static void finish(long output, int status) {
  char text[LONGEST];
  for (long length; (length = syscall(SYS_read, output, text, LONGEST)) > 0;) syscall(SYS_write, 1, text, length);
  if (status & 0x7f) kill(syscall(SYS_getpid), status & 0x7f);
  _exit(status & 0x7f ? 128 : status >> 8);
}

/* The reply is `t` (trace it) or the exit code as a digit, and then a folder for the files `trace` and `output`. */
static void ask(int server) {
  char reply[LONGEST] = "", path[LONGEST + 16], *folder = reply + 1;
  int status = 0;
  if (recv(server, reply, LONGEST - 1, 0) <= 0) return;
  snprintf(path, sizeof path, "%s/output", folder);
  long output = open_file(path, O_RDWR);
  if (output < 0) return;
  if (reply[0] != 't') finish(output, (reply[0] - '0') << 8);
  int child = fork();
  if (child < 0) return;
  if (child == 0) {
    dup2(output, 1), dup2(output, 2);
    setenv("BUILDPARITY_CHECK_TRACE", folder, 1);
    start_tracing(folder);
    return;
  }
  while (waitpid(child, &status, 0) < 0)
    if (errno != EINTR) _exit(128);
  send(server, &status, sizeof status, MSG_NOSIGNAL);
  recv(server, reply, 1, 0); /* CMake removes the check's files as soon as this ends. */
  syscall(SYS_lseek, output, 0, 0);
  finish(output, status);
}

__attribute__((constructor)) static void start(int argc, char **argv) {
  Path traced = getenv("BUILDPARITY_CHECK_TRACE"), name = getenv("BUILDPARITY_CHECK_SERVER");
  int saved = errno;
  if (traced) start_tracing(traced);
  else if (name && is_check(argc, argv)) {
    struct sockaddr_un address = {AF_UNIX};
    strncpy(address.sun_path + 1, name, sizeof address.sun_path - 2);
    socklen_t size = sizeof address.sun_family + 1 + strlen(address.sun_path + 1);
    unsetenv("BUILDPARITY_CHECK_SERVER"); /* What this program starts is part of the same check. */
    int server = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (!connect(server, (struct sockaddr *)&address, size)) ask(server);
    syscall(SYS_close, server);
  }
  errno = saved;
}
