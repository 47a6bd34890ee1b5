"""What the pip builder reads from a package."""

import pytest

from orchestrator.building.pip import package
from orchestrator.building.pip.builder import _full_name
from orchestrator.errors import UserError

METADATA = package.Metadata(
    "my-lib",
    [
        "numpy",
        'pytest; extra == "Test"',
        "My_Lib[fast] ; extra == 'test'",
        'numba; extra == "fast"',
        'mypy; extra == "x"',
    ],
    frozenset({"test", "fast", "x"}),
)


def names(requirements):
    return [requirement.partition(";")[0].strip() for requirement in requirements]


def test_an_extra_may_name_another_and_the_released_package_is_never_fetched():
    assert names(package.test_requirements(METADATA, package.BuildSystem(), None)) == ["numpy", "pytest", "numba"]


def test_dependency_groups_may_include_each_other():
    groups = {"dev": ["ruff", {"include-group": "Base"}], "base": ["six", {"include-group": "dev"}]}
    assert package.test_requirements(METADATA, package.BuildSystem(groups=groups), ["dev"]) == ["numpy", "ruff", "six"]


def test_a_mistyped_extra_is_refused():
    with pytest.raises(UserError, match="no extra or group 'tset'"):
        package.test_requirements(METADATA, package.BuildSystem(), ["tset"])


def test_a_requirements_file_is_read_as_users_save_it_and_without_the_package_itself(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/a.txt").write_bytes(b"\xef\xbb\xbfsix  # old\r\n\r\n-e .[test]\r\n-r b.txt\r\n")
    (tmp_path / "sub/b.txt").write_bytes(b"numpy\\\r\n<3\r\n")
    lines = package.expanded(["lit", "-r sub/a.txt"], tmp_path)
    found = package.test_requirements(METADATA, package.BuildSystem(), [], lines)
    assert (names(found[:-3]), found[-3:]) == (["numpy", "pytest", "numba"], ["lit", "six", "numpy<3"])


@pytest.mark.parametrize(("name", "said"), [("a.txt", "includes itself"), ("b.txt", "does not exist")])
def test_a_requirements_file_that_cannot_be_read_whole_is_refused(tmp_path, name, said):
    (tmp_path / "a.txt").write_text("-r a.txt\n", encoding="utf-8")
    with pytest.raises(UserError, match=said):
        list(package.expanded([f"-r {name}"], tmp_path))


@pytest.mark.parametrize("text", ["[build-system", "build-system = 1", "[build-system]\nrequires = 'setuptools'"])
def test_a_bad_pyproject_is_the_packages_fault(tmp_path, text):
    (tmp_path / "pyproject.toml").write_text(text, encoding="utf-8")
    with pytest.raises(package.BadPackageError, match=r"pyproject\.toml"):
        package.build_system(tmp_path)


def test_an_undefined_symbol_is_spelled_as_cxxfilt_spells_it():
    string = "std::basic_string<char, std::char_traits<char>, std::allocator<char> >"
    assert _full_name("_Z1fRSo") == "f(std::basic_ostream<char, std::char_traits<char> >&)"
    assert _full_name("_Z1fSt6vectorISsSaISsEE") == f"f(std::vector<{string}, std::allocator<{string} > >)"
    assert _full_name("_ZN1a3std7ostream1fEv") == "a::std::ostream::f()"
    assert _full_name("plain_c") == "plain_c"
