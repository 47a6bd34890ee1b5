#include <assert.h>
#include <fcntl.h>
#include <locale.h>
#include <math.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

static int control(int file, int command, int value) { return fcntl(file, command, value); }
static int has_flag(int file, int flag) { return control(file, F_GETFL, 0) & flag; }
static int notify(pid_t process, int number) { return kill(process, number) == 0; }
static int is_ready(int file, int wait) { struct pollfd one = {file, POLLIN, 0}; return poll(&one, 1, wait) == 1; }
static int is_regular(int file) { struct stat status; return fstat(file, &status) == 0 && S_ISREG(status.st_mode); }
static int waiting(int file) { int count = 0; ioctl(file, FIONREAD, &count); return count; }
static int has_data(int file, int flags) { char byte; return recv(file, &byte, 1, flags) == 1; }
static int is_raw(int file) { struct termios mode; return tcgetattr(file, &mode) == 0 && !(mode.c_lflag & ICANON); }
static int is_handled(int number) { struct sigaction old; return !sigaction(number, NULL, &old) && old.sa_handler; }
static int is_masked(int number) { sigset_t old; return !pthread_sigmask(0, NULL, &old) && sigismember(&old, number); }
static int has_stack(void) { stack_t old; return !sigaltstack(NULL, &old) && old.ss_size; }
static int may_dump(void) { struct rlimit old; return !prlimit(0, RLIMIT_CORE, NULL, &old) && old.rlim_cur; }
static int is_timed(void) { struct itimerval old; return !setitimer(ITIMER_REAL, NULL, &old) && old.it_value.tv_sec; }
static int count_of(sem_t *semaphore) { int count; sem_getvalue(semaphore, &count); return count; }
static int order(const void *left, const void *right) { return *(const int *)left - *(const int *)right; }
static int sort(int *numbers) { qsort(numbers, 4, sizeof *numbers, order); return 1; }
static int can_open(const char *path, int flags) { int file = open(path, flags, 0600); return !close(file); }
static int can_fopen(const char *path, const char *mode) { FILE *file = fopen(path, mode); return !fclose(file); }

static int overwrite(const char *path) {
  int file = open(path, O_WRONLY);
  return write(file, "x", 1) == 1 && !close(file);
}

static int resolves(const char *name) {
  struct addrinfo *found;
  if (getaddrinfo(name, NULL, NULL, &found)) return 0;
  freeaddrinfo(found);
  return 1;
}

void files(int file, FILE *stream, const char *path, int command, int *count, struct termios *mode) {
  assert(fcntl(file, F_GETFL) != -1);  // none
  assert(has_flag(file, O_NONBLOCK));  // none
  assert(control(file, F_SETFL, O_NONBLOCK) == 0);  // changes-state
  assert(fcntl(file, F_ADD_SEALS, F_SEAL_GROW) == 0);  // changes-state
  assert(fcntl(file, command) == 0);  // unknown
  assert(lseek(file, 0, SEEK_CUR) == 4);  // none
  assert(lseek(file, 0, SEEK_END) == 4);  // changes-state
  assert(lockf(file, F_TEST, 0) == 0);  // none
  assert(lockf(file, F_LOCK, 0) == 0);  // changes-state
  assert(is_regular(file) && access(path, R_OK) == 0 && ftello(stream) > 0);  // none
  assert(is_ready(file, 0));  // none
  assert(is_ready(file, -1));  // changes-state
  assert(waiting(file) > 0);  // none
  assert(ioctl(file, FIONREAD, count) == 0);  // changes-state
  assert(ioctl(file, TIOCGPTN, count) == 0);  // changes-state
  assert(ioctl(file, _IOR('x', 1, int), count) == 0);  // changes-state
  assert(ioctl(file, _IOW('x', 2, int), count) == 0);  // changes-state
  assert(ioctl(file, _IO('x', 3)) == 0);  // unknown
  assert(ioctl(file, FIOCLEX) == 0);  // changes-state
  assert(has_data(file, MSG_PEEK | MSG_DONTWAIT));  // none
  assert(has_data(file, MSG_DONTWAIT));  // changes-state
  assert(is_raw(file));  // none
  assert(tcsetattr(file, TCSANOW, mode) == 0);  // changes-state
  assert(can_open(path, O_RDONLY | O_CLOEXEC));  // none
  assert(can_open(path, O_WRONLY | O_CREAT));  // changes-state
  assert(overwrite(path));  // unknown
  assert(can_fopen(path, "rb"));  // none
  assert(can_fopen(path, "w"));  // changes-state
  assert(can_fopen(path, path));  // unknown
  assert(getc_unlocked(stream) == 'x');  // changes-state
  assert(write(STDERR_FILENO, "!", 1) == 1);  // none
  assert(resolves(path));  // none
}

void processes(pid_t child, pthread_t thread, struct sigaction *action, struct rlimit *limit, sem_t *semaphore) {
  const struct timespec moment = {0, 1};
  assert(kill(child, 0) == 0 && pthread_kill(thread, 0) == 0 && killpg(child, 0) == 0);  // none
  assert(notify(child, 0));  // none
  assert(notify(child, SIGTERM));  // changes-state
  assert(is_handled(SIGINT) && is_masked(SIGINT) && has_stack());  // none
  assert(sigaction(SIGINT, action, NULL) == 0);  // changes-state
  assert(sigaction(SIGINT, NULL, action) == 0);  // changes-state
  assert(may_dump());  // none
  assert(prlimit(0, RLIMIT_CORE, limit, NULL) == 0);  // changes-state
  assert(is_timed());  // unknown
  assert(prctl(PR_GET_DUMPABLE) == 1);  // none
  assert(prctl(PR_SET_DUMPABLE, 0) == 0);  // changes-state
  assert(strcmp(setlocale(LC_ALL, NULL), "C") == 0);  // none
  assert(setlocale(LC_ALL, "C"));  // changes-state
  assert(nanosleep(&moment, NULL) == 0);  // changes-state
  assert(time(NULL) > 0 && sbrk(0));  // none
  assert(count_of(semaphore) == 0);  // none
  assert(sem_post(semaphore) == 0);  // changes-state
}

void numbers(int *number, const char *text, double ratio, int *exponent) {
  assert(sscanf(text, "%d", number) == 1);  // changes-state
  assert(sort(number));  // changes-state
  assert(frexpf(ratio, exponent) > 0);  // changes-state
  assert(isfinite(ratio) && fabsl(ratio) < log1pf(ratio) && !signbit(ratio) && fpclassify(ratio) == FP_NORMAL);  // none
  assert(__builtin_popcount(*number) + __builtin_clzl(*number) + __builtin_bswap32(*number));  // none
  assert(!__builtin_add_overflow(*exponent, 1, number));  // changes-state
  assert(__builtin___memcpy_chk(number, text, 4, *exponent));  // changes-state
  assert(__atomic_load_n(number, __ATOMIC_ACQUIRE));  // none
  assert(__sync_fetch_and_or(number, 1));  // changes-state
}

static int peek(FILE *file) { int next = getc(file); ungetc(next, file); return next; }
static long size_of(FILE *file) {
  long at = ftell(file), size;
  fseek(file, 0, SEEK_END);
  size = ftell(file);
  fseek(file, at, SEEK_SET);
  return size;
}

void going_back(FILE *file) {
  assert(peek(file) != EOF);  // unknown
  assert(size_of(file) > 0);  // unknown
  assert(ungetc('a', file) == 'a');  // changes-state
}
