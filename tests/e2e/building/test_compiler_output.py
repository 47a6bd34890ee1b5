import subprocess

import pytest

from orchestrator.building.failures import step_failures
from orchestrator.building.workspace import CellWorkspace
from orchestrator.process import Step
from orchestrator.toolchain.breakdowns import breakdown

COMPILERS = [pytest.param(name, marks=pytest.mark.needs(name)) for name in ("g++", "clang++-16")]
LIBRARY = """\
template <class To> bool is() { return To::classof(); }
template <class To> decltype(auto) cast(int n) {
  return n && is<To>();
}
template <class T, int N> struct Deep { static int get() { return Deep<T, N - 1>::get(); } };
template <class T> struct Deep<T, 0> { static int get() { return T::absent; } };
#define LIBRARY_SIZE(x) ((x).no_size)
#ifdef HOOK
inline int hooked() { return HOOK; }
#endif
"""


def errors_of(compiler, folder, text, *flags):
    (folder / "own").mkdir()
    (folder / "library.h").write_text(LIBRARY)
    (folder / "own/a.cpp").write_text(text)
    argv = [compiler, "-std=c++17", "-fsyntax-only", f"-I{folder}", *flags, folder / "own/a.cpp"]
    return subprocess.run(argv, capture_output=True, text=True, check=False).stderr


def places(folder, output):
    own = folder / "own"
    workspace = CellWorkspace(None, own, own, own, ["a.cpp"], folder, folder / "build", {}, None, None, str)
    return sorted(str(failure.location) for failure in step_failures(workspace, "compile", "a.o", output))


@pytest.mark.parametrize("compiler", COMPILERS)
def test_an_error_in_a_dependency_is_at_the_projects_line(compiler, tmp_path):
    text = """\
#define HOOK undeclared
#include "library.h"
struct Good { static bool classof(); }; struct Leaf {}; struct Twig {};
bool good() { return cast<Good>(1); }
bool leaf() { return cast<Leaf>(1); }
bool twig() { return cast<Twig>(1); }
int deep() { return Deep<Leaf, 30>::get(); }
int size(Leaf leaf) { return LIBRARY_SIZE(leaf); }
"""
    assert places(tmp_path, errors_of(compiler, tmp_path, text)) == [f"a.cpp:{line}" for line in (1, 5, 6, 7, 8)]


@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_dependency_that_is_broken_by_itself_keeps_its_line(compiler, tmp_path):
    output = errors_of(compiler, tmp_path, '#include "library.h"\n', "-DHOOK=", "-Werror=return-type")
    assert places(tmp_path, output) == [f"{tmp_path}/library.h:9"]


@pytest.mark.parametrize("compiler", COMPILERS)
def test_quoted_source_is_no_machine_trouble(compiler, tmp_path):
    text = """\
int f() { return blok && "Cannot allocate memory"; }
static_assert(false, "No space left on device");
#error virtual memory exhausted
int g() { return blok && "PLEASE submit a bug report"; }
"""
    output = errors_of(compiler, tmp_path, text)
    assert "Cannot allocate memory" in output
    assert breakdown(compiler, Step(1, err=output)) is None
