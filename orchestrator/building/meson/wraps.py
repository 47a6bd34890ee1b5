"""Lets cells share the downloads of Meson's subprojects."""

from __future__ import annotations

from orchestrator.building.meson.options import subprojects_folder
from orchestrator.project import Project


def download_variables(project: Project) -> dict[str, str]:
    """Returns the variable that shares downloads, from Meson 1.3 on, unless the project has archives."""
    folder = subprojects_folder(project.source)
    if not any(folder.glob("*.wrap")) or any(folder.glob("packagecache/*")):
        return {}
    return {"MESON_PACKAGE_CACHE_DIR": str(project.out.cache("meson") / f"downloads{project.out.generation}")}
