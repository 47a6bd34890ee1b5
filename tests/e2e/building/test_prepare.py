import pytest

MAIN = '#include <assert.h>\n#include "height.h"\nint main(void) {\n  assert(HEIGHT < 20);\n  return 0;\n}\n'
SCRIPT = """
    mkdir "$2"
    echo "#define HEIGHT $(cat "$3") /* $1 */" > "$2/height.h"
    echo "$1" >> "$4"
"""
BUILDERS = {
    "cmake": {
        "CMakeLists.txt": """
            cmake_minimum_required(VERSION 3.20)
            project(tiny C)
            add_executable(main main.c)
            target_include_directories(main PRIVATE ${CMAKE_BINARY_DIR}/deps)
        """
    },
    "meson": {
        "meson.build": """
            project('tiny', 'c')
            executable('main', 'main.c', c_args: '-I' + meson.current_build_dir() / 'deps')
        """
    },
    "{build: make}": {"Makefile": "main: main.c\n\t$(CC) -Ideps -o main main.c\n"},
}


@pytest.mark.parametrize("builder", BUILDERS)
def test_prepare_runs_for_each_new_tree_and_again_once_what_it_read_has_changed(project, tmp_path, builder):
    height, calls = tmp_path / "height of it", tmp_path / "calls"
    height.write_text("10")
    matrix = f"""
        builder: {builder}
        build_types: [RelWithAsserts]
        prepare: sh deps.sh {{build_type}} {{build}}/deps "{height}" {calls}
        tests: [{{runner: command, args: ["{{build}}/main"]}}]
    """
    project.write(BUILDERS[builder] | {"matrix.yaml": matrix, "main.c": MAIN, "deps.sh": SCRIPT})
    assert [project("run").code, project("run").code] == [0, 0]
    assert calls.read_text() == "RelWithDebInfo\n"
    height.write_text("30")
    assert project("run").only("assertion")["location"]["line"] == 4


@pytest.mark.parametrize(
    ("matrix", "code", "says"),
    [
        ("prepare: \"echo 'ERROR: no such package'; echo bye; exit 1\"", 3, "`prepare` failed: no such package"),
        ("prepare: [no-such-manager, install]", 2, "'no-such-manager' was not found"),
        ('cmake: {CMAKE_TOOLCHAIN_FILE: "$env{NO_SUCH_ROOT}/t.cmake"}', 2, "NO_SUCH_ROOT is not set"),
    ],
)
def test_what_keeps_a_cell_from_its_dependencies_is_named(project, matrix, code, says):
    run = project.cmake("", "NONE", matrix=f"build_types: [Debug]\n{matrix}\n")("run")
    assert run.code == code
    assert says in run.output
