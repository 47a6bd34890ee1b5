"""Which builder `init` chooses."""

import pytest

from orchestrator.init.choice import choose_builder, find_source

EXTENSION = "setup(ext_modules=[Extension('a', ['a.c'])])"


@pytest.mark.parametrize(
    ("files", "builder"),
    [
        ({"CMakeLists.txt": "", "setup.py": EXTENSION}, "cmake"),
        ({"CMakeLists.txt": "", "setup.py": "check_call(['cmake', '.'])"}, "pip"),
        ({"CMakeLists.txt": "", "pyproject.toml": 'build-backend = "scikit_build_core.build"'}, "pip"),
        ({"meson.build": "", "pyproject.toml": "build-backend = 'mesonpy'"}, "pip"),
        ({"meson.build": "", "Makefile": ""}, "meson"),
        ({"Makefile": "", "setup.py": EXTENSION}, "pip"),
        ({"Makefile": "", "pyproject.toml": "[tool.ruff]"}, "commands"),
        ({"configure.ac": ""}, "commands"),
        ({"README": ""}, None),
    ],
)
def test_the_builder_is_the_one_that_maintainers_use(tmp_path, files, builder):
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    assert choose_builder(tmp_path) == builder


@pytest.mark.parametrize(
    ("files", "source"),
    [
        (["libraries/store/Makefile", "libraries/store/tools/Makefile", "debian/Makefile"], "libraries/store"),
        (["unix/configure", "win/configure", "tools/Makefile", "compat/zlib/CMakeLists.txt"], "unix"),
        (["Makefile", "src/Makefile"], "."),
    ],
)
def test_a_makefile_further_down_is_found(tmp_path, files, source):
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("project(one)")
    assert find_source(tmp_path, None) == tmp_path / source
