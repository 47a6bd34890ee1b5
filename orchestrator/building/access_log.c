/* Preloaded into a configure or build. It appends a record to $BUILDPARITY_ACCESS_LOG for each path that is used:
   a letter, a tag, the absolute path, and a NUL. building/access_log.py reads them.

     r  opened for reading     c  compiled     w  written, made or removed     b  a step of ninja's begins
     s  looked at or for       l  listed       e  is the running program       k  as s, by CMake itself
     x  this process runs another program      X  a new process was started    p  this process has the library

   The tag of r, e, w and b names ninja's step, and that of x, X and p is the process id.
   It keeps to system calls and its own loops, as it also runs inside programs that have a sanitizer. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <linux/fcntl.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>

#ifndef __GLIBC__
#error "other C libraries give a constructor no arguments"
#endif

/* Not from their headers, which rename the functions that are replaced here. */
long syscall(long number, ...);
int fileno(void *stream), setenv(const char *, const char *, int);
char *getenv(const char *);

enum { LONGEST = 4096, TAG = 24, REMEMBERED = 1 << 12, HERE = AT_FDCWD };
typedef const char *Path;
typedef char *const *Words;
static char log_file[LONGEST], step[TAG];
static char **compiler_arguments;
static int is_cmake, is_linker;

static char *put(char *end, const char *text, long limit) {
  while (limit-- && *text) *end++ = *text++;
  *end = 0;
  return end;
}

static char *put_number(char *end, uint64_t number) {
  if (number > 9) end = put_number(end, number / 10);
  *end++ = (char)('0' + number % 10);
  *end = 0;
  return end;
}

static uint64_t hash(const char *text) {
  uint64_t value = 0xcbf29ce484222325u;
  while (*text) value = (value ^ (unsigned char)*text++) * 0x100000001b3u;
  return value;
}

static void append(const char *entry, const char *end) {
  long log = syscall(SYS_openat, HERE, log_file, O_WRONLY | O_APPEND | O_CLOEXEC), size = end + 1 - entry;
  if (log < 0) return;
  /* A log with a hole in it must not count. */
  if (syscall(SYS_write, log, entry, size) != size) syscall(SYS_unlinkat, HERE, log_file, 0);
  syscall(SYS_close, log);
}

/* Tools look at the same paths again and again. */
static void append_once(const char *entry, const char *end) {
  static uint64_t seen[REMEMBERED];
  uint64_t value = hash(entry);
  if (seen[value % REMEMBERED] != value) append(entry, end);
  seen[value % REMEMBERED] = value;
}

/* Puts the real path of an open file, or of the current folder. NULL if it has none. */
static char *put_path_of(char *end, long fd) {
  char link[48];
  if (fd == HERE) put(link, "/proc/self/cwd", -1);
  else put_number(put(link, "/proc/self/fd/", -1), fd);
  long length = syscall(SYS_readlinkat, HERE, link, end, LONGEST);
  if (length <= 0 || *end != '/') return 0;
  end[length] = 0;
  return end + length;
}

/* CMake makes and removes dozens of files for each feature check, none of them among the sources. */
static int is_in_check(Path path) { return strstr(path, "/CMakeFiles/CMakeScratch/") && !strstr(path, "/.."); }

static void record(char kind, int at, Path path) {
  int saved = errno;
  if (!log_file[0] || !path || !path[0]) return;
  /* A linker copies nothing from a shared library, so its step need not run again when that changes. */
  int is_tagged = strchr("reb", kind) && !(is_linker && strstr(path, ".so"));
  char entry[2 * LONGEST + TAG], *end = put(entry + 1, is_tagged ? step : "", TAG);
  if (kind == 'l' && is_cmake && strstr(path, "/.git/")) return; /* a recursive glob, which wants nothing there */
  entry[0] = kind == 's' && is_cmake ? 'k' : kind;
  if (path[0] != '/' && (end = put_path_of(end, at))) *end++ = '/';
  if (end && (end = put(end, path, LONGEST - 2), !is_in_check(entry))) append_once(entry, end);
  errno = saved;
}

static void record_write(long fd) {
  char entry[LONGEST + TAG + 2];
  int saved = errno;
  entry[0] = 'w';
  char *end = log_file[0] && fd >= 0 ? put_path_of(put(entry + 1, step, TAG), fd) : 0;
  if (end && !is_in_check(entry)) append_once(entry, end);
  errno = saved;
}

static void record_process(char kind, long pid, Path name) {
  char entry[LONGEST + TAG + 2];
  int saved = errno;
  entry[0] = kind;
  if (log_file[0]) append(entry, put(put(put_number(entry + 1, pid), "/", 1), name, LONGEST));
  errno = saved;
}

static void opened(int at, Path path, long fd, int writes) {
  char kind = fd < 0 ? 's' : 'r';
  if (writes && fd >= 0) return record_write(fd);
  for (char **word = compiler_arguments; fd >= 0 && word && *word; ++word)
    if (!strcmp(*word, path)) kind = 'c';
  record(kind, at, path);
}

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
    if (flags & (O_DIRECTORY | O_PATH)) record('s', at, path); \
    else opened(at, path, fd, flags & (O_ACCMODE | O_CREAT | O_TRUNC)); \
    return fd; \
  }
#define OPENS(suffix, prefix) \
  OPEN(prefix##open##suffix, (Path path, int flags, ...), (path, flags, mode), HERE) \
  OPEN(prefix##openat##suffix, (int at, Path path, int flags, ...), (at, path, flags, mode), at)
OPENS(, ) OPENS(64, ) OPENS(_2, __) OPENS(64_2, __)

#define FOPEN(name, parameters, arguments) \
  void *name parameters { \
    NEXT(name); \
    void *stream = next arguments; \
    if (path) opened(HERE, path, stream ? fileno(stream) : -1, mode[0] != 'r' || strchr(mode, '+')); \
    return stream; \
  }
FOPEN(fopen, (Path path, Path mode), (path, mode))
FOPEN(fopen64, (Path path, Path mode), (path, mode))
FOPEN(freopen, (Path path, Path mode, void *old), (path, mode, old))
FOPEN(freopen64, (Path path, Path mode, void *old), (path, mode, old))

#define USE(type, name, parameters, arguments, kind, at, path) \
  type name parameters { \
    NEXT(name); \
    record(kind, at, path); \
    return next arguments; \
  }
USE(void *, opendir, (Path path), (path), 'l', HERE, path)
USE(void *, fdopendir, (int fd), (fd), 'l', fd, ".")
USE(long, readlink, (Path path, char *to, size_t size), (path, to, size), 's', HERE, path)
USE(int, access, (Path path, int how), (path, how), 's', HERE, path)
USE(int, eaccess, (Path path, int how), (path, how), 's', HERE, path)
USE(int, euidaccess, (Path path, int how), (path, how), 's', HERE, path)
USE(int, faccessat, (int at, Path path, int how, int flags), (at, path, how, flags), 's', at, path)
USE(int, statx, (int at, Path path, int how, unsigned mask, void *to), (at, path, how, mask, to), 's', at, path)

/* glibc has had two sets of names for these, and dlsym finds only one. On 64-bit machines, all are one system call. */
#define STAT(name, parameters, arguments, at, flags) \
  int name parameters { \
    NEXT(name); \
    record('s', at, path); \
    return next ? next arguments : syscall(SYS_newfstatat, at, path, to, flags); \
  }
#define STATS(suffix) \
  STAT(stat##suffix, (Path path, void *to), (path, to), HERE, 0) \
  STAT(lstat##suffix, (Path path, void *to), (path, to), HERE, AT_SYMLINK_NOFOLLOW) \
  STAT(fstatat##suffix, (int at, Path path, void *to, int how), (at, path, to, how), at, how) \
  STAT(__xstat##suffix, (int v, Path path, void *to), (v, path, to), HERE, 0) \
  STAT(__lxstat##suffix, (int v, Path path, void *to), (v, path, to), HERE, AT_SYMLINK_NOFOLLOW) \
  STAT(__fxstatat##suffix, (int v, int at, Path path, void *to, int how), (v, at, path, to, how), at, how)
STATS() STATS(64)

static void record_name(int at, Path path) {
  char parent[LONGEST + 1], entry[2 * LONGEST + TAG], *name;
  if (!log_file[0] || !path || !path[0]) return;
  for (char *last = put(parent, path, LONGEST) - 1; last > parent && *last == '/';) *last-- = 0;
  if ((name = strrchr(parent, '/'))) name[1] = 0;
  entry[0] = 'w';
  long folder = syscall(SYS_openat, at, name ? parent : ".", O_PATH | O_CLOEXEC);
  char *end = folder < 0 ? 0 : put_path_of(put(entry + 1, step, TAG), folder);
  if (folder >= 0) syscall(SYS_close, folder);
  if (end) end = put(put(end, "/", end[-1] != '/'), name ? path + (name + 1 - parent) : path, LONGEST - 2);
  if (end && !is_in_check(entry)) append_once(entry, end);
}

/* These change the names `a` and `b`, if they succeed. */
#define CHANGE(name, parameters, arguments, a_at, a, b_at, b) \
  int name parameters { \
    NEXT(name); \
    int result = next arguments, saved = errno; \
    if (result >= 0) record_name(a_at, a), record_name(b_at, b); \
    errno = saved; \
    return result; \
  }
CHANGE(creat, (Path b, unsigned mode), (b, mode), HERE, "", HERE, b)
CHANGE(creat64, (Path b, unsigned mode), (b, mode), HERE, "", HERE, b)
CHANGE(rename, (Path a, Path b), (a, b), HERE, a, HERE, b)
CHANGE(renameat, (int x, Path a, int y, Path b), (x, a, y, b), x, a, y, b)
CHANGE(renameat2, (int x, Path a, int y, Path b, unsigned how), (x, a, y, b, how), x, a, y, b)
CHANGE(symlink, (Path a, Path b), (a, b), HERE, "", HERE, b)
CHANGE(symlinkat, (Path a, int y, Path b), (a, y, b), HERE, "", y, b)
CHANGE(link, (Path a, Path b), (a, b), HERE, "", HERE, b)
CHANGE(linkat, (int x, Path a, int y, Path b, int how), (x, a, y, b, how), HERE, "", y, b)
CHANGE(mkdir, (Path b, unsigned mode), (b, mode), HERE, "", HERE, b)
CHANGE(remove, (Path a), (a), HERE, a, HERE, "")
CHANGE(unlink, (Path a), (a), HERE, a, HERE, "")
CHANGE(unlinkat, (int x, Path a, int how), (x, a, how), x, a, HERE, "")
CHANGE(utime, (Path a, void *times), (a, times), HERE, a, HERE, "")
CHANGE(utimes, (Path a, void *times), (a, times), HERE, a, HERE, "")
CHANGE(utimensat, (int x, Path a, void *times, int how), (x, a, times, how), x, a, HERE, "")

/* A static program, or one that gets a cleared environment, leaves an `x` or `X` that no `p` answers.
   The compiler wrapper turns the log off for a compilation of which it has a record of its own. */
static int is_followed(void) {
  Path log = getenv("BUILDPARITY_ACCESS_LOG");
  return !log || strcmp(log, "off");
}

#define EXEC(name, parameters, arguments) \
  int name parameters { \
    NEXT(name); \
    if (is_followed()) record_process('x', syscall(SYS_getpid), path); \
    int result = next arguments; \
    record_process('p', syscall(SYS_getpid), ""); \
    if (strchr(path, '/')) record('s', HERE, path); \
    return result; \
  }
EXEC(execv, (Path path, Words argv), (path, argv))
EXEC(execvp, (Path path, Words argv), (path, argv))
EXEC(execve, (Path path, Words argv, Words env), (path, argv, env))
EXEC(execvpe, (Path path, Words argv, Words env), (path, argv, env))

#define SPAWN(name) \
  int name(int *pid, Path path, void *actions, void *attributes, Words argv, Words env) { \
    NEXT(name); \
    int child = 0, error = next(&child, path, actions, attributes, argv, env); \
    if (!error) record_process('X', child, path); \
    if (!error && pid) *pid = child; \
    return error; \
  }
SPAWN(posix_spawn) SPAWN(posix_spawnp)

/* ninja leads its session, and runs each step as `sh -c COMMAND`. */
static int is_step(int argc) { return argc == 3 && syscall(SYS_getppid) == syscall(SYS_getsid, 0); }

/* ninja has its own record of what its compilers and Qt's moc read. */
static int is_compile_command(const char *command) {
  return (strstr(command, " -MD ") && strstr(command, " -MF ")) || strstr(command, " -E cmake_autogen ");
}

static int makes_no_host_object(const char *word) {
  static const char *const marks[] = {"-emit-llvm", "-device-only", "-is-device", "nvptx", "amdgcn", "spir64", 0};
  for (const char *const *mark = marks; *mark; ++mark)
    if (!strchr(word, '/') && strstr(word, *mark)) return 1;
  return !strcmp(word, "-E") || !strcmp(word, "-M") || !strcmp(word, "-MM") || !strcmp(word, "-fsyntax-only") ||
         !strcmp(word, "bpf") || !strcmp(word, "--target=bpf");
}

static int is_compiling(Path program, char **argv) {
  static char folder[LONGEST];
  syscall(SYS_getcwd, folder, LONGEST - 1);
  Path name = strrchr(program, '/');
  if (!name || strstr(folder, "/CMakeFiles/CMake")) return 0; /* a feature check */
  for (char **word = argv; *word; ++word)
    if (makes_no_host_object(*word)) return 0;
  int clang = !strncmp(name, "/clang", 6) && (!name[6] || (name[6] == '-' && name[7] <= '9'));
  return clang || !strncmp(name, "/cc1", 4) || !strcmp(name, "/ccache");
}

static int record_library(struct dl_phdr_info *library, size_t size, void *unused) {
  if (strchr(library->dlpi_name, '/')) record('r', HERE, library->dlpi_name);
  return 0;
}

__attribute__((constructor)) static void start(int argc, char **argv) {
  static char program[LONGEST];
  Path log = getenv("BUILDPARITY_ACCESS_LOG"), own_preload = getenv("BUILDPARITY_OWN_PRELOAD");
  Path inherited = getenv("BUILDPARITY_STEP");
  if (!log || !own_preload || !inherited || !is_followed()) return;
  int saved = errno;
  put(log_file, log, LONGEST - 1);
  record_process('p', syscall(SYS_getpid), "");
  if (is_step(argc) && is_compile_command(argv[2])) {
    setenv("LD_PRELOAD", own_preload, 1);
    log_file[0] = 0;
  } else if (is_step(argc) && !inherited[0]) {
    put_number(step, hash(argv[2]));
    setenv("BUILDPARITY_STEP", step, 1);
    record('b', HERE, "/");
  } else {
    put(step, inherited, TAG - 2);
  }
  syscall(SYS_readlinkat, HERE, "/proc/self/exe", program, LONGEST - 1);
  Path name = strrchr(program, '/') ? strrchr(program, '/') : "";
  is_cmake = !strcmp(name, "/cmake");
  is_linker = strstr(name, "/ld") || strstr(name, "-ld") || strstr(name, "/lld") || strstr(name, "/mold");
  if (is_compiling(program, argv)) compiler_arguments = argv;
  record('e', HERE, program);
  dl_iterate_phdr(record_library, 0);
  errno = saved;
}

/* For the libraries that came through dlopen, such as a generator's plug-ins. */
__attribute__((destructor)) static void finish(void) {
  if (log_file[0]) dl_iterate_phdr(record_library, 0);
}
