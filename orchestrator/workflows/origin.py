"""Where the running buildparity was installed from, as pip records it in `direct_url.json`."""

from __future__ import annotations

import json
import re
from importlib import metadata
from typing import Any


def _requirement(origin: dict[str, Any]) -> str | None:
    # A password must not reach a committed file, and a query may hold one.
    url = re.sub(r"^(https?://)[^/]*@", r"\1", origin["url"])
    fragments = [f"subdirectory={origin['subdirectory']}"] if "subdirectory" in origin else []
    if "?" in url:
        return None
    if checkout := origin.get("vcs_info"):
        url = f"{checkout['vcs']}+{url}@{checkout['commit_id']}"
    elif not url.startswith(("http://", "https://")):
        return None
    elif checksum := origin.get("archive_info", {}).get("hashes", {}).get("sha256"):
        fragments.insert(0, f"sha256={checksum}")
    return f"buildparity @ {url}" + (f"#{'&'.join(fragments)}" if fragments else "")


def own_requirement() -> str | None:
    """The pip requirement for this very buildparity. None if it came from a folder, a file or an index."""
    try:
        return _requirement(json.loads(metadata.distribution("buildparity").read_text("direct_url.json") or ""))
    except (metadata.PackageNotFoundError, ValueError, KeyError):
        return None
