"""Protocols: the ways in which a program that runs many tests lists them, selects them and reports on them."""

from __future__ import annotations

import mmap
from pathlib import Path

from orchestrator.testing.protocols.automake import Automake
from orchestrator.testing.protocols.base import Protocol, Reading
from orchestrator.testing.protocols.boost import BoostTest
from orchestrator.testing.protocols.catch2 import Catch2
from orchestrator.testing.protocols.doctest import Doctest
from orchestrator.testing.protocols.googletest import GoogleTest
from orchestrator.testing.protocols.prove import Prove
from orchestrator.testing.protocols.qt import QtTest
from orchestrator.testing.protocols.tap import Tap
from orchestrator.testing.transcripts import Transcript

# The harnesses come first, as their output may quote that of the programs which they run.
PROTOCOLS = (Automake(), Prove(), GoogleTest(), Doctest(), Catch2(), BoostTest(), QtTest(), Tap())
_MARKERS = {marker for protocol in PROTOCOLS for marker in protocol.markers}


def may_hold_tests(transcript: Transcript) -> bool:
    return bool(transcript.markers(_MARKERS))


def read_tests(transcript: Transcript) -> tuple[Protocol, Reading] | None:
    """The protocol that an output follows, and what it says."""
    found = transcript.markers(_MARKERS)
    for protocol in PROTOCOLS:
        if found.intersection(protocol.markers) and (reading := protocol.read(transcript.lines())):
            return protocol, reading
    return None


def protocol_of(program: Path) -> Protocol | None:
    """The protocol of the test framework that a program is linked with."""
    with program.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return next((each for each in PROTOCOLS if any(data.find(text) >= 0 for text in each.signatures)), None)
