"""The secrets of `ci.env` reach the build and the tests, and nothing that is kept."""

SECRET = 'tok-8Zq/"4711"&more+0123456789'
MATRIX = """
build_types: [Release, Debug]
reruns: 0
ci: {env: {AUTH: "Bearer ${{ secrets.KEY }}", REGION: north-north-west}}
"""
CMAKE = """
message(STATUS "using $ENV{AUTH}")
add_executable(a a.c)
add_test(NAME a COMMAND a)
add_test(NAME "named $ENV{AUTH}" COMMAND true)
add_test(NAME long COMMAND sh -c "for i in `seq 300`; do printenv AUTH; done; false")
"""
MAIN = """
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
int main(void) {
  fprintf(stderr, "%s in %s\\n", getenv("AUTH") + 7, getenv("REGION"));
  assert(!getenv("AUTH"));
}
"""


def test_no_result_log_or_report_holds_a_secret(project):
    project.write({"a.c": MAIN}).cmake(CMAKE, matrix=MATRIX).commit()
    history = project.folder.with_name("history")
    run = project("run", "--history", str(history), env={"AUTH": f"Bearer {SECRET}", "REGION": "north-north-west"})
    assert "*** in north-north-west" in run.only("assertion")["output"]
    assert "using Bearer ***" in (project.out / "cells/Debug/logs/configure.log").read_text()
    kept = [*project.out.glob("*.*"), *project.out.glob("cells/*/*"), *project.out.glob("cells/*/logs/**/*")]
    texts = {path: path.read_text() for path in [*kept, *history.iterdir()] if path.is_file()} | {"screen": run.output}
    assert [path for path, text in texts.items() if any(part in text for part in ("8Zq", "4711", "3456789"))] == []
    assert not list(project.out.glob("cells/*/logs-hold-secrets"))
    assert project("report").only("assertion")["id"] == run.only("assertion")["id"]
