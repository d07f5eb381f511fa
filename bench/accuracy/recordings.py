"""Simulates a program, and keeps its recordings until something that made them changes."""

import hashlib
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from build import build, inputs_of
from catalogue import Program

TIME_LIMIT_SECONDS = 900
SAMPLING = ("--thin", "20000", "--thin", "2000", "--timer", "20000")


class Kind(Enum):
    """A kind of recording, and how its file's name ends."""

    EVERY_SAMPLE = ".data"
    SAMPLES_20000 = ".20000.data"
    SAMPLES_2000 = ".2000.data"
    TIMER = ".timer.data"
    BOTH = ".both.data"


def digest(settings: object, files: list[Path]) -> str:
    return hashlib.sha256(
        b"".join([repr(settings).encode(), *map(Path.read_bytes, files)])
    ).hexdigest()


@dataclass(frozen=True)
class Recordings:
    folder: Path
    simulator: Path
    shared_programs: Path

    def path(self, program: Program, ending: str) -> Path:
        return self.folder / program.set.value / (program.name + ending)

    def make(self, program: Program) -> None:
        stamp, fingerprint = self.path(program, ".stamp"), self._fingerprint(program)
        # A recording names its binary by this path.
        binary = self.folder / "bin" / program.name
        needed = [stamp, binary, *(self.path(program, kind.value) for kind in Kind)]
        if all(path.exists() for path in needed) and stamp.read_text() == fingerprint:
            return
        stamp.unlink(missing_ok=True)
        for path in stamp, binary:
            path.parent.mkdir(parents=True, exist_ok=True)
        self._build(program, binary)
        self._simulate(program, binary)
        stamp.write_text(fingerprint)

    def _build(self, program: Program, binary: Path) -> None:
        stamp = binary.with_suffix(".stamp")
        fingerprint = digest(program.flags, inputs_of(program, self.shared_programs))
        if binary.exists() and stamp.exists() and stamp.read_text() == fingerprint:
            return
        stamp.unlink(missing_ok=True)
        build(program, self.shared_programs, self.folder / "debian", binary)
        stamp.write_text(fingerprint)

    def _fingerprint(self, program: Program) -> str:
        settings = program.flags, program.arguments, program.period, program.sockets, SAMPLING
        simulator = [self.simulator / "spe-sim", *sorted(self.simulator.glob("*.[chp]*"))]
        files = inputs_of(program, self.shared_programs) + simulator
        return digest((str(self.folder), settings), files)

    def _simulate(self, program: Program, binary: Path) -> None:
        start = time.monotonic()
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            # `timeout` signals the emulator too, which Python's own limit would leave running.
            command = ["timeout", "--kill-after=10", str(TIME_LIMIT_SECONDS)]
            command += [str(self.simulator / "spe-sim"), "-o", f"{program.name}.data", *SAMPLING]
            command += ["--period", str(program.period), "--sockets", str(program.sockets)]
            command += ["--", str(binary), *program.arguments]
            run = subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)
            if run.returncode:
                raise SystemExit(f"{run.stderr}{program.name}: status {run.returncode}")
            for ending in ".truth.json", *(kind.value for kind in Kind):
                Path(scratch, program.name + ending).replace(self.path(program, ending))
        summary = run.stderr.splitlines()[-1]
        print(f"{program.name}: {time.monotonic() - start:.0f} s, {summary}", file=sys.stderr)
