"""Habits of released projects that once tripped buildparity up, each cut down to a few lines."""

ONE_CELL = "build_types: [Debug]\n"


def test_a_package_that_only_the_feature_summary_misses_is_named(project):
    body = """
        include(FeatureSummary)
        find_package(Spare QUIET)
        find_package(Absent MODULE)
        set_package_properties(Absent PROPERTIES TYPE REQUIRED DESCRIPTION "A test framework")
        feature_summary(WHAT ALL FATAL_ON_MISSING_REQUIRED_PACKAGES)
    """
    run = project.cmake(body, languages="NONE", matrix=ONE_CELL)("run")
    assert run.only("configure")["details"] == ["Required packages that were not found: Absent."]


def test_reading_a_targets_location_gets_the_advice_for_dropped_policies(project):
    body = """
        add_executable(tool tool.c)
        get_target_property(path tool LOCATION)
    """
    run = project.cmake(body, matrix=ONE_CELL).write({"tool.c": "int main(void) {}"})("run")
    assert "cmake_program" in run.only("configure")["details"][0]


def test_programs_outside_all_are_built_where_testing_is_enabled_in_a_subfolder_only(project):
    project.write(
        {
            "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(tiny C)\nadd_subdirectory(tests)\n",
            "tests/CMakeLists.txt": """
                enable_testing()
                add_executable(one EXCLUDE_FROM_ALL one.c)
                add_test(NAME one COMMAND one)
            """,
            "tests/one.c": "int main(void) {}",
        }
    )
    assert project("init").code == 0
    assert project("run", "--cell", "Debug").tests("Debug") == {"one": "passed"}


def test_the_compilations_of_an_interrupted_build_are_not_counted_in_the_next(project):
    project.cmake("add_library(one one.c)", matrix=ONE_CELL + "tests: []\n")
    project.write({"one.c": "int one;"})("report")
    project.write({".buildparity/cells/Debug/logs/ccache.log": "# one.c\ncache_miss\n" * 5})
    assert project("run").report["cells"][0]["compiled"]["compilations"] <= 1
