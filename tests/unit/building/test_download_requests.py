import pytest

from orchestrator.building.cmake.download_request import split
from orchestrator.building.cmake.downloads import without_logins


def test_the_other_arguments_stay_as_they_are_written():
    patch = r"PATCH_COMMAND;sh;-c;a\;b <SOURCE_DIR>;;COMMAND;true"
    request, rest = split(f"GIT_REPOSITORY;git@host:a;{patch};GIT_SUBMODULES;;GIT_TAG;BUILD_7;SOURCE_SUBDIR;c", {})
    assert request.options == {"GIT_REPOSITORY": ["git@host:a"], "GIT_SUBMODULES": [""], "GIT_TAG": ["BUILD_7"]}
    assert ";".join(rest) == f"{patch};SOURCE_SUBDIR;c"


@pytest.mark.parametrize(
    "arguments",
    [
        "URL;/a/b.tgz",
        "URL;file:///a/b.tgz",
        "URL;http://a/b;http://c/d",
        "URL;http://a/b;DOWNLOAD_DIR;/c",
        "URL;http://a/b;TIMEOUT;1;A_LATER_KEYWORD;ON",
        "URL;http://a/${b}",
        "GIT_REPOSITORY;../a",
        "GIT_REPOSITORY;/a;DOWNLOAD_COMMAND;true",
        "GIT_REPOSITORY;/a;PATCH_COMMAND;true;GIT_LATER;ON",
    ],
)
def test_what_is_local_or_not_understood_is_left_to_cmake(arguments):
    assert split(arguments, {}) is None


@pytest.mark.parametrize(
    ("arguments", "is_pinned"),
    [
        (f"GIT_REPOSITORY;/a;GIT_TAG;{'a' * 40}", True),
        ("GIT_REPOSITORY;/a;GIT_TAG;20240101", False),
        ("URL;http://a/b;http://c/d;URL_MD5;1", True),
        ("URL;http://a/b", False),
    ],
)
def test_only_a_hash_pins(arguments, is_pinned):
    assert split(arguments, {})[0].is_pinned == is_pinned


def test_the_key_follows_what_is_downloaded_and_not_the_patch_or_the_programs():
    def key(more, **settings):
        return split(f"GIT_REPOSITORY;/a;{more}", settings)[0].key

    assert key("GIT_TAG;v1") == key("PATCH_COMMAND;true;GIT_TAG;v1", CMAKE_COMMAND="/b")
    assert len({key("GIT_TAG;v1"), key("GIT_TAG;v2"), key("GIT_TAG;v1", CMAKE_TLS_VERIFY="OFF")}) == 3


def test_logins_are_masked():
    printed = "'https://me:p@ss@host/a@1.zip?v=1&private_token=abc&b=2' failed\n Authorization: Basic abc\nkey=1"
    masked = "'https://***@host/a@1.zip?v=1&private_token=***&b=2' failed\n Authorization: ***\nkey=1"
    assert without_logins(printed) == masked
