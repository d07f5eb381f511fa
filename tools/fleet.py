"""What the checks of `hitm export` share: the documented queries, and a small fleet."""

import re
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

import duckdb

ROOT = Path(__file__).resolve().parent.parent
MANUAL = (ROOT / "docs/export.md").read_text()
TOTALS_QUERY, FLEET_QUERY = re.findall(r"```sql\n(.*?)```", MANUAL, re.DOTALL)


@dataclass
class Host:
    """A recording, and the flags that it is read with."""

    name: str
    recording: Path
    flags: list[str]
    period: int | None = None

    def run(self, hitm: Path, *arguments: str) -> bytes:
        """Runs a command of hitm on the recording, and returns its output."""
        command = [str(hitm), *arguments, *self.flags, str(self.recording)]
        return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout

    def export(self, hitm: Path, fleet: Path, *flags: str) -> Path:
        """Exports into a folder of its own, and returns that."""
        self.run(hitm, "export", "--host", self.name, "-o", str(fleet / self.name), *flags)
        return fleet / self.name


def example_hosts(folder: Path) -> list[Host]:
    """Three hosts that ran the bundled example on different CPUs, with different periods."""
    hosts = []
    for name, cpus, period in [("a", "0-7", 1024), ("b", "0-3", 65536), ("c", "2-6", 4096)]:
        recording = bytearray((ROOT / "examples/server/perf.data").read_bytes())
        (first_event,) = struct.unpack_from("<Q", recording, 24)
        struct.pack_into("<Q", recording, first_event + 16, period)
        (folder / f"{name}.data").write_bytes(recording)
        hosts.append(Host(name, folder / f"{name}.data", ["--cpu", cpus], period))
    return hosts


def query(sql: str, table: str, files: Path) -> list[tuple[object, ...]]:
    """Runs a query in DuckDB, on files that it knows as `table`."""
    with duckdb.connect() as database:
        reader = database.read_csv if files.suffix == ".csv" else database.read_parquet
        reader(str(files)).create_view(table)
        return database.sql(sql).fetchall()
