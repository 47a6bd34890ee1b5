/* Preloaded into a command such as `make check`. Each program of the build tree that it starts leaves a record: where
   its output goes, its folder, its arguments and its environment, and later its failed assertions and exit status.
   The fields end in a zero byte, and are read by orchestrator/testing/launch_log.py. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static char record[PATH_MAX];
static pid_t recorded;

/* AddressSanitizer refuses to run after any preloaded library, unless it is told not to mind. */
const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }

static void put(int out, const char *text) { (void)!write(out, text, strlen(text) + 1); }

static void put_number(int out, long long number) {
  char text[24];
  snprintf(text, sizeof text, "%lld", number);
  put(out, text);
}

static void put_link(int out, const char *link) {
  char target[PATH_MAX] = "";
  (void)!readlink(link, target, sizeof target - 1);
  put(out, target);
}

/* Negative in a fork, such as that of a death test, and in a program that has no record. */
static int reopen(void) { return getpid() == recorded ? open(record, O_WRONLY | O_APPEND | O_CLOEXEC) : -1; }

static void put_status(int status, void *unused) {
  int out = reopen();
  if (out < 0) return;
  put_number(out, status & 0xff);
  close(out);
}

/* What `assert` calls. Its message may go anywhere, so the condition is noted before the call is passed on. */
void __assert_fail(const char *condition, const char *file, unsigned line, const char *function) {
  void (*next)(const char *, const char *, unsigned, const char *) = dlsym(RTLD_NEXT, "__assert_fail");
  int out = reopen();
  if (out >= 0) {
    (void)!write(out, "!", 1);
    put(out, condition ? condition : "");
    close(out);
  }
  if (next) next(condition, file, line, function);
  abort();
}

static void put_launch(int argc, char **argv, char **env) {
  const char *folder = getenv("BUILDPARITY_LAUNCHES"), *tree = getenv("BUILDPARITY_TREE");
  char program[PATH_MAX] = "";
  if (!folder || !tree || readlink("/proc/self/exe", program, sizeof program - 1) < 0) return;
  if (strncmp(program, tree, strlen(tree)) != 0) return;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  recorded = getpid();
  snprintf(record, sizeof record, "%s/%012lld.%09ld.%d", folder, (long long)now.tv_sec, now.tv_nsec, (int)recorded);
  long long offset = lseek(1, 0, SEEK_CUR);
  int out = open(record, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), variables = 0;
  if (out < 0) return;
  put(out, program);
  put_link(out, "/proc/self/fd/1");
  put_number(out, offset);
  put_link(out, "/proc/self/cwd");
  while (env[variables]) ++variables;
  put_number(out, argc);
  put_number(out, variables);
  for (int i = 0; i < argc; ++i) put(out, argv[i]);
  for (int i = 0; i < variables; ++i) put(out, env[i]);
  close(out);
  /* What this program starts is a part of it. */
  unsetenv("BUILDPARITY_LAUNCHES");
  on_exit(put_status, 0);
}

__attribute__((constructor)) static void start(int argc, char **argv, char **env) {
  int before = errno; /* a program may rely on it being 0 */
  put_launch(argc, argv, env);
  errno = before;
}
