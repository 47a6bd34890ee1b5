"""As much of GitHub as the generated workflows use, kept in the folder that $HUB names.

`runs/<id>.json` describes a run, `artifacts/<id>/<name>/` holds an artifact, and `caches/` the caches.
A file in `faults/` makes something go wrong: `api`, `upload-<name>` or `download-<name>`.
"""

import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from fnmatch import fnmatchcase
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, quote, urlsplit

REPOSITORY_ID = 1
TOKEN = "dummy"


def add_run(hub, number, event, path, branch="main", repository=REPOSITORY_ID, expired=False):
    run = {"id": number, "event": event, "path": path, "head_branch": branch, "head_repository_id": repository}
    (hub / "runs").mkdir(parents=True, exist_ok=True)
    (hub / "runs" / f"{number}.json").write_text(json.dumps(run | {"expired": expired}))


def _answer(hub, url):
    route, query = urlsplit(url).path.split("/")[4:], parse_qs(urlsplit(url).query)
    if not route:
        return {"id": REPOSITORY_ID, "default_branch": "main"}
    if route[:2] == ["actions", "runs"]:
        return json.loads((hub / "runs" / f"{route[2]}.json").read_text())
    artifacts = []
    # Oldest first, since GitHub promises no order.
    for number in sorted(int(path.parent.name) for path in hub.glob(f"artifacts/*/{query['name'][0]}")):
        run = json.loads((hub / "runs" / f"{number}.json").read_text())
        origin = {key: run[key] for key in ("id", "head_branch", "head_repository_id")}
        artifacts.append(
            {"id": number, "created_at": f"{number:09}", "expired": run["expired"], "workflow_run": origin}
        )
    size, page = int(query["per_page"][0]), int(query["page"][0])
    return {"artifacts": artifacts[size * (page - 1) : size * page]}


@contextmanager
def api(hub):
    """Serves the REST API on the loopback address, and gives its URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if (hub / "faults/api").exists() or self.headers["Authorization"] != f"Bearer {TOKEN}":
                self.send_error(503)
                return
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(_answer(hub, self.path)).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def with_api(hub, *act):
    with api(hub) as url:
        sys.exit(subprocess.call([*act, "--env", f"GITHUB_API_URL={url}"]))


def upload(hub, name, path):
    source, target = Path(path), hub / "artifacts" / os.environ["GITHUB_RUN_ID"] / name
    base = source if source.is_dir() else source.parent
    found = [file for file in (source, *source.rglob("*")) if file.is_file() and not file.name.startswith(".")]
    if not found or set(name) & set('":<>|*?/\\'):
        sys.exit(f"cannot upload {path} as {name}")
    if (hub / "faults" / f"upload-{name}").exists():
        return  # lost without a word, so that only the missing result can fail the run
    for file in found:
        (target / file.relative_to(base)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target / file.relative_to(base))


def download(hub, name, pattern, path, run, token):
    if run and token != TOKEN:
        sys.exit("another run's artifacts need a token")
    folder = hub / "artifacts" / (run or os.environ["GITHUB_RUN_ID"])
    found = [each for each in folder.glob("*") if fnmatchcase(each.name, name or pattern)]
    if name and (not found or (hub / "faults" / f"download-{name}").exists()):
        sys.exit(f"cannot download {name}")
    for each in found:
        shutil.copytree(each, Path(path, each.name if found[1:] else ""), dirs_exist_ok=True)


def save(hub, key, path):
    shutil.copytree(path, hub / "caches" / quote(key, safe=""))


def restore(hub, prefix, path):
    if found := sorted(hub.glob(f"caches/{quote(prefix, safe='')}*")):
        shutil.copytree(found[-1], path)


if __name__ == "__main__":
    commands = {function.__name__: function for function in (with_api, upload, download, save, restore)}
    commands[sys.argv[1]](Path(os.environ["HUB"]), *sys.argv[2:])
