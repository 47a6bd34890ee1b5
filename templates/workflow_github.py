"""Calls to GitHub's REST API for the workflow's repository."""

import http.client
import json
import os
import re
import time
import urllib.error
import urllib.request

ATTEMPTS = 4
LONGEST_WAIT = 600


def rate_limit_wait(error, message, attempt):
    """The seconds that GitHub asks for. None if the refusal has another cause."""
    if error.code not in (403, 429):
        return None
    if error.headers.get("retry-after", "").isdigit():
        return int(error.headers["retry-after"])
    if error.headers.get("x-ratelimit-remaining") == "0":
        return max(0, int(error.headers.get("x-ratelimit-reset", 0)) - time.time()) + 1
    return 60 * 2**attempt if error.code == 429 or "rate limit" in message.lower() else None


def exchange(method, url, data=None):
    """The answer, and its Link header."""
    headers = {"Authorization": f"Bearer {os.environ['TOKEN']}", "Accept": "application/vnd.github+json"}
    call = urllib.request.Request(url, data and json.dumps(data).encode(), headers, method=method)
    for attempt in range(ATTEMPTS):
        # A POST that got no clear answer may have taken effect, and would then be there twice.
        wait = None if method == "POST" else attempt
        try:
            with urllib.request.urlopen(call, timeout=60) as answer:
                return json.load(answer), answer.headers.get("Link", "")
        except urllib.error.HTTPError as error:
            trouble = f"status {error.code}, {error.read(500)!r}"
            if error.code < 500:
                wait = rate_limit_wait(error, trouble, attempt)
        except (OSError, ValueError, http.client.HTTPException) as error:
            trouble = repr(error)
        if wait is None or wait > LONGEST_WAIT or attempt == ATTEMPTS - 1:
            break
        time.sleep(wait)
    raise SystemExit(f"::error::GitHub did not take {method} {url}: {trouble}")


def address(path):
    return f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}{path}"


def request(method, path, data=None):
    if method != "GET":
        time.sleep(1)  # as GitHub asks between writes
    return exchange(method, address(path), data)[0]


def every(path, key=None):
    """The items of all pages. `key` names their list, where a page is an object."""
    url = address(path)
    while url:
        page, links = exchange("GET", url)
        yield from page[key] if key else page
        following = re.search(r'<([^>]*)>; *rel="next"', links)
        url = following and following[1]
        if url and not url.startswith(f"{os.environ['GITHUB_API_URL']}/"):
            raise SystemExit("::error::The link to the next page leads away from GitHub's API.")
