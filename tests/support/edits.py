"""Reuse against new: after each random edit, a reused tree must give the findings that a new checkout gives."""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from tests.support.edited_project import BUILD_FILES, COMMON, EDITED, OPTIONAL, OWN_BUILDS
from tests.support.harm import changes_in
from tests.support.launching import launch


class Tally(NamedTuple):
    """How many edits were tried, how many kept the tree, and where it differed from a new one."""

    edits: int
    reused: int
    mismatches: list[str]


def _git(folder: Path, *args: str) -> None:
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.org"]
    subprocess.run(["git", *identity, *args], cwd=folder, check=True, capture_output=True)


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def _flipped(path: Path, template: str) -> str:
    return template % ("2" if path.read_text(encoding="utf-8") == template % "1" else "1")


def _edit(folder: Path, chance: random.Random, branches: list[str]) -> str:
    """Makes one change, and says which."""
    kind = chance.choice(["edit", "edit", "backdate", "keep the time", "touch", "break", "add or remove", "switch"])
    if kind == "switch":
        _git(folder, "checkout", "-qb", f"left-{len(branches)}")
        _git(folder, "add", "-A", ":!made.txt")
        _git(folder, "commit", "-qm", "work", "--allow-empty")
        _git(folder, "checkout", "-q", target := chance.choice(branches))
        branches.append(f"left-{len(branches)}")
        return f"switch to {target}"
    if kind == "add or remove":
        name = chance.choice(list(OPTIONAL))
        if (folder / name).exists():
            (folder / name).unlink()
        else:
            _write(folder / name, OPTIONAL[name] % "2")
        return f"{kind} {name}"
    if kind == "break":
        is_broken = "oops" in (folder / "lib.c").read_text(encoding="utf-8")
        _write(folder / "lib.c", EDITED["lib.c"] % ("1" if is_broken else "oops"))
        return "break or mend lib.c"
    name = chance.choice([*EDITED, "plain.h", "inner.tpp", "lib.c"])
    path = folder / name
    before = path.stat().st_mtime_ns
    if kind == "touch":
        path.touch()
    else:
        _write(path, _flipped(path, EDITED[name]))
    if kind == "backdate":
        os.utime(path, (1e9, 1e9))
    if kind == "keep the time":
        os.utime(path, ns=(before, before))
    return f"{kind} {name}"


def _disturb(folder: Path, chance: random.Random, env: dict[str, str]) -> tuple[str, str]:
    """Saves a file or kills the run while it builds or tests. Says which, and what that run did wrong, if anything."""
    desk, stage = Path(env["DESK"]), chance.choice(["build", "test"])
    name = chance.choice(list(EDITED)) if chance.random() < 0.6 else None
    (desk / "paused").unlink(missing_ok=True)
    (desk / "armed").write_text(stage)
    argv, quiet = [sys.executable, "-m", "orchestrator", "run"], subprocess.DEVNULL
    with subprocess.Popen(argv, cwd=folder, env=env, stdout=quiet, stderr=quiet) as run:
        while run.poll() is None and not (desk / "paused").exists():
            time.sleep(0.02)
        has_paused = run.poll() is None
        if name:
            _write(folder / name, _flipped(folder / name, EDITED[name]))
        else:
            run.kill()
        (desk / "armed").unlink()
    what = f"{f'save {name}' if name else 'kill'} during the {stage}"
    if not (name and has_paused):
        return what, ""
    gaps = json.loads((folder / ".buildparity/report.json").read_bytes())["gaps"]
    return what, "" if any(gap["blocks"] and name in gap["reason"] for gap in gaps) else "the edit was not noticed"


def _outcome(folder: Path, env: dict[str, str]) -> object:
    with changes_in(folder, [], ["made.txt"]) as harmed:
        done = launch(["run"], folder, env)
    if done.returncode not in (0, 1) or harmed:
        sys.exit(f"exit {done.returncode} in {folder}, which changed {harmed}:\n{done.stdout}{done.stderr}")
    report = json.loads((folder / ".buildparity/report.json").read_bytes())
    findings = [(finding["id"], finding["tests"]) for finding in report["findings"]]
    return done.returncode, findings, report["cells"][0]["tests"], report["gaps"]


def _outcome_when_new(folder: Path, env: dict[str, str]) -> object:
    with tempfile.TemporaryDirectory() as scratch:
        left_out = shutil.ignore_patterns(".buildparity", "made.txt")
        copy = shutil.copytree(folder, Path(scratch, "copy"), ignore=left_out)
        _git(copy, "clean", "-qfdX")
        return _outcome(copy, env | {"CCACHE_DISABLE": "1", "BUILDPARITY_SHARE_CHECKS": "off"})


def compare(folder: Path, builder: str, seed: object, edits: int, env: dict[str, str]) -> Tally:
    """`folder` is new, and gets a checkout in which the user has built before."""
    env = env | {"DESK": str(folder / "desk"), "PIP_NO_INDEX": "1"}
    (folder / "desk").mkdir()
    folder /= "checkout"
    for name, text in (COMMON | BUILD_FILES[builder] | {name: text % "1" for name, text in EDITED.items()}).items():
        _write(folder / name, text)
    for command in (["init", "-qb", "main"], ["add", "-A"], ["commit", "-qm", "start"]):
        _git(folder, *command)
    subprocess.run(OWN_BUILDS[builder], shell=True, cwd=folder, env=env, check=True, capture_output=True)
    _outcome(folder, env)
    chance, branches, reused, mismatches = random.Random(f"{seed} {builder}"), ["main"], 0, []
    tree = folder / ".buildparity/cells/Debug/build/.buildparity-tree"
    for number in range(edits):
        # It goes when the tree does.
        (tree / "old").touch()
        what, wrong = _disturb(folder, chance, env) if number % 3 == 2 else (_edit(folder, chance, branches), "")
        old, new = _outcome(folder, env), _outcome_when_new(folder, env)
        reused += (tree / "old").exists()
        if wrong or old != new:
            wrong = wrong or f"{old} in the old tree, {new} in a new one"
            mismatches.append(f"{builder}, seed {seed}, edit {number} ({what}): {wrong}")
    return Tally(edits, reused, mismatches)
