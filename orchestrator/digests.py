"""Short digests that are the same on every machine."""

from __future__ import annotations

import hashlib
import json


def digest(value: object, length: int = 16) -> str:
    data = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True, default=str).encode()
    return hashlib.sha256(data).hexdigest()[:length]
