"""What the compiler wrapper of the pip and commands builders adds to one call."""

import shutil
import statistics
from pathlib import Path

from benchmarks.timing import BUILDPARITY, timed
from orchestrator.building.wrapped.wrapper import home

PAIRS = 500


def overhead(scratch: Path) -> None:
    (scratch / "one.c").write_text("int one(void) { return 1; }\n", encoding="utf-8")
    matrix = "builder: {build: cc -c one.c}\nbuild_types: [Release]\n"
    (scratch / "matrix.yaml").write_text(matrix, encoding="utf-8")
    timed([[*BUILDPARITY, "run"]], scratch)
    build = scratch / ".buildparity" / "cells" / "Release" / "build"
    wrapped = [home(build) / "bin" / "cc", "-c", "one.c"]
    plain = [shutil.which("cc"), "-c", "one.c", "-O3", "-DNDEBUG"]
    added = [timed([wrapped], build).wall - timed([plain], build).wall for _ in range(PAIRS)]
    print(f"  added to a call, the median of {PAIRS} pairs: {statistics.median(added) * 1000:.2f} ms")
