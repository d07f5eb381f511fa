"""Simulates a program as it is, with its reference fix, and with hitm's patch."""

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from build import compiler
from cases import Case
from recordings import TIME_LIMIT_SECONDS, digest

TIMER_SAMPLES = 10_000
INSTRUCTIONS_PER_CYCLE = 2
RECORDING = "run.both.data"
CONTENTION = ("false", "true", "true_later")
SOURCES = ("*.c", "*.cpp", "*.go", "*.h", "*.rs")


class Broken(Exception):
    """A step of the loop failed."""


def run(command: list[str], folder: Path, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    done = subprocess.run(command, cwd=folder, input=stdin, capture_output=True, check=False)
    if done.returncode:
        said = (done.stderr or done.stdout).decode(errors="replace")
        raise Broken(f"{Path(command[0]).name} ended with {done.returncode} in {folder}:\n{said}")
    return done


@dataclass(frozen=True)
class Run:
    """What a program printed, and the simulator's account of it."""

    output: bytes
    # Summed over all threads. The time to the end would depend on when the host starts each.
    cycles: int
    contention_cycles: int


@dataclass(frozen=True)
class Tree:
    """A copy of a program's source, which is built and recorded where it lies."""

    case: Case
    folder: Path

    def fill(self, origin: Path) -> "Tree":
        for path in self.sources():
            path.unlink()
        shared = {".go": "", ".rs": "*/mod.rs"}.get(Path(self.case.source).suffix, "*.h")
        for path in origin / self.case.source, *(origin.glob(shared) if shared else ()):
            copy = self.folder / path.relative_to(origin)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
        return self

    def sources(self) -> list[Path]:
        return sorted(path for pattern in SOURCES for path in self.folder.rglob(pattern))

    def apply_reference(self) -> "Tree":
        source = self.folder / self.case.source
        text = source.read_text()
        for piece, replacement in self.case.reference.items():
            if piece not in text:
                raise Broken(f"the reference fix does not fit: {source} lacks {piece!r}")
            text = text.replace(piece, replacement)
        source.write_text(text)
        return self

    def apply(self, patch: bytes) -> "Tree":
        if patch:
            run(["patch", "-p1", "--fuzz=0"], self.folder, patch)
        return self

    def simulate(self, simulator: Path) -> Run:
        """Builds and simulates it, unless that was done for the same source and settings."""
        stamp, output = self.folder / "stamp", self.folder / "output"
        settings = str(self.folder), self.case.flags, self.case.period, TIMER_SAMPLES
        tools = [simulator / "spe-sim", *sorted(simulator.glob("*.[chp]*"))]
        fingerprint = digest(settings, self.sources() + tools)
        if not stamp.exists() or stamp.read_text() != fingerprint:
            stamp.unlink(missing_ok=True)
            binary, source = str(self.folder / self.case.name), self.case.source
            run([*compiler(Path(source)), *self.case.flags, "-o", binary, source], self.folder)
            command = ["timeout", "--kill-after=10", str(TIME_LIMIT_SECONDS), str(tools[0])]
            command += ["-o", "run.data", f"--period={self.case.period}"]
            command += [f"--timer={TIMER_SAMPLES}", "--", binary]
            output.write_bytes(run(command, self.folder).stdout)
            for unused in "run.data", "run.timer.data":
                (self.folder / unused).unlink()
            stamp.write_text(fingerprint)
        totals = json.loads((self.folder / "run.truth.json").read_text())["totals"]
        contention = sum(totals["stall_cycles"][cause] for cause in CONTENTION)
        stalls = totals["load_stall_cycles"] + totals["store_stall_cycles"]
        cycles = totals["instructions"] // INSTRUCTIONS_PER_CYCLE + stalls
        return Run(output.read_bytes(), cycles, contention)

    def patch(self, hitm: Path) -> bytes:
        done = run([str(hitm), "fix", RECORDING], self.folder)
        (self.folder / "fix.patch").write_bytes(done.stdout)
        (self.folder / "advice.txt").write_bytes(done.stderr)
        return done.stdout

    def report(self, hitm: Path) -> Any:  # noqa: ANN401
        return json.loads(run([str(hitm), "report", "--json", RECORDING], self.folder).stdout)


@dataclass(frozen=True)
class Result:
    before: Run
    reference: Run
    after: Run
    # The share of the findings' cost that the report expected to go.
    removes: float
    second_patch: bytes

    @property
    def gain(self) -> float:
        """The time that the patch saves, over what the reference fix saves."""
        saved = self.before.cycles - self.after.cycles
        return saved / (self.before.cycles - self.reference.cycles)

    @property
    def removed(self) -> float:
        return 1 - self.after.contention_cycles / self.before.contention_cycles


def expected_to_go(report: Any) -> float:  # noqa: ANN401
    findings = report["findings"]
    cost: float = sum(each["share"] for each in findings)
    going: float = sum(each["share"] * each["fix"]["removes"] for each in findings if each["fix"])
    return going / cost if cost else 0.0


def close_loop(case: Case, origin: Path, folder: Path, simulator: Path, hitm: Path) -> Result:
    original, reference, patched = (
        Tree(case, folder / case.name / part).fill(origin)
        for part in ("original", "reference", "patched")
    )
    before, best = original.simulate(simulator), reference.apply_reference().simulate(simulator)
    patch = original.patch(hitm)
    after = patched.apply(patch).simulate(simulator) if patch else before
    second_patch = patched.patch(hitm) if patch else b""
    return Result(before, best, after, expected_to_go(original.report(hitm)), second_patch)
