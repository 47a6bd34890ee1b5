"""Tells when a cell is just as an earlier run audited it, so that the facts of that run still hold."""

from __future__ import annotations

from orchestrator.audits.context import AuditContext
from orchestrator.building import tree_record
from orchestrator.digests import digest, digest_of_texts


def inputs_digest(context: AuditContext) -> str | None:
    """A digest of the sources, the commands and all that they read. None where a build leaves that in doubt."""
    if not context.built or context.changed is not None or not context.up_to_date.issuperset(context.includes):
        return None
    record = tree_record.load(context.workspace.build)
    if not record or record.written:
        return None
    units, cell = context.units, context.workspace.cell
    read = set(map(str, context.tree.generated_files())).union(*context.includes.values())
    return digest(
        [
            record.sources_stamp,
            digest_of_texts(context.workspace.files),
            digest_of_texts(f"{path} {tree_record.current_stamp(path)}" for path in sorted(read)),
            digest_of_texts(f"{unit.directory} {unit.command}" for unit in units),
            [context.tools.surroundings(compiler) for compiler in sorted({unit.program for unit in units})],
            [str(context.workspace.root), cell.settings, context.spec.audits.model_dump(mode="json")],
            {test: sorted(programs) for test, programs in context.programs.items()},
            context.lone_programs,
        ],
        32,
    )
