"""What the name of an option or a macro suggests. A name only earns a trial; it proves nothing."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping

_TESTS = re.compile(r"(UNIT|SELF|C)?TEST(S|ING|SUITE)?|CHECKS?")
_NEGATIONS = {"NO", "DISABLE", "DISABLED", "SKIP", "WITHOUT", "OMIT", "EXCLUDE"}
_OPPOSITES = {"NDEBUG", "NODEBUG", "NOASSERT", "NOASSERTS", "NASSERT", *_NEGATIONS}
_VERBS = {"BUILD", "ENABLE", "ENABLED", "WITH", "USE", "INCLUDE", "UNIT", *_NEGATIONS}
_NO_SUITE = re.compile(
    r"FUZZ\w*|BENCH\w*|PERF\w*|COV(ERAGE)?|VALGRIND|MEMCHECK|INSTALL|DOWNLOAD\w*|FETCH|NETWORK|ONLINE|INTERNET|REMOTE"
    r"|LONG|SLOW|STRESS|EXPENSIVE|SYSTEM|EXTERNAL|SANITIZE\w*|TIMEOUT|DIR|FOUND|ABI|HAVE"
)
_ASSERTS = re.compile(r"ASSERT(S|IONS?)?|DCHECKS?")
_NEAR_ASSERTS = (
    re.compile(r"(N|NO|C)?ASSERT\w*|DCHECKS?"),
    re.compile(r"(N|NO)?DEBUG(GING|LEVEL)?|DBG"),
    re.compile(r"CHECK(S|ED|ING)|INVARIANTS?|CONTRACTS?|DEVEL(OPER)?"),
)
UNRELATED = len(_NEAR_ASSERTS)
_SLOW = re.compile(r"EXPENSIVE|SLOW|PARANOID|HEAVY|COSTLY|EXHAUSTIVE")
_FOR_DEVELOPERS = re.compile(r"DEV|DEVEL|DEVELOPERS?|DEVELOPMENT|MAINTAINERS?")
_EXTRAS = re.compile(r"DOCS?|DOCUMENTATION|DOXYGEN|MAN(PAGES)?|EXAMPLES?|SAMPLES?|DEMOS?|BENCH\w*|TOOLS|UTILS|PROGRAMS")


def _words(name: str) -> list[str]:
    return [word.upper() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _has(name: str, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.fullmatch, _words(name)))


def value_for(name: str, wanted: bool) -> str:
    """Returns the value that turns an option's feature on or off: `DISABLE_TESTS` works the other way round."""
    return "ON" if wanted == _OPPOSITES.isdisjoint(_words(name)) else "OFF"


def is_active(name: str, value: bool) -> bool:
    return value_for(name, value) == "ON"


def is_main_test_switch(name: str) -> bool:
    """Returns true for a name like `FOO_BUILD_TESTS`, but not `FOO_BUILD_CUDA_TESTS` or `FOO_TEST_HEADERS`."""
    words = [word for word in _words(name) if word not in ("ENABLED", "SUITE")]
    if not words or not _TESTS.fullmatch(words[-1]) or words[-1].startswith("CHECK"):
        return False
    return len(words) == 1 or words[-2] in _VERBS or _VERBS.isdisjoint(words)


def test_switches(switches: Mapping[str, bool], undeclared: Collection[str]) -> list[str]:
    """Lists the switches that may add tests, likeliest first."""
    idle = [name for name, value in switches.items() if not is_active(name, value)]
    bare = [name for name in undeclared if re.fullmatch(r"(?!CMAKE_)[A-Z][A-Z0-9_]*", name) and is_active(name, True)]
    named = [name for name in idle if "TEST" in name.upper() or _words(name)[-2:] == ["BUILD", "CHECK"]]
    found = [name for name in [*named, *filter(is_main_test_switch, bare)] if _has(name, _TESTS)]
    wanted = (name for name in found if not _has(name, _NO_SUITE))
    return sorted(wanted, key=lambda name: (not is_main_test_switch(name), name not in switches, len(name), name))


def developer_switches(switches: Mapping[str, bool]) -> list[str]:
    """Lists the inactive switches with a name like `FOO_DEVELOPER_MODE`, behind which a project may keep its tests."""
    idle = (name for name, value in switches.items() if not is_active(name, value))
    return sorted((name for name in idle if _has(name, _FOR_DEVELOPERS)), key=lambda name: (len(name), name))


def optional_parts(switches: Mapping[str, bool]) -> list[str]:
    """Lists the active options that the product can do without. Tests come last, as they are the greatest loss."""
    active = sorted(name for name, value in switches.items() if is_active(name, value))
    extras = [name for name in active if _has(name, _EXTRAS)]
    return extras + [name for name in active if is_main_test_switch(name) and name not in extras]


def assertion_switches(switches: Collection[str]) -> list[str]:
    def fits(name: str) -> bool:
        words = [word for word in _words(name) if word not in _VERBS]
        special = {"STATIC", "EXPENSIVE", "SLOW", "HAVE", "TEST"}
        return bool(words and _ASSERTS.fullmatch(words[-1])) and special.isdisjoint(words)

    return sorted(filter(fits, switches), key=lambda name: (len(name), name))


def distance_from_asserts(name: str) -> int:
    """Returns 0 for a name that speaks of asserts, more for one that speaks of debugging or checks, or `UNRELATED`."""
    return next((rank for rank, pattern in enumerate(_NEAR_ASSERTS) if _has(name, pattern)), UNRELATED)


def sounds_slow(name: str) -> bool:
    return _has(name, _SLOW)


def abi_switches(options: Collection[str]) -> list[str]:
    found = (name for name in options if "ABI" in _words(name) and {"CHECK", "CHECKS"} & set(_words(name)))
    return sorted(found, key=lambda name: (len(name), name))
