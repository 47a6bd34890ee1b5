"""`bisect --files`: builds a passing and a failing cell, and makes sure that their objects explain the difference."""

from __future__ import annotations

from orchestrator.bisection.folder import BisectDir
from orchestrator.bisection.minimize import halvings
from orchestrator.bisection.objects import abi_mix_check
from orchestrator.bisection.objects.mixer import Mixer, Side
from orchestrator.bisection.objects.narrowing import Narrowing
from orchestrator.bisection.result import BisectResult
from orchestrator.bisection.target import BisectTarget
from orchestrator.bisection.trial import Trial, Verdict
from orchestrator.building import tree_record
from orchestrator.errors import NoVerdictError, UserError
from orchestrator.matrix.cells import Cell
from orchestrator.pipeline.preflight import preflight
from orchestrator.text import some

MOST_PAIRS = 4


def _said(verdict: Verdict) -> str:
    return verdict.detail or ("the test passes" if verdict.word == "good" else "the test fails")


class FileSearch:
    def __init__(self, workshop: BisectDir, question: BisectTarget, answer: BisectResult) -> None:
        self._workshop, self._question, self._answer = workshop, question, answer
        if not question.tests_in(question.failing_cells()[0]):
            finding = question.finding
            place = f" It is at {finding.location}." if finding.location else ""
            raise UserError(f"--files needs a test that runs and fails, and {finding.id} is `{finding.kind}`.{place}")
        self._sources = question.project.snapshot().files

    def run(self) -> None:
        trial, passing, failing = self._pair()
        mixer = Mixer(trial, passing, failing, self._workshop.folder / "objects")
        abi_mix_check.check_cells(mixer, self._answer.notes)
        self._choose_host(mixer)
        Narrowing(self._workshop, mixer, self._answer, trial.runs).run()

    def _side(self, trial: Trial, cell: Cell) -> tuple[Side, Verdict]:
        project, cell = self._question.project, trial.with_its_suites(cell)
        preflight(project, [cell], self._sources)
        self._workshop.say(f"building {cell.id}")
        stages = self._workshop.stages(project, cell, self._sources)
        verdict = trial.judge(stages)
        if (record := tree_record.put_away(stages.workspace.build)) and record.written:
            raise NoVerdictError("the project writes among its sources, so two cells cannot be built side by side.")
        self._workshop.step(cell.id, _said(verdict))
        return Side(stages, stages.targets), verdict

    def _pair(self) -> tuple[Trial, Side, Side]:
        answer, tried = self._answer, dict[str, str]()
        for passing_cell, failing_cell, test in self._question.pairs():
            if passing_cell.id in tried or len(tried) == MOST_PAIRS:
                continue
            answer.failing, answer.tests = failing_cell.id, [test]
            trial = Trial(self._question, failing_cell, [test], answer)
            while True:
                failing, bad = self._side(trial, failing_cell)
                passing, good = self._side(trial, passing_cell) if bad.word == "bad" else (failing, bad)
                if not trial.may_lack_targets(good):
                    break
                trial.widen()
            if bad.word != "bad":
                advice = "" if bad.flaky else " If the sources have changed, run `buildparity run` again."
                raise NoVerdictError(f"{failing_cell.id} does not show it steadily now: {_said(bad)}.{advice}")
            if good.word == "good" and not good.absent:
                answer.passing = passing_cell.id
                return trial, passing, failing
            tried[passing_cell.id] = f" In {passing_cell.id}, {_said(good)}."
        raise NoVerdictError(f"there is no passing cell to compare with.{''.join(tried.values())} Try --good.")

    def _choose_host(self, mixer: Mixer) -> None:
        """Tries both ends as every mix is made. Only one side's linker may take both kinds of object."""
        seen = []
        for host in (mixer.failing, mixer.passing) if mixer.files else ():
            mixer.host, linked = host, f"linked and run as in {host.workspace.cell.id}"
            for side, files, expected in ((mixer.passing, [], "good"), (mixer.failing, list(mixer.files), "bad")):
                what = f"all objects from {side.workspace.cell.id}, {linked}"
                verdict = mixer.judge(mixer.failing_objects(files))
                self._workshop.step(what, _said(verdict), halvings(len(files)))
                if verdict.word != expected or verdict.absent:
                    seen.append(f"With {what}, {_said(verdict)}.")
                    break
            else:
                return
        if flags := sorted(mixer.passing.link_flags() ^ mixer.failing.link_flags()):
            seen.append(f"The link flags differ in: {some(flags, 20, ' ')}")
        if mixer.unpaired:
            seen.append(f"Only one cell compiles: {some(mixer.unpaired, 10)}")
        self._answer.notes += seen
        raise NoVerdictError(
            "the objects alone do not decide the outcome. Look at how the two cells link and run the test."
        )
