"""Qt's asserts follow QT_NO_DEBUG, which Qt's own build files set in every build type but Debug."""

import glob

import pytest

pytestmark = pytest.mark.skipif(not glob.glob("/usr/include/*/qt5/QtCore/qglobal.h"), reason="needs Qt 5")  # noqa: PTH207

DIAL = """
#include <QtCore/qglobal.h>
int main(int count, char **) {
  Q_ASSERT(count > 1);
}
"""
CMAKE = """
cmake_minimum_required(VERSION 3.20)
project(dial CXX)
find_package(Qt5 REQUIRED COMPONENTS Core)
add_executable(dial dial.cpp)
target_link_libraries(dial Qt5::Core)
"""
MESON = """
project('dial', 'cpp')
executable('dial', 'dial.cpp', dependencies: dependency('qt5', modules: 'Core'), cpp_args: '-DQT_NO_DEBUG')
"""
MAKE = "dial: dial.cpp\n\tc++ -fPIC -D QT_NO_DEBUG -o $@ $< `pkg-config --cflags --libs Qt5Core`\n"
MATRIX = """
build_types: [Release, {name: Checked, base: Release, asserts: on}]
reruns: 0
tests: [{runner: command, name: dial, args: ["{build}/dial"]}]
"""
# moc's code names the slot only on the side that moc saw.
KNOB = """
#include <QObject>
class Knob : public QObject {
  Q_OBJECT
#ifndef QT_NO_DEBUG
  Q_SLOT void dump() {}
#endif
};
#include "knob.moc"
"""


@pytest.mark.parametrize(
    ("files", "builder"),
    [
        ({"CMakeLists.txt": CMAKE}, "cmake"),
        pytest.param({"meson.build": MESON}, "meson", marks=pytest.mark.needs("meson", "pkg-config")),
        pytest.param({"Makefile": MAKE}, "{build: make}", marks=pytest.mark.needs("pkg-config")),
    ],
)
def test_a_build_type_whose_asserts_are_turned_on_has_those_of_qt(project, files, builder):
    run = project.write(files | {"dial.cpp": DIAL, "matrix.yaml": f"builder: {builder}{MATRIX}"})("run")
    assert (run.tests("Release"), run.tests("Checked")) == ({"dial": "passed"}, {"dial": "crashed"}), run


@pytest.mark.slow
def test_check_flips_qts_side_except_where_mocs_code_would_not_fit(project):
    lists = CMAKE.replace("dial.cpp", "dial.cpp knob.cpp") + "set_target_properties(dial PROPERTIES AUTOMOC ON)\n"
    dial = "#include <QtCore/qglobal.h>\n#ifdef QT_DEBUG\nint turns;\n#endif\nint main() { return turns; }\n"
    project.write({"CMakeLists.txt": lists, "dial.cpp": dial, "knob.cpp": KNOB})
    run = project("check", "--cell", "Debug")
    assert [(each["location"]["file"], each["failing"]) for each in run.findings()] == [("dial.cpp", ["Debug+NDEBUG"])]
