from pathlib import Path

from orchestrator.diagnostics.locator import Locator


def test_a_file_of_a_conan_package_has_one_name_in_all_cells(tmp_path):
    locator = Locator(tmp_path, tmp_path, tmp_path / "build")
    folders = ["/home/me/.conan2/p/b/sdkc84fa63e8ba71/p", "/ci/conan/p/sdk2f851332a3fb8/p"]
    assert {locator.portable(f"ld: {each}/lib/a.a(s.o): no") for each in folders} == {"ld: {conan}/lib/a.a(s.o): no"}
    assert {locator.name(Path(each, "include/a.h")) for each in folders} == {("{conan}/include/a.h", False)}
    assert locator.portable("/opt/p/sdk/p/a.h") == "/opt/p/sdk/p/a.h"
