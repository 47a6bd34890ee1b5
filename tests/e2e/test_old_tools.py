"""The oldest CMake and gcc that the manual names, and a project's own older Python. `.ci/run` provides them."""

import shutil

import pytest

pytestmark = pytest.mark.slow

LOSES_WORK = "#include <assert.h>\nint n;\nint next(void) { return ++n; }\nint main(void) {\n  assert(next());\n}\n"
ONE_TEST = "add_executable(a a.c)\nadd_test(NAME a COMMAND a)\n"
BACKEND = r"""
import subprocess, zipfile
def build_wheel(folder, config_settings=None, metadata_directory=None):
    subprocess.run(["cc", "-shared", "-fPIC", "a.c", "-o", "a.so"], check=True)
    with zipfile.ZipFile(f"{folder}/a-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("knob.py", "")
        wheel.writestr("a-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: a\nVersion: 1\n")
        wheel.writestr("a-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("a-1.dist-info/RECORD", "")
    return "a-1-py3-none-any.whl"
"""


@pytest.mark.needs("cmake-3.16")
def test_cmake_3_16(project):
    head = 'cmake_minimum_required(VERSION 3.16)\nproject(a C)\nenable_testing()\nset(CMAKE_C_FLAGS "-DNDEBUG")\n'
    matrix = "cmake_program: cmake-3.16\nbuild_types: [Release, RelWithAsserts]\n"
    run = project.write({"CMakeLists.txt": head + ONE_TEST, "a.c": "int main(void) {}", "matrix.yaml": matrix})("run")
    assert (run.only()["kind"], run.tests("Release")) == ("ndebug", {"a": "passed"})


@pytest.mark.needs("gcc-9")
def test_gcc_9_with_a_hyphen_in_the_path(project):
    project.write({"a.c": LOSES_WORK}).cmake(ONE_TEST, matrix="build_types: [Debug]\ncompilers: [gcc-9]\n")
    run = project("run")
    assert (run.only()["kind"], run.report["gaps"]) == ("side-effect", [])


@pytest.mark.needs("python-3.9")
def test_a_python_that_our_pip_does_not_run_on(project):
    suite = (
        '[{runner: command, name: imports, args: [python, -c, "import knob, sys; assert sys.version_info[1] == 9"]}]'
    )
    matrix = f"builder: pip\npip: {{python: {shutil.which('python-3.9')}}}\nbuild_types: [Debug]\ntests: {suite}\n"
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    project.write({"backend.py": BACKEND, "pyproject.toml": system, "a.c": "int a;", "matrix.yaml": matrix})
    assert project("run", env={"PIP_NO_INDEX": "1"}).tests("Debug") == {"imports": "passed"}
