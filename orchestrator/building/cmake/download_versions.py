"""Asks a server what a tag, a branch or an address stands for now, without downloading it."""

from __future__ import annotations

import os
import re
import ssl
import urllib.error
import urllib.request
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from orchestrator import process
from orchestrator.building.cmake.download_request import Request
from orchestrator.digests import digest

UNKNOWN = ""
"""The version of what has to be downloaded to tell whether it has changed."""
_SECONDS = 20
_LOGINS = {"HTTP_USERNAME", "HTTP_PASSWORD", "HTTP_HEADER", "NETRC", "CMAKE_NETRC"}
_PLAIN_PROXY = re.compile(r"(http://)?[^/\[]*/?")


def git_program(request: Request) -> str:
    return request.settings.get("GIT_EXECUTABLE") or "git"


def _of_reference(request: Request) -> str | None:
    # git matches the end of a name, so this also covers `origin/main`, `refs/tags/v1` and `main~1`.
    name = re.split(r"[~^]|@\{", request.option("GIT_TAG") or "master")[0].rpartition("/")[2]
    if name in ("@", request.option("GIT_REMOTE_NAME") or "origin"):
        name = "HEAD"
    config = list(request.options.get("GIT_CONFIG", []))
    if verify := request.option("TLS_VERIFY") or request.settings.get("CMAKE_TLS_VERIFY"):
        config.append(f"http.sslVerify={verify.upper() not in ('0', 'OFF', 'NO', 'N', 'FALSE')}")
    options = [word for entry in config for word in ("-c", entry)]
    argv = [git_program(request), *options, "ls-remote", "--", request.repository, name]
    # Outside any repository, whose settings a clone would not have either.
    step = process.capture(argv, cwd=Path("/"), env=os.environ, timeout=_SECONDS)
    return digest(step.out) if step.ok else None


class _Redirects(urllib.request.HTTPRedirectHandler):
    """Follows a redirect with HEAD again. Python before 3.13 would turn it into a GET."""

    def redirect_request(self, *arguments: Any, **named: Any) -> urllib.request.Request | None:
        if redirected := super().redirect_request(*arguments, **named):
            redirected.method = "HEAD"
        return redirected


def _of_address(request: Request) -> str | None:
    url, known = urlsplit(request.option("URL")), urllib.request.getproxies()
    proxies = {scheme: proxy for scheme in ("http", "https") if (proxy := known.get(scheme) or known.get("all"))}
    if not all(map(_PLAIN_PROXY.fullmatch, proxies.values())):
        return UNKNOWN
    opener = urllib.request.build_opener(urllib.request.ProxyHandler(proxies), _Redirects)
    public = url._replace(netloc=url.netloc.rpartition("@")[2])
    try:
        with opener.open(urllib.request.Request(public.geturl(), method="HEAD"), timeout=_SECONDS) as response:
            headers = response.headers
    except urllib.error.HTTPError as error:
        return None if error.code in (429, 500, 502, 503, 504) else UNKNOWN
    except OSError as error:
        return UNKNOWN if isinstance(getattr(error, "reason", None), ssl.SSLError) else None
    except (HTTPException, ValueError):
        return UNKNOWN
    # Without its login, the answer may be about a page that asks for one.
    if public != url or not _LOGINS.isdisjoint([*request.options, *request.settings]):
        return UNKNOWN
    tag, changed = headers["ETag"], headers["Last-Modified"]
    # A file of this very second may change again, and keep its time.
    if not (tag or changed) or (changed and changed == headers["Date"]):
        return UNKNOWN
    return digest([tag, changed, headers["Content-Length"]])


def current_version(request: Request) -> str | None:
    """Returns a text that changes whenever the content does, or `UNKNOWN`, or None if the server gave no answer."""
    if request.is_pinned:
        return "pinned"
    return _of_reference(request) if request.repository else _of_address(request)
