/* Preloaded into the test runner of a cross build. Where it, a script or make starts a program for the target, the
   emulator is started in front of it. CMake does that only for a test that names its program as a target.
   BUILDPARITY_EMULATOR has the target's ELF machine as a number, and then the emulator's words, each on a line. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define VARIABLE "BUILDPARITY_EMULATOR"
enum { MOST_WORDS = 256 };
typedef char *const *Words;
static char *emulator[MOST_WORDS];
static int emulator_words, machine;

__attribute__((constructor)) static void start(void) {
  char *rest = getenv(VARIABLE);
  if (!rest || !(rest = strdup(rest))) return;
  machine = atoi(strsep(&rest, "\n"));
  while (rest && emulator_words < MOST_WORDS) emulator[emulator_words++] = strsep(&rest, "\n");
}

static int is_for_target(const char *path) {
  unsigned char header[20] = {0};
  int saved = errno, file = emulator_words && !access(path, X_OK) ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
  if (file >= 0) (void)!pread(file, header, sizeof header, 0), close(file);
  errno = saved;
  return !memcmp(header, "\177ELF", 4) && header[18] + 256 * header[19] == machine;
}

static int count(Words words) {
  int found = 0;
  while (words && words[found]) ++found;
  return found;
}

/* The emulator gets no VARIABLE, or one that only passes its program on would be started again and again. */
static void fill(char **words, char **variables, const char *path, Words argv, Words env) {
  for (int i = 0; i < emulator_words; ++i) *words++ = emulator[i];
  *words++ = (char *)path;
  for (int i = 1, end = count(argv); i < end; ++i) *words++ = argv[i];
  for (; env && *env; ++env)
    if (strncmp(*env, VARIABLE "=", sizeof VARIABLE)) *variables++ = *env;
  *words = *variables = 0;
}

/* The arrays are on the stack, as the caller may have used vfork. A name without a slash may mean a search of PATH. */
#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define HOOK(name, parameters, arguments, searches, env, emulated) \
  int name parameters { \
    if ((searches && !strchr(path, '/')) || !is_for_target(path)) return NEXT(name) arguments; \
    char *words[emulator_words + count(argv) + 2], *variables[count(env) + 1]; \
    fill(words, variables, path, argv, env); \
    return emulated; \
  }
#define EXEC NEXT(execve)(words[0], words, variables)
HOOK(execv, (const char *path, Words argv), (path, argv), 0, environ, EXEC)
HOOK(execvp, (const char *path, Words argv), (path, argv), 1, environ, EXEC)
HOOK(execve, (const char *path, Words argv, Words env), (path, argv, env), 0, env, EXEC)
HOOK(execvpe, (const char *path, Words argv, Words env), (path, argv, env), 1, env, EXEC)

#define SPAWN(name, searches) \
  HOOK(name, \
       (pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *how, \
        Words argv, Words env), \
       (pid, path, actions, how, argv, env), searches, env, NEXT(name)(pid, words[0], actions, how, words, variables))
SPAWN(posix_spawn, 0)
SPAWN(posix_spawnp, 1)
