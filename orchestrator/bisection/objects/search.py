"""`bisect --files`: builds a passing and a failing cell, and makes sure that their objects explain the difference."""

from __future__ import annotations

from dataclasses import dataclass

from orchestrator.bisection.folder import BisectDir
from orchestrator.bisection.minimize import halvings
from orchestrator.bisection.objects import abi_mix_check
from orchestrator.bisection.objects.mixer import Mixer, Side
from orchestrator.bisection.objects.narrowing import Narrowing
from orchestrator.bisection.objects.suspects import Suspects
from orchestrator.bisection.result import BisectResult
from orchestrator.bisection.target import BisectTarget, CellPair
from orchestrator.bisection.trial import Trial, Verdict
from orchestrator.errors import NoVerdictError, UserError
from orchestrator.matrix.cells import Cell
from orchestrator.pipeline.preflight import preflight
from orchestrator.pipeline.source_writes import record_build_writes
from orchestrator.text import some

MOST_PAIRS = 4


def _said(verdict: Verdict) -> str:
    return verdict.detail or ("the test passes" if verdict.word == "good" else "the test fails")


@dataclass(frozen=True)
class _Judged:
    """A cell that was built, and what its test did."""

    side: Side
    verdict: Verdict


class FileSearch:
    """One run of `bisect --files`, which fills in a result."""

    def __init__(self, workdir: BisectDir, target: BisectTarget, result: BisectResult) -> None:
        self._workdir, self._target, self._result = workdir, target, result
        if not target.tests_in(target.failing_cells()[0]):
            finding = target.finding
            place = f" It is at {finding.location}." if finding.location else ""
            raise UserError(f"--files needs a test that runs and fails, and {finding.id} is `{finding.kind}`.{place}")
        self._sources = target.project.snapshot().files

    def run(self) -> None:
        mixer = self._find_mixer()
        abi_mix_check.check_cells(mixer, self._result.notes)
        suspects = Suspects(mixer, self._target.report.asserts)
        self._choose_host(mixer, next(filter(None, suspects.files), set()))
        Narrowing(self._workdir, mixer, self._result, suspects).run()

    def _judge(self, trial: Trial, cell: Cell, is_reference: bool = False) -> _Judged:
        project, cell = self._target.project, trial.with_its_suites(cell)
        preflight(project, [cell], self._sources)
        self._workdir.say(f"building {cell.id}")
        stages = self._workdir.stages(project, cell, self._sources)
        verdict = trial.take_as_reference(stages) if is_reference else trial.judge(stages)
        if not stages.copy and record_build_writes(project, stages.workspace.build, None):
            raise NoVerdictError("the project writes among its sources. Run again, so that each cell gets a copy.")
        self._workdir.step(cell.id, _said(verdict))
        return _Judged(Side(stages, stages.targets), verdict)

    def _find_mixer(self) -> Mixer:
        """Builds pairs of cells, closest first, until one fails and the other passes."""
        rejected: dict[str, str] = {}
        for pair in self._target.pairs():
            if pair.passing.id in rejected or len(rejected) == MOST_PAIRS:
                continue
            self._result.failing, self._result.tests = pair.failing.id, [pair.test]
            outcome = self._try_pair(Trial(self._target, pair.failing, [pair.test], self._result), pair)
            if isinstance(outcome, Mixer):
                self._result.passing = pair.passing.id
                return outcome
            rejected[pair.passing.id] = f" In {pair.passing.id}, {_said(outcome)}."
        raise NoVerdictError(f"there is no passing cell to compare with.{''.join(rejected.values())} Try --good.")

    def _try_pair(self, trial: Trial, pair: CellPair) -> Mixer | Verdict:
        """Returns the two cells' objects, or else the verdict of the cell that should have passed."""
        reference = self._judge(trial, pair.passing, is_reference=True) if trial.compares_outputs else None
        if reference and reference.verdict.word != "good":
            return reference.verdict
        bad = self._judge(trial, pair.failing)
        good = (reference or self._judge(trial, pair.passing)) if bad.verdict.word == "bad" else bad
        if trial.may_lack_targets(good.verdict):
            trial.widen()
            return self._try_pair(trial, pair)
        if bad.verdict.word != "bad":
            advice = "" if bad.verdict.flaky else " If the sources have changed, run `buildparity run` again."
            raise NoVerdictError(f"{pair.failing.id} does not show it steadily now: {_said(bad.verdict)}.{advice}")
        if good.verdict.word != "good" or good.verdict.absent:
            return good.verdict
        return Mixer(trial, good.side, bad.side, self._workdir.folder / "objects")

    def _check_end(self, mixer: Mixer, side: Side) -> str | None:
        """Tests a mix with all objects from one side. Says what happened if that differs from the side's own test."""
        files, expected = (list(mixer.files), "bad") if side is mixer.failing else ([], "good")
        what = f"all objects from {side.workspace.cell.id}, linked and run as in {mixer.host.workspace.cell.id}"
        # The passing end also serves to confirm a single culprit.
        verdict = mixer.judge(mixer.failing_objects(files), None if files else mixer.trial.many_runs)
        self._workdir.step(what, _said(verdict), halvings(len(files)))
        if verdict.flaky:
            raise NoVerdictError(f"with {what}, the test is flaky.")
        return f"With {what}, {_said(verdict)}." if verdict.word != expected or verdict.absent else None

    def _fails_with(self, mixer: Mixer, files: set[str]) -> bool:
        """Returns whether the test fails with these files' objects. If so, that is the search's first step."""
        runs = mixer.trial.many_runs if len(files) == 1 else None
        verdict = mixer.judge(mixer.failing_objects(sorted(files)), runs)
        self._workdir.step(f"{some(sorted(files), 3)} as in {self._result.failing}", _said(verdict))
        return verdict.word == "bad"

    def _choose_host(self, mixer: Mixer, likely: set[str]) -> None:
        """Tries both ends as every mix is made. Only one side's linker may take both kinds of object."""
        seen = []
        if mixer.files:
            for host in (mixer.failing, mixer.passing):
                mixer.host = host
                surprise = self._check_end(mixer, mixer.passing)
                if not (surprise or (likely and self._fails_with(mixer, likely))):
                    surprise = self._check_end(mixer, mixer.failing)
                if not surprise:
                    return
                seen.append(surprise)
        if flags := sorted(mixer.passing.link_flags() ^ mixer.failing.link_flags()):
            seen.append(f"The link flags differ in: {some(flags, 20, ' ')}")
        if mixer.unpaired:
            seen.append(f"Only one cell compiles: {some(mixer.unpaired, 10)}")
        self._result.notes += seen
        raise NoVerdictError(
            "the objects alone do not decide the outcome. Look at how the two cells link and run the test."
        )
