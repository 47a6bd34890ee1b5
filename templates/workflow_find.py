"""Finds the newest copy of an artifact that the nightly made on the default branch."""

import json
import os
from pathlib import Path

from workflow_github import every, request

env = os.environ


def is_from_the_nightly(copy):
    # Any pull request can upload under this name, also from a fork's branch with the same name as ours.
    origin = copy.get("workflow_run") or {}
    if (origin.get("head_repository_id"), origin.get("head_branch")) != (repository["id"], branch):
        return False
    if str(origin["id"]) == env["GITHUB_RUN_ID"]:  # a rerun starts from what the first attempt found
        return False
    run = request("GET", f"/actions/runs/{origin['id']}")
    return run["event"] in ("schedule", "workflow_dispatch") and run["path"].partition("@")[0] == env["NIGHTLY"]


def recency(copy):
    # By the run's number, which a rerun of an old nightly keeps.
    return (copy.get("workflow_run") or {}).get("id", 0), copy["created_at"], copy["id"]


repository = request("GET", "")
branch = repository["default_branch"]
copies = every(f"/actions/artifacts?name={env['ARTIFACT']}&per_page=100", "artifacts")
ordered = sorted(copies, key=recency, reverse=True)
newest = next(filter(is_from_the_nightly, ordered), None)
with Path(env["GITHUB_OUTPUT"]).open("a") as outputs:
    print(f"on_default_branch={json.dumps(env['GITHUB_REF'] == f'refs/heads/{branch}')}", file=outputs)
    if not newest:
        print(f"::notice::No nightly has left {env['ARTIFACT']} yet, so every finding counts as new.")
    elif newest["expired"]:
        print(f"::warning::The last {env['ARTIFACT']} has expired, so every finding counts as new.")
    else:
        print(f"run={newest['workflow_run']['id']}", file=outputs)
