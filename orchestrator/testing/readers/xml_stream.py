"""What the readers of XML results share."""

from __future__ import annotations

from pathlib import Path
from xml.parsers import expat

from orchestrator.errors import UserError
from orchestrator.testing.cases import open_results

_CHUNK = 1 << 20


def parse_xml(parser: expat.XMLParserType, path: Path) -> None:
    """Gives a file of results to a parser, piece by piece."""

    def refuse_entity(*_declaration: object) -> None:
        raise UserError(f"{path} declares XML entities, which can expand without bound. Test results need none.")

    parser.EntityDeclHandler = refuse_entity
    with open_results(path) as stream:
        try:
            # Some tools, and pasting, put blank lines before the XML declaration.
            chunk = stream.read(_CHUNK).lstrip()
            while chunk:
                parser.Parse(chunk)
                chunk = stream.read(_CHUNK)
            parser.Parse(b"", True)
        except (expat.ExpatError, LookupError, ValueError) as error:  # The last two: an encoding that expat lacks.
            raise UserError(f"{path} is truncated or is not well-formed XML: {error}.") from error


def with_escapes(output: str) -> str:
    """Restores the terminal escapes that CTest and pytest spell out for XML, so that `clean` can drop them."""
    return output.replace("[NON-XML-CHAR-0x1B]", "\x1b").replace("#x1B[", "\x1b[")
