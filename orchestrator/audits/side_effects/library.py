"""What the functions of the C, POSIX and C++ libraries do, for those whose code is not seen or would mislead."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from orchestrator.audits.side_effects.constants import ANY, Constant
from orchestrator.audits.side_effects.effects import (
    CONSTANT,
    FORWARD,
    NEW,
    POINTEE,
    UNKNOWN,
    WORLD,
    Change,
    Place,
    Step,
    Summary,
    Write,
    parameter,
)
from orchestrator.toolchain.demangling import Name, demangled
from orchestrator.toolchain.ir.code import ANY_FIELD, Site, Text

Arguments = Sequence[Constant | None]

# Each row has what the functions do, then their names. A digit is the number of an argument:
#   w  writes where it points      W  the same, for it and all later ones     c  copies argument 1 to there
#   h  uses up or changes a file   f  frees it           o  prints text to it     l, t, u  locks, tries, unlocks
#   r  returns a pointer into it   new  returns new memory or a new file      world  acts outside the program
_C = """
-: abs labs llabs atoi atol atoll atof strlen strnlen wcslen strcmp strncmp strcasecmp strncasecmp strcoll wcscmp
   wcsncmp memcmp bcmp wmemcmp strspn strcspn tolower toupper towlower towupper isalnum isalpha isascii isblank iscntrl
   isdigit isgraph islower isprint ispunct isspace isupper isxdigit iswspace iswalpha iswdigit ferror feof ftell ftello
   access faccessat isatty getpid getppid gettid getuid geteuid getgid getegid getpagesize sysconf pthread_self
   pthread_equal pthread_getspecific htons htonl ntohs ntohl clock difftime fnmatch malloc_usable_size sched_yield ffs
   fabs sqrt cbrt pow exp exp2 log log2 log10 sin cos tan asin acos atan atan2 sinh cosh tanh floor ceil round lround
   llround trunc rint lrint nearbyint fmod fmin fmax hypot copysign ldexp nextafter isnan isinf finite isfinite signbit
   fpclassify printf vprintf puts putchar perror warn warnx syslog vsyslog abort exit _exit assert_fail expect
   cxa_atexit cxa_guard_acquire cxa_guard_abort cxa_begin_catch cxa_end_catch va_start va_end va_copy
new: malloc calloc aligned_alloc memalign valloc alloca alloca_with_align strdup strndup tmpfile fdopen fmemopen opendir
   dup socket getenv secure_getenv strerror errno_location ctype_b_loc ctype_tolower_loc ctype_toupper_loc localtime
   gmtime localeconv cxa_allocate_exception
r0: strchr strrchr strstr strcasestr strpbrk memchr memrchr memmem wcschr wmemchr fileno dynamic_cast launder
   assume_aligned
r1: bsearch
c0 r0: memcpy memmove mempcpy wmemcpy wmemmove
w0 r0: memset wmemset strcpy strncpy stpcpy strcat strncat wcscpy wcsncpy getcwd
w0: bzero explicit_bzero strlcpy strlcat sprintf snprintf vsprintf vsnprintf asprintf vasprintf strftime qsort time
   gettimeofday posix_memalign pipe pipe2 mbstowcs wcstombs mbtowc mbrtowc wctomb regcomp sigemptyset sigfillset
   sigaddset sigdelset rand_r getrandom getentropy uname gethostname strsep mktime sem_init sem_destroy sem_post
   sem_wait sem_trywait sem_timedwait pthread_mutex_init pthread_mutex_destroy pthread_cond_init pthread_cond_destroy
   pthread_cond_signal pthread_cond_broadcast pthread_cond_wait pthread_cond_timedwait pthread_rwlock_init
   pthread_rwlock_destroy pthread_spin_init pthread_barrier_init pthread_barrier_wait pthread_barrier_destroy
   pthread_key_create pthread_attr_init pthread_attr_destroy pthread_attr_setdetachstate pthread_attr_setstacksize
   pthread_mutexattr_init pthread_mutexattr_settype pthread_mutexattr_destroy pthread_condattr_init
   pthread_condattr_setclock mtx_init cnd_init cnd_signal cnd_broadcast cnd_wait
w1: strtol strtoul strtoll strtoull strtod strtof strtold strtoimax strtoumax stat lstat fstat statvfs clock_gettime
   getrlimit getrusage readlink localtime_r gmtime_r frexp modf sem_getvalue fgetpos inet_aton getsockname tcgetattr
w1 new: realpath
w2: inet_pton inet_ntop fstatat strtok_r add_overflow sub_overflow mul_overflow
w3: regexec getaddrinfo getsockopt
W2: sscanf
W2 h0: fscanf
W1 world: scanf
f0: free cfree freeaddrinfo regfree munmap
f0 r0 new: realloc reallocarray
h0: fclose pclose close closedir readdir fseek fseeko fsetpos rewind clearerr setvbuf fgetc getc write pwrite writev
   send sendto sendmsg ftruncate fsync fdatasync fchmod fchown flock bind listen connect accept shutdown setsockopt
   epoll_ctl tcsetattr dlclose
h1: ungetc
h3: fwrite
h0 w1: read recv recvfrom recvmsg
w1: pread
h2 w0 r0: fgets
h2 w0 w1: getline
h3 w0 w1: getdelim
h3 w0: fread
o0: fprintf vfprintf dprintf fflush
o1: fputs fputc putc
l0: pthread_mutex_lock pthread_rwlock_rdlock pthread_rwlock_wrlock pthread_spin_lock mtx_lock flockfile
t0: pthread_mutex_trylock pthread_mutex_timedlock pthread_mutex_clocklock pthread_rwlock_tryrdlock
   pthread_rwlock_trywrlock pthread_spin_trylock mtx_trylock
u0: pthread_mutex_unlock pthread_rwlock_unlock pthread_spin_unlock mtx_unlock funlockfile
world: mkdir mkdirat rmdir unlink unlinkat remove rename renameat link symlink chmod chown chdir fchdir chroot truncate
   mkfifo utime utimes umask system fork kill raise alarm signal sigaction sigprocmask pthread_sigmask setenv unsetenv
   putenv setuid setgid seteuid setegid setsid setpgid setrlimit dup2 dup3 wait waitpid pthread_join pthread_detach
   pthread_cancel pthread_kill pthread_setspecific pthread_key_delete thrd_join mprotect mlock munlock msync atexit rand
   random srand srandom drand48 lrand48 strtok getchar getopt getopt_long shm_unlink sem_unlink execv execvp execl
   daemon pthread_create thrd_create posix_spawn posix_spawnp socketpair mkstemp mkdtemp creat popen freopen
"""
_CHANGES: dict[str, Change] = {"w": "other", "c": "other", "h": "handle", "f": "handle", "o": "output"}
_CHANGES |= {"l": "lock", "t": "lock", "u": "unlock"}
_DECORATION = re.compile(r"^(?:__builtin_|llvm\.)?_*(?:isoc\d+_|IO_)?|(?:_chk|_unlocked|64|\..*)$")
_STRING_CHANGES = re.compile(
    r"append|assign|push_back|pop_back|insert|erase|replace|clear|resize|swap|operator\+?=|~?basic_string"
    r"|_M_(?:append|assign|replace\w*|erase|mutate|construct\w*|dispose)"
)
_STREAM = re.compile(r"basic_(?:[io]|io|[io]?string|[io]?f)stream|basic_ios|ios_base|basic_(?:string|file|stream)buf")
_STREAM_QUERIES = ("peek", "tellg", "tellp", "rdbuf", "is_open", "in_avail", "sgetc")

NOTHING = Summary()
UNSEEN = Summary(returned=frozenset({UNKNOWN}), is_partial=True)


def _rows(table: str) -> dict[str, list[str]]:
    rows: dict[str, list[str]] = {}
    for codes, names in re.findall(r"^(\S[^:]*):(.*(?:\n .*)*)", table, re.MULTILINE):
        rows |= dict.fromkeys(names.split(), codes.split())
    return rows


_C_ROWS = _rows(_C)


def _write(place: Place, change: Change, verb: str) -> Write:
    return Write(frozenset({place}), change, chain=(Step(Site(), text=verb),))


def _argument_write(letter: str, number: int) -> Write:
    verb = {"f": "frees", "l": "locks", "t": "locks", "u": "unlocks", "w": "writes", "c": "writes"}.get(
        letter, "changes"
    )
    write = _write(parameter(number), _CHANGES[letter], verb)
    return write._replace(results=frozenset({0}) if letter == "t" else ANY)


def _summary(codes: Sequence[str], count: int) -> Summary:
    writes, flows, returned = [], [], set()
    for code in codes:
        letter, digit = code[0], code[1:]
        if code == "world":
            writes.append(_write(WORLD, "other", ""))
        elif code == "new":
            returned.add(NEW)
        elif letter == "r":
            returned.add(parameter(int(digit)))
        elif letter == "W":
            writes += [_argument_write("w", number) for number in range(int(digit), count)]
        elif letter in _CHANGES:
            writes.append(_argument_write(letter, int(digit)))
        if letter in "cw" and digit.isdigit():
            value = parameter(1, ANY_FIELD, POINTEE) if letter == "c" else UNKNOWN
            flows.append((parameter(int(digit), ANY_FIELD), frozenset({value})))
    return Summary(tuple(writes), tuple(flows), frozenset(returned or {CONSTANT}))


def _opening(name: str, mode: Constant | None) -> list[str] | None:
    """Returns the row for `fopen` or `open`, which act only if they create or empty the file."""
    if name == "fopen":
        return ["new", "world"] if isinstance(mode, Text) and mode.value[:1] in ("w", "a") else ["new"]
    if isinstance(mode, int):
        return ["new", "world"] if mode & (os.O_CREAT | os.O_TRUNC) else ["new"]
    return None


def _by_arguments(name: str, arguments: Arguments) -> list[str] | None:
    """Returns the table's row for a function that only asks, or else acts, as an argument tells it."""
    second, third = [*arguments, None, None, None][1:3]
    if name in ("fopen", "open"):
        return _opening(name, second)
    if name == "lseek":
        return ["-"] if (second, third) == (0, os.SEEK_CUR) else ["h0"]
    if name == "fcntl" and isinstance(second, int):
        return ["h0"] if second in (2, 4, 6, 7) else ["-"]  # F_SETFD, F_SETFL, F_SETLK and F_SETLKW
    if name in ("kill", "pthread_kill") and second == 0:
        return ["-"]
    if name in ("sigaction", "sigprocmask", "pthread_sigmask") and second == 0:
        return ["w2"]
    if name == "setlocale":
        return ["world"] if isinstance(second, Text) else ["new"]
    return None


def _c_function(symbol: str, arguments: Arguments) -> Summary | None:
    name = _DECORATION.sub("", symbol)
    if symbol == "__builtin_fwrite":  # which gcc makes of an `fprintf`
        return _summary(["o3"], 4)
    if name == "threadlocal":
        return _summary(["r0"], 1)
    if name == "cxa_guard_release":
        return _summary(["w0"], 1)
    codes = _by_arguments(name, arguments) or _C_ROWS.get(name)
    if not codes and (symbol.startswith(("llvm.", "__builtin_")) or _C_ROWS.get(name[:-1]) == ["-"]):
        codes = ["-"]  # the second kind is such as `sqrtf`
    if not codes:
        return None
    summary = _summary(codes, len(arguments))
    # These write numbers or text, so that no pointer is lost.
    return replace(summary, flows=()) if name in ("memset", "bzero") or "printf" in name else summary


def _string(name: Name, count: int) -> Summary | None:
    if name.name in ("copy", "_S_copy", "_S_move", "_S_assign", "_S_copy_chars"):
        return _summary(["w1" if name.is_const else "w0"], count)
    inside = frozenset({parameter(0, "_M_text", FORWARD)})
    if name.is_const or not _STRING_CHANGES.fullmatch(name.name):
        return Summary(returned=inside)
    changed = [0, 1] if name.name == "swap" else [0]
    writes = tuple(_write(parameter(number, "_M_text"), "other", "changes") for number in changed)
    return Summary(writes, returned=frozenset({parameter(0)}))


def _stream(name: Name, count: int) -> Summary:
    """Sums up a function of a stream. A stream's buffer counts as a part of the stream."""
    stream = frozenset({parameter(0)})
    if name.is_const or name.name in _STREAM_QUERIES:
        return Summary(returned=stream)
    is_output = name.owner == "basic_ostream" or name.name in ("operator<<", "__ostream_insert", "endl", "flush")
    writes = [_write(parameter(0, "_M_stream"), "output" if is_output else "other", "changes")]
    if name.name in ("operator>>", "_M_extract", "getline", "get", "read", "readsome") and count > 1:
        writes.insert(0, _write(parameter(1), "other", "writes"))
    return Summary(tuple(writes), returned=stream)


def _is_stream_function(symbol: str, name: Name) -> bool:
    if name.scopes != ("std",):
        return bool(_STREAM.fullmatch(name.owner))
    is_operator = name.name in ("operator<<", "operator>>") and re.search(r"basic_[io]stream|RS[io]", symbol)
    return bool(is_operator) or name.name in ("getline", "__ostream_insert", "endl", "flush", "ws")


def _links(*numbers: int) -> Summary:
    """Sums up a function that links or unlinks the nodes of a container."""
    writes = tuple(_write(parameter(number, "_M_links"), "other", "changes") for number in numbers)
    flows = tuple((parameter(number, "_M_parent"), frozenset(map(parameter, numbers))) for number in numbers)
    return Summary(writes, flows, frozenset({parameter(numbers[0])}))


_NEXT_NODE = Summary(returned=frozenset({parameter(0), parameter(0, "_M_parent", POINTEE)}))
_STANDARD = {
    "_Rb_tree_increment": _NEXT_NODE,
    "_Rb_tree_decrement": _NEXT_NODE,
    "_Rb_tree_insert_and_rebalance": _links(1, 3),
    "_Rb_tree_rebalance_for_erase": _links(0, 1),
    "_M_hook": _links(0, 1),
    "_M_unhook": _links(0),
    "_M_transfer": _links(0, 1),
    "_M_reverse": _links(0),
    **dict.fromkeys(("_Hash_bytes", "now", "uncaught_exceptions", "to_string", "use_facet"), NOTHING),
    **dict.fromkeys(("call_once", "__call_once"), UNSEEN),
    **dict.fromkeys(("notify_one", "notify_all"), _summary(["w0"], 1)),
}
_FILE_SYSTEM = re.compile(r"create_\w+|remove(?:_all)?|rename|copy(?:_file|_symlink)?|resize_file|permissions")
# The counts of a shared pointer go down again with each copy that ends.
_WITHOUT_STATE = re.compile(r"_Sp_counted_base|__shared_(?:weak_)?count_base|locale|_Safe_(?:\w+_)?base|allocator")


def _standard(symbol: str, name: Name, count: int) -> Summary | None:
    if name.owner == "basic_string":
        return _string(name, count)
    if _is_stream_function(symbol, name):
        return _stream(name, count)
    if name.owner == "filesystem" and _FILE_SYSTEM.fullmatch(name.name):
        return _summary(["world"], count)
    if name.owner == "thread" and name.name in ("join", "detach"):
        return _summary(["h0"], count)
    is_count = name.name in ("__add_shared", "__add_weak", "__release_shared", "__release_weak")  # libc++
    if is_count or (_WITHOUT_STATE.fullmatch(name.owner) and "allocate" not in name.name):
        return NOTHING
    return _STANDARD.get(name.name)


def override(symbol: str, arguments: Arguments) -> Summary | None:
    """Sums up a function of the C++ library that is judged by its name, even where its code is at hand."""
    name = demangled(symbol)
    if name.is_standard:
        return _standard(symbol, name, len(arguments))
    if symbol.startswith(("_Znw", "_Zna")):
        return _summary(["r1" if symbol.endswith("Pv") else "new"], 2)
    if symbol.startswith(("_Zdl", "_Zda")):
        return NOTHING if symbol.endswith("PvS_") else _summary(["f0"], 1)
    return None


def without_code(symbol: str, arguments: Arguments) -> Summary | None:
    """Sums up a function that the unit only declares. It returns None if that is not known to be a library's."""
    name = demangled(symbol)
    if not name.is_standard:
        return _c_function(symbol, arguments)
    if name.is_const or name.name.startswith("__throw_"):
        return Summary(returned=frozenset({UNKNOWN}))
    return UNSEEN


def source_name(symbol: str) -> str:
    """Returns what the source calls a function. The C library's headers and the compilers rename some."""
    name = _DECORATION.sub("", symbol)
    return name if name in _C_ROWS else str(demangled(symbol))
