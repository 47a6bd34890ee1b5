"""`buildparity schema`."""

from __future__ import annotations

import json

import click

from orchestrator.matrix.config import Spec


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of matrix.yaml, for editors."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    click.echo(json.dumps(dialect | Spec.model_json_schema() | {"title": "buildparity matrix"}, indent=2))
