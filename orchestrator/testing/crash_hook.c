/* Preloaded into a test that is run again. On a fatal signal it has gdb print the stack, then lets the signal act.
   This reaches the process that crashes behind any runner, shell script or interpreter.
   buildparity puts the definitions of GDB and FOLDER in front. */
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* A program's handler for SIGABRT, such as LLVM's, would replace this one, and abort() ends the process as soon as it
   returns. So it is only noted, and is installed once the stack is printed. */
static struct sigaction programs_abort_action;
static volatile sig_atomic_t holds_abort;

static int real_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  static int (*next)(int, const struct sigaction *, struct sigaction *);
  if (!next) next = dlsym(RTLD_NEXT, "sigaction");
  return next(number, action, old);
}

int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  if (number != SIGABRT || !holds_abort) return real_sigaction(number, action, old);
  struct sigaction previous = programs_abort_action;
  if (action) programs_abort_action = *action;
  if (old) *old = previous;
  return 0;
}

sighandler_t signal(int number, sighandler_t handler) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, old;
  return sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

static void on_fatal_signal(int number) {
  char pid[24], file[sizeof FOLDER + 32];
  snprintf(pid, sizeof pid, "%ld", (long)getpid());
  snprintf(file, sizeof file, "%s/%s.txt", FOLDER, pid);
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
  /* Not fork(), whose handlers wait for locks that the crashed thread may hold. */
  pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
  if (child == 0) {
    char *const argv[] = {GDB, "-batch", "-nx", "-iex", "set auto-load off", "-iex", "set width 0", "-p", pid,
                          "-ex", "set filename-display absolute", "-ex", "set print frame-arguments none",
                          "-ex", "thread apply all bt 200", 0};
    char *const env[] = {"LC_ALL=C.UTF-8", 0};
    int out = open(file, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (number == SIGABRT || number == SIGILL || number == SIGTRAP) (void)!write(out, "aborted\n", 8);
    dup2(out, 1);
    dup2(out, 2);
    execve(GDB, argv, env);
    _exit(127);
  }
  while (child > 0 && waitpid(child, 0, WNOHANG) == 0) usleep(10000);
  if (number == SIGABRT) {
    holds_abort = 0;
    real_sigaction(SIGABRT, &programs_abort_action, 0);
  }
  raise(number);
}

__attribute__((constructor)) static void install(void) {
  static char spare_stack[1 << 16];
  static const int numbers[] = {SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
  stack_t stack = {.ss_sp = spare_stack, .ss_size = sizeof spare_stack};
  struct sigaction action = {.sa_handler = on_fatal_signal, .sa_flags = SA_ONSTACK | SA_RESETHAND | SA_NODEFER};
  sigaltstack(&stack, 0);
  real_sigaction(SIGABRT, 0, &programs_abort_action);
  for (unsigned i = 0; i < sizeof numbers / sizeof *numbers; ++i) real_sigaction(numbers[i], &action, 0);
  holds_abort = 1;
}
