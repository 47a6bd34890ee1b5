/* Preloaded into a test that is run again. On a fatal signal it has gdb print the stack, then lets the signal act.
   This reaches the process that crashes behind any runner, shell script or interpreter.
   buildparity puts the definitions of GDB and FOLDER in front. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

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
    dup2(out, 1);
    dup2(out, 2);
    execve(GDB, argv, env);
    _exit(127);
  }
  while (child > 0 && waitpid(child, 0, WNOHANG) == 0) usleep(10000);
  raise(number);
}

__attribute__((constructor)) static void install(void) {
  static char spare_stack[1 << 16];
  static const int numbers[] = {SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
  stack_t stack = {.ss_sp = spare_stack, .ss_size = sizeof spare_stack};
  struct sigaction action = {.sa_handler = on_fatal_signal, .sa_flags = SA_ONSTACK | SA_RESETHAND | SA_NODEFER};
  sigaltstack(&stack, 0);
  for (unsigned i = 0; i < sizeof numbers / sizeof *numbers; ++i) sigaction(numbers[i], &action, 0);
}
