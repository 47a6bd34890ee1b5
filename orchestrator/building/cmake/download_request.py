"""Splits FetchContent's arguments into those that say what to download, and the rest."""

from __future__ import annotations

import re
from dataclasses import dataclass

from orchestrator.digests import digest

_OF_DOWNLOAD = re.compile(
    r"URL(_HASH|_MD5)?|DOWNLOAD_(NAME|NO_PROGRESS)|(INACTIVITY_)?TIMEOUT|HTTP_(USERNAME|PASSWORD|HEADER)|NETRC(_FILE)?"
    r"|TLS_(VERSION|VERIFY|CAINFO)"
    r"|GIT_(REPOSITORY|TAG|REMOTE_NAME|SUBMODULES(_RECURSE)?|SHALLOW|PROGRESS|CONFIG|REMOTE_UPDATE_STRATEGY)"
)
_OF_OTHER_WAYS = re.compile(r"DOWNLOAD_(COMMAND|DIR|NO_EXTRACT)|LIST_SEPARATOR|(GIT|SVN|HG|CVS)_[A-Z_]+")
# DOWNLOAD_NO_EXTRACT is among these arguments only before CMake 3.18, which leaves the file where it was downloaded.
_OF_OTHER_STEPS = re.compile(
    r"(UPDATE|PATCH)_COMMAND|UPDATE_DISCONNECTED|SOURCE_SUBDIR|DOWNLOAD_EXTRACT_TIMESTAMP|PREFIX|DEPENDS"
    r"|(TMP|STAMP|LOG|INSTALL)_DIR|CMAKE_\w*ARGS|BUILD_(IN_SOURCE|ALWAYS|BYPRODUCTS)|EXCLUDE_FROM_ALL"
    r"|LOG_(DOWNLOAD|UPDATE|PATCH|CONFIGURE|BUILD|INSTALL|TEST|MERGED_STDOUTERR|OUTPUT_ON_FAILURE)"
    r"|EXTERNALPROJECT_INTERNAL_ARGUMENT_SEPARATOR"
)
# CMake would expand these once more, in some of its versions.
_EXPANDED = re.compile(r'[\\"<;]|\$\w*\{')
_REPOSITORY = re.compile(r"/|[^/]+:")
_TAKE_LISTS = ("URL", "HTTP_HEADER", "GIT_SUBMODULES", "GIT_CONFIG")
_PROGRAMS = ("CMAKE_COMMAND", "CMAKE_VERSION", "CMAKE_MAKE_PROGRAM", "GIT_EXECUTABLE")


@dataclass(frozen=True)
class Request:
    """One download."""

    options: dict[str, list[str]]
    """The values of each of ExternalProject's keywords."""
    settings: dict[str, str]
    """CMake's variables, and NO_EXTRACT for a file that is used as it is."""

    def option(self, keyword: str) -> str:
        return next(iter(self.options.get(keyword, [])), "")

    @property
    def repository(self) -> str:
        return self.option("GIT_REPOSITORY")

    @property
    def is_pinned(self) -> bool:
        """Whether a hash fixes the content, so that the server need not be asked again."""
        if self.repository:
            return bool(re.fullmatch(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", self.option("GIT_TAG")))
        return bool(self.option("URL_HASH") or self.option("URL_MD5"))

    @property
    def can_be_shared(self) -> bool:
        if any(len(values) > 1 for keyword, values in self.options.items() if keyword not in _TAKE_LISTS):
            return False  # one of them is a keyword that is not known here
        if any(_EXPANDED.search(value) for values in self.options.values() for value in values):
            return False
        if self.repository:
            return bool(_REPOSITORY.match(self.repository)) and "NO_EXTRACT" not in self.settings
        urls = self.options.get("URL", [])
        schemes = ("http://", "https://", "ftp://") if self.is_pinned else ("http://", "https://")
        return bool(urls) and all(url.startswith(schemes) for url in urls) and (self.is_pinned or len(urls) == 1)

    @property
    def key(self) -> str:
        """Names the download in the cache. It is a hash, as an address may hold a password."""
        return digest([self.options, {name: self.settings[name] for name in self.settings.keys() - _PROGRAMS}], 32)


def split(arguments: str, settings: dict[str, str]) -> tuple[Request, list[str]] | None:
    """Returns the download in a CMake list, and the list's other items as they are written.

    Returns None for what is no download, or one that CMake has to do by itself.
    """
    options: dict[str, list[str]] = {}
    values = rest = list[str]()
    for word in re.split(r"(?<!\\);", arguments):
        if _OF_DOWNLOAD.fullmatch(word):
            values = options.setdefault(word, [])
        elif _OF_OTHER_WAYS.fullmatch(word):
            return None
        else:
            values = rest if _OF_OTHER_STEPS.fullmatch(word) else values
            values.append(word)
    request = Request(options, settings)
    return (request, rest) if request.can_be_shared else None
