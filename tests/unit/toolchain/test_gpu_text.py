"""nvcc's flags, CUDA's syntax and the libraries that come with it, without a compiler."""

import shlex

import pytest

from orchestrator.audits.side_effects import library
from orchestrator.toolchain import nvcc_flags
from orchestrator.toolchain.demangling import demangled
from orchestrator.toolchain.ir.code import marked_file
from orchestrator.toolchain.plain_cuda import as_plain_cxx

SHARED, DEVICE, HOST = (f"__attribute__(({name}))" for name in ("shared", "device", "host"))
LAUNCH = "(void)::__cudaPushCallConfiguration({}), ::buildparity_launch();"


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("-Xcompiler -Wall,-DNDEBUG", "-DNDEBUG -Xcompiler=-Wall"),
        ("--compiler-options '-DNDEBUG -O2 -g'", "-DNDEBUG '-Xcompiler=-O2 -g'"),
        ("-Xcompiler=-DNDEBUG", "-DNDEBUG"),
        ("--define-macro A=1,NDEBUG -D B", "-DA=1 -DNDEBUG -DB"),
        (r"'-DPAIR=1\,2'", r"'-DPAIR=1\,2'"),
        ("-Xptxas -O3 -Werror all-warnings -ccbin g++", "-Xptxas=-O3 -Werror=all-warnings -ccbin=g++"),
        ("-isystem=lib --output-file a.o", "-isystem lib -o a.o"),
        ("--keep --keep-dir kept -x cu a.cu", "-x cu a.cu"),
    ],
)
def test_nvccs_flags_are_spelled_in_one_way(written, plain):
    assert nvcc_flags.plain(["nvcc", *shlex.split(written)]) == ["nvcc", *shlex.split(plain)]


def plain(code, side="device"):
    return as_plain_cxx(f'# 1 "a.cu"\n{code}\n', side, "clang").partition('# 1 "a.cu"\n')[2]


@pytest.mark.parametrize(
    ("cuda", "expected"),
    [
        ("k<T><<<f<g<h<int>>>, 2>>>(x, y(1));", "k<T> (x, y(1)), " + LAUNCH.format("f<g<h<int>>>, 2")),
        ("k << <1,\n2 >> > ();", "k (), " + LAUNCH.format("1, 2")),
        ("friend S &operator<< <T>(S &, A<B<C<T>>>(int));", None),
        ('puts("k<<<1, 1>>>(); asm(x)");', None),
        ("{\n #pragma unroll\n#pragma pack(1)", "{ #pragma pack(1)"),
        ('int f() __asm__("" "f64");', None),
        (f"{SHARED} int a[4];", "static int a[4];"),
        (f"extern {SHARED} int a[]; {SHARED} static int b;", "extern int a[]; static int b;"),
        ("void __attribute__((launch_bounds(P<T>::size(1)))) k();", "void k();"),
        ("__attribute__((__attribute__((noinline)))) __noinline__ int f();", "__attribute__(( )) int f();"),
        ('asm volatile("a;" "b;" : "=" "l"(x) : "h"(c ? 1 : 2) "r"(y) : "memory");',
         'asm volatile("nop" "" : "=m" ""(x) : "X"(c ? 1 : 2) , "X"(y) : "memory");'),
        ('asm(R"({\n"a" )" : "+f"(x));', 'asm("nop" "" : "+m"(x));'),
    ],
)  # fmt: skip
def test_cudas_syntax_becomes_plain_cxx_with_the_same_lines(cuda, expected):
    assert plain(cuda).split() == (expected or cuda).split()
    assert plain(cuda).count("\n") == cuda.count("\n") + 1


@pytest.mark.parametrize(
    ("before", "after", "sides"),
    [
        ("void f() {", "}", ["host"]),
        (f"{DEVICE} int n; struct A {{ {DEVICE} void g() {{}} void f() {{ if (n) {{", "} } };", ["host"]),
        (f"{HOST} {DEVICE} void f(A a = {{}}) {{", "}", ["host", "device"]),
        (f"{DEVICE} A::A() : a{{'}}'}}, b{{1}} {{ auto g = [] {{", "}; }", ["device"]),
        (f"void f() {{ run([] {DEVICE} (int) {{", "}); }", ["device"]),
        (f"void f() {{ run([] {DEVICE} (int) {{}});", "}", ["host"]),
        (f"void f() {{ run([] {DEVICE} (int) {{}}, [] {{", "}); }", ["host"]),
        (f"void f() {{ if (run([] {DEVICE} (int) {{}})) {{", "} }", ["host"]),
    ],
)
def test_an_assert_keeps_its_mark_only_where_it_runs(before, after, sides):
    mark = marked_file("a.cu", 0, True)
    code = f'{before}\n# 1 "{mark}"\ncheck();\n# 1 "a.cu"\n{after}'
    assert [side for side in ("host", "device") if mark in plain(code, side)] == sides


@pytest.mark.parametrize(
    ("symbol", "name", "writes", "is_partial"),
    [
        ("_ZN6thrust23THRUST_300001_SM_800_NS6uniqueIPiEET_S3_S3_", "thrust::unique", True, False),
        ("_ZN6thrust8cuda_cub9get_valueEPi", "thrust::cuda_cub::get_value", False, True),
        ("_ZN3cub17CUB_300001_SM_80012DeviceReduce3SumEPvRm", "cub::DeviceReduce::Sum", True, False),
        ("_Z12__half2float6__half", "__half2float", False, False),
    ],
)
def test_the_libraries_of_cuda_are_judged_by_name(symbol, name, writes, is_partial):
    summary = library.override(symbol, [None, None])
    assert (str(demangled(symbol)), bool(summary.writes), summary.is_partial) == (name, writes, is_partial)


def test_a_projects_own_namespace_cuda_is_no_library():
    assert not demangled("_ZN4cuda6stream4waitEv").is_standard
