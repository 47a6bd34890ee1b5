import pytest

from orchestrator.audits.code_text import identifiers, read_code


@pytest.mark.parametrize("rows", [500, 50_000])
def test_code_around_a_table_keeps_its_lines_and_follows_an_edit(tmp_path, rows):
    file = tmp_path / "data.c"
    for name in ("first", "second"):
        file.write_text("T table[] = {\n" + '  {1.5, "15"},\n' * rows + f"}};\nint {name}(void);\n")
        assert read_code(file).split("\n")[rows + 2] == f"int {name}(void);"
        assert identifiers(file) == {"T", "table", "int", name, "void"}
