"""The project that `edits.py` changes, for each builder. Each file reaches one test, in a way of its own."""

CASES = (
    "lib",
    "plain",
    "inner",
    "hidden",
    "copied",
    "version",
    "probed",
    "config",
    "table",
    "option",
    "data",
    "direct",
)
MAIN = """\
#include <stdio.h>
#include <string.h>
#include "plain.h"
#include "hidden.h"
#include "copied/copied.h"
#include "version.h"
#include "probed.h"
#include "row.h"
#include "config.h"
#include "table.h"
int lib(void);
static int first(const char *name) { FILE *file = fopen(name, "r"); return file ? fgetc(file) - '0' : 0; }
#define CASE(name, value) if (!strcmp(argv[1], name)) return (value) != 1;
int main(int argc, char **argv) {
  CASE("lib", lib()) CASE("plain", PLAIN) CASE("inner", INNER) CASE("hidden", HIDDEN) CASE("copied", COPIED)
  CASE("version", READ_VERSION) CASE("probed", PROBED) CASE("config", CONFIG) CASE("table", TABLE)
  CASE("option", OPTION) CASE("data", first("data/value.txt")) CASE("direct", first(argv[argc - 1]))
  CASE("write", PLAIN != 1 || fputs("1", fopen("left.txt", "w")) >= 0) CASE("leftover", first("left.txt"))
  return 0;
}
"""
# Waits in the stage that the file `armed` on the desk names, until that file is gone.
PAUSE = """\
[ "$(cat "$DESK/armed" 2> /dev/null)" = "$1" ] || exit 0
touch "$DESK/paused"
while [ -e "$DESK/armed" ]; do sleep 0.05; done
"""
COMMON = {
    ".gitignore": "/build/\n*.o\n/t\n/config.h\n/table.h\n",
    "main.c": MAIN,
    "pause.sh": PAUSE,
    "probe.sh": "cat probed.* | tr -cd 0-9\n",
    "table.sh": 'sh "$1/pause.sh" build\necho "#define TABLE $(cat "$1"/row.* | tr -cd 0-9)"\n',
}
# A test passes while its file holds 1.
EDITED = {
    "lib.c": "int lib(void) { return %s; }\n",
    "plain.h": '#include "inner.tpp"\n#define PLAIN %s\n',
    "inner.tpp": "#define INNER %s\n",
    "second/hidden.h": "#define HIDDEN %s\n",
    "copied/copied.h": "#define COPIED %s\n",
    "version.h": "#define VERSION %s\n",
    "probed.h": "enum { probed = %s };\n",
    "row.h": "enum { row = %s };\n",
    "config.h.in": "#define CONFIG %s\n",
    "options.cmake": 'set(OPTION %s CACHE STRING "")\n',
    "data/value.txt": "%s\n",
    "direct.txt": "%s\n",
}
OPTIONAL = {
    "first/hidden.h": "#define HIDDEN %s\n",
    "inputs/new.json": "%s\n",
    "more/extra.c": "#error %s\n",
}

CMAKE = f"""\
cmake_minimum_required(VERSION 3.20)
project(edits C)
enable_testing()
include(options.cmake)
file(COPY copied data DESTINATION .)
file(STRINGS version.h version REGEX "define VERSION")
string(REGEX MATCH "[0-9]" version "${{version}}")
execute_process(COMMAND sh probe.sh WORKING_DIRECTORY ${{CMAKE_SOURCE_DIR}} OUTPUT_VARIABLE probed)
configure_file(config.h.in config.h)
add_custom_command(OUTPUT table.h COMMAND sh ${{CMAKE_SOURCE_DIR}}/table.sh ${{CMAKE_SOURCE_DIR}} > table.h)
file(GLOB more more/*.c)
add_executable(t main.c lib.c table.h ${{more}})
add_custom_command(TARGET t POST_BUILD COMMAND cp t t-copy)
target_include_directories(t PRIVATE first second ${{CMAKE_BINARY_DIR}})
target_compile_definitions(t PRIVATE OPTION=${{OPTION}} READ_VERSION=${{version}} PROBED=${{probed}})
foreach(name {" ".join(CASES)} write leftover)
  add_test(NAME ${{name}} COMMAND t ${{name}} ${{CMAKE_SOURCE_DIR}}/direct.txt)
endforeach()
set_tests_properties(leftover PROPERTIES DEPENDS write)
add_test(NAME copy COMMAND ${{CMAKE_BINARY_DIR}}/t-copy plain)
add_test(NAME pause COMMAND sh ${{CMAKE_SOURCE_DIR}}/pause.sh test)
file(GLOB inputs inputs/*)
foreach(input ${{inputs}})
  get_filename_component(name ${{input}} NAME_WE)
  add_test(NAME input-${{name}} COMMAND t direct ${{input}})
endforeach()
"""
MESON = f"""\
project('edits', 'c')
top = meson.current_source_dir()
flags = ['-I' + top / 'first', '-I' + top / 'second', '-DPROBED=' + run_command('sh', 'probe.sh', check: true).stdout()]
foreach name, file : {{'OPTION': 'options.cmake', 'READ_VERSION': 'version.h'}}
  flags += '-D@0@=@1@'.format(name, run_command('sh', '-c', 'tr -cd 0-9 < ' + file, check: true).stdout())
endforeach
configure_file(input: 'config.h.in', output: 'config.h', copy: true)
table = custom_target(output: 'table.h', command: ['sh', top / 'table.sh', top], capture: true)
more = run_command('sh', '-c', 'ls more/*.c', check: false).stdout().split()
t = executable('t', 'main.c', 'lib.c', table, more, c_args: flags)
foreach name : {list(CASES)}
  test(name, t, args: [name, top / 'direct.txt'], workdir: top)
endforeach
test('pause', find_program('sh'), args: [top / 'pause.sh', 'test'], timeout: 0)
"""
MAKEFILE = """\
CPPFLAGS = -Ifirst -Isecond -DPROBED=$(shell sh probe.sh) -DOPTION=$(shell tr -cd 0-9 < options.cmake) \\
  -DREAD_VERSION=$(shell tr -cd 0-9 < version.h)
t: main.o lib.o $(patsubst %.c,%.o,$(wildcard more/*.c))
\t$(CC) -o $@ $^
main.o: config.h table.h
config.h:
\tcp config.h.in $@
table.h:
\tsh table.sh . > $@
"""
SETUP = """\
import subprocess
import sys
from setuptools import setup
if "bdist_wheel" in sys.argv:
    subprocess.run(["make", "-k"], check=True)
setup(name="edits", version="1", packages=[])
"""
ONE_CELL = "build_types: [Debug]\nreruns: 0\n"
SUITES = "tests:\n  - {runner: command, name: pause, args: [sh, pause.sh, test]}\n" + "".join(
    f"  - {{runner: command, name: {name}, args: [./t, {name}, direct.txt]}}\n" for name in CASES
)
BUILD_FILES = {
    "cmake": {"CMakeLists.txt": CMAKE, "matrix.yaml": ONE_CELL},
    "cmake in copies": {"CMakeLists.txt": CMAKE + 'file(WRITE made.txt "")\n', "matrix.yaml": ONE_CELL},
    "meson": {"meson.build": MESON, "matrix.yaml": ONE_CELL},
    "make": {"Makefile": MAKEFILE, "matrix.yaml": f"builder: {{build: make}}\n{ONE_CELL}{SUITES}"},
    "pip": {
        "Makefile": MAKEFILE,
        "setup.py": SETUP,
        "matrix.yaml": f"builder: pip\npip: {{system_site_packages: on}}\n{ONE_CELL}{SUITES}",
    },
}
# What the user has run in the checkout before.
OWN_BUILDS = {
    "cmake": "cmake -B build && cmake --build build",
    "cmake in copies": "true",
    "meson": "CC=cc CXX=c++ meson setup build && ninja -C build",
    "make": "make",
    "pip": "make",
}
