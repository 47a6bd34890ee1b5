#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct queue { pthread_mutex_t lock; int length; };

static int length_under_lock(struct queue *queue) {
  pthread_mutex_lock(&queue->lock);
  int length = queue->length;
  pthread_mutex_unlock(&queue->lock);
  return length;
}

static int is_held(pthread_mutex_t *lock) {
  if (pthread_mutex_trylock(lock) != 0) return 1;
  pthread_mutex_unlock(lock);
  return 0;
}

static int exists(const char *path) { struct stat status; return stat(path, &status) == 0; }
static int is_number(const char *text) { char *end; strtol(text, &end, 10); return *end == 0; }
static int fits(int number) { char text[32]; return snprintf(text, sizeof text, "%d", number) < 8; }
static int save(FILE *file, int number) { return fwrite(&number, sizeof number, 1, file) == 1; }
static void *work(void *argument) { return argument; }

int files(FILE *file, int descriptor, const char *path) {
  char line[64] = "";
  int ends[2] = {0, 0};
  assert(fgets(line, sizeof line, file));  // changes
  assert(fseek(file, 0, SEEK_SET) == 0);  // changes
  assert(save(file, 4));  // changes
  assert(fprintf(file, "%d\n", descriptor) > 0);  // changes
  assert(write(descriptor, "x", 1) == 1);  // changes
  assert(pipe(ends) == 0);  // changes
  assert(unlink(path) == 0);  // changes
  assert(mkdir(path, 0700) == 0);  // changes
  assert(!ferror(file) && !feof(file));  // harmless
  assert(ftell(file) >= 0);  // harmless
  assert(access(path, R_OK) == 0);  // harmless
  assert(exists(path));  // harmless
  assert(fcntl(descriptor, F_GETFD) != -1);  // harmless
  assert(errno == 0 || fprintf(stderr, "%s\n", strerror(errno)) < 0);  // harmless
  assert(close(descriptor) == 0);  // changes
  assert(fclose(file) == 0);  // changes
  return line[0] + ends[0];
}

int text(char *buffer, const char *input, double ratio) {
  int number = 0;
  void *memory = NULL;
  assert(sscanf(input, "%d", &number) == 1);  // changes
  assert(strcpy(buffer, input));  // changes
  assert(posix_memalign(&memory, 64, 64) == 0);  // changes
  assert(setenv("MODE", input, 1) == 0);  // changes
  assert(strlen(input) < 64 && strchr(input, ':'));  // harmless
  assert(memcmp(buffer, input, 2) == 0);  // harmless
  assert(isdigit((unsigned char)*input) && atoi(input) > 0);  // harmless
  assert(strtol(input, NULL, 10) > 0);  // harmless
  assert(is_number(input));  // harmless
  assert(fits(number));  // harmless
  assert(snprintf(NULL, 0, "%d", number) < 8);  // harmless
  assert(!isnan(ratio) && fabs(ratio) < sqrt(2.0));  // harmless
  assert(getenv("MODE") != NULL);  // harmless
  free(memory);
  return number;
}

void threads(struct queue *queue) {
  pthread_t thread;
  assert(length_under_lock(queue) >= 0);  // harmless
  assert(pthread_mutex_lock(&queue->lock) == 0);  // changes
  assert(is_held(&queue->lock));  // harmless
  queue->length++;
  assert(pthread_mutex_unlock(&queue->lock) == 0);  // changes
  assert(pthread_create(&thread, NULL, work, queue) == 0);  // changes
  pthread_join(thread, NULL);
}
