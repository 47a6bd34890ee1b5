/* Records which asserts a program evaluates, in a file that all processes map. Nothing is written at exit, so a crash
   or a kill loses nothing. It is valid C89 and C++98, needs no library of its own, and reads no environment.

   The file's path is in BUILDPARITY_RECORD, and its layout is in audits/asserts/reach_record.py. */
#pragma GCC system_header
#ifndef BUILDPARITY_REACH

#if !defined __linux__ || defined __ASSEMBLER__ || defined __CUDACC__ || defined __HIP__ || \
    defined SYCL_LANGUAGE_VERSION || defined __CUDA__
#define BUILDPARITY_CAN_PROBE 0
#elif defined __cplusplus && __cplusplus >= 201103L && __GNUC__ < 9 && __clang_major__ < 9
#define BUILDPARITY_CAN_PROBE 0
#else
#define BUILDPARITY_CAN_PROBE 1
#endif

#if !BUILDPARITY_CAN_PROBE
#define BUILDPARITY_REACH(expression) ((void)0)
#else
#include <asm/unistd.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One copy for each program or shared library. */
#define BUILDPARITY_SHARED __attribute__((__weak__, __visibility__("hidden"), __no_instrument_function__))

struct buildparity_record {
  unsigned bp_is_used, bp_is_full, bp_length;
  unsigned bp_hashes[2 * BUILDPARITY_SLOTS];
  char bp_text[BUILDPARITY_TEXT_BYTES];
};

/* Under names of our own, so that no declaration can clash. Tests mock open() and mmap(), but hardly these. */
extern long buildparity_syscall(long, ...) __asm__("syscall");
extern int *buildparity_errno(void) __asm__("__errno_location");

BUILDPARITY_SHARED struct buildparity_record *buildparity_map(void) {
  static struct buildparity_record *bp_mapped;
  struct buildparity_record *bp_record = __atomic_load_n(&bp_mapped, __ATOMIC_RELAXED);
  long bp_file, bp_address = -1;
  int bp_errno;
  if (bp_record) return bp_record;
  bp_errno = *buildparity_errno();
  bp_file = buildparity_syscall(__NR_openat, -100L /* AT_FDCWD */, BUILDPARITY_RECORD, 2L /* O_RDWR */, 0L);
  if (bp_file >= 0) {
#ifdef __NR_mmap2
    long bp_mmap = __NR_mmap2;
#else
    long bp_mmap = __NR_mmap;
#endif
    bp_address = buildparity_syscall(bp_mmap, 0L, sizeof *bp_record, 3L /* read, write */, 1L /* shared */, bp_file, 0L);
    buildparity_syscall(__NR_close, bp_file);
  }
  *buildparity_errno() = bp_errno;
  if (bp_address == -1) return 0;
  bp_record = (struct buildparity_record *)bp_address;
  __atomic_store_n(&bp_record->bp_is_used, 1, __ATOMIC_RELAXED);
  __atomic_store_n(&bp_mapped, bp_record, __ATOMIC_RELAXED);
  return bp_record;
}

/* Before a test can use up its descriptors, or give up its rights. */
__attribute__((__constructor__, __no_instrument_function__)) static void buildparity_start(void) { buildparity_map(); }

/* Appends "\n<line in hexadecimal><file>\n". */
BUILDPARITY_SHARED void buildparity_append(struct buildparity_record *bp_record, const char *bp_file,
                                           unsigned bp_length, unsigned bp_line) {
  unsigned bp_at = __atomic_fetch_add(&bp_record->bp_length, bp_length + 10, __ATOMIC_RELAXED), bp_i;
  volatile char *bp_out = bp_record->bp_text;
  if (bp_at + bp_length + 10 > BUILDPARITY_TEXT_BYTES) {
    __atomic_store_n(&bp_record->bp_is_full, 1, __ATOMIC_RELAXED);
    return;
  }
  bp_out[bp_at++] = '\n';
  for (bp_i = 0; bp_i < 8; bp_i++) bp_out[bp_at++] = "0123456789abcdef"[bp_line >> (28 - 4 * bp_i) & 15];
  for (bp_i = 0; bp_i < bp_length; bp_i++) bp_out[bp_at++] = bp_file[bp_i];
  bp_out[bp_at] = '\n';
}

BUILDPARITY_SHARED void buildparity_hit(const char *bp_file, unsigned bp_line) {
  /* What this process has already recorded, so that a hot assert costs one comparison. */
  static unsigned long bp_seen[4093];
  unsigned long bp_key = (unsigned long)bp_file * 1000003 + bp_line;
  unsigned bp_first = 2166136261u, bp_second = bp_line, bp_length, *bp_slot;
  struct buildparity_record *bp_record;
  if (__atomic_load_n(&bp_seen[bp_key % 4093], __ATOMIC_RELAXED) == bp_key) return;
  if (!(bp_record = buildparity_map())) return;
  for (bp_length = 0; bp_file[bp_length]; bp_length++) {
    bp_first = (bp_first ^ (unsigned char)bp_file[bp_length]) * 16777619u;
    bp_second = bp_second * 65599u + (unsigned char)bp_file[bp_length];
  }
  bp_first = (bp_first ^ bp_line) * 16777619u | 1;
  /* What any process has recorded. A slot is filled only after the text, and a race costs only a second entry. */
  for (bp_slot = bp_record->bp_hashes + bp_first / 2 % BUILDPARITY_SLOTS * 2;; bp_slot += 2) {
    unsigned bp_found;
    if (bp_slot == bp_record->bp_hashes + 2 * BUILDPARITY_SLOTS) bp_slot = bp_record->bp_hashes;
    bp_found = __atomic_load_n(bp_slot, __ATOMIC_RELAXED);
    if (bp_found == bp_first && __atomic_load_n(bp_slot + 1, __ATOMIC_RELAXED) == bp_second) break;
    if (__atomic_load_n(&bp_record->bp_is_full, __ATOMIC_RELAXED)) break;
    if (!bp_found) {
      buildparity_append(bp_record, bp_file, bp_length, bp_line);
      __atomic_store_n(bp_slot + 1, bp_second, __ATOMIC_RELAXED);
      __atomic_store_n(bp_slot, bp_first, __ATOMIC_RELAXED);
      break;
    }
  }
  __atomic_store_n(&bp_seen[bp_key % 4093], bp_key, __ATOMIC_RELAXED);
}

#ifdef __cplusplus
}
#endif

#if defined __cplusplus && __cplusplus >= 201103L
/* The last parameter tells it from the function that C++98 files have. */
extern "C++" {
__attribute__((__always_inline__)) inline constexpr bool buildparity_probe(const char *bp_file, unsigned bp_line,
                                                                           const char *, int = 0) {
  return __builtin_is_constant_evaluated() || (buildparity_hit(bp_file, bp_line), true);
}
}
#else
BUILDPARITY_SHARED void buildparity_probe(const char *bp_file, unsigned bp_line, const char *bp_expression) {
  buildparity_hit(bp_file, bp_line);
}
#endif

/* The expression is for buildparity, which reads these calls in the preprocessor's output. */
#define BUILDPARITY_REACH(expression) ((void)buildparity_probe(__FILE__, __LINE__, expression))
#endif
#endif
