import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.delivery

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, which is built from a copy."""
    folder = tmp_path_factory.mktemp("package")
    for name in ("orchestrator", "templates"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", folder], check=True, capture_output=True)
    return next(folder.glob("dist/*.whl"))


def test_the_wheel_is_whole_and_runs_the_example_outside_the_checkout(wheel, project, tmp_path):
    ours = {f"orchestrator/templates/{path.name}" for path in (ROOT / "templates").iterdir() if path.is_file()}
    ours |= {path.relative_to(ROOT).as_posix() for path in (ROOT / "orchestrator").rglob("*.py")}
    ours |= {path.relative_to(ROOT).as_posix() for path in (ROOT / "orchestrator").rglob("tables/*.txt")}
    with zipfile.ZipFile(wheel) as archive:
        assert ours <= set(archive.namelist())
        archive.extractall(tmp_path / "installed")
    shutil.copytree(ROOT / "examples", project.folder / "examples")
    shutil.copy(ROOT / "matrix.yaml", project.folder)

    # -S leaves out the editable install, so only the wheel can supply the package.
    path = f"{tmp_path / 'installed'}:{sysconfig.get_path('purelib')}"
    run = project.call(sys.executable, "-S", "-m", "orchestrator", "run", env={"PYTHONPATH": path})
    assert (run.code, len(run.report["cells"])) == (0, 8), run
    assert [(finding["kind"], finding["known"], len(finding["tests"])) for finding in run.findings()] == [
        ("compile", True, 1),
        ("link", True, 1),
        ("assertion", True, 4),
        ("assertion", True, 1),
        ("test", True, 1),
        ("layout", True, 0),
        ("macro-policy", True, 0),
        ("side-effect", True, 0),
    ]
    # Only a machine that lacks a backend's compiler needs the entry for that gap.
    assert run.output.count("matches nothing") == (0 if run.report["gaps"] else 1)
