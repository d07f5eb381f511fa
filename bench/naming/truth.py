"""Writes BINARY.truth, in the form that truth.cc describes, for compilers that take no plugin.

Usage: truth.py clang|rust|go BINARY DUMP

LLVM's tools list the binary's loads and stores and their places in the source, and the compiler's
dump says what the source touches there. Where that is several things, `;` separates them.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import places
from places import Place

# What compilers add of their own: slots, constants, and Go's flag for its write barrier.
TABLES = re.compile(r"\.(got|got\.plt|rodata)|runtime\.writeBarrier")

# The address, mnemonic and operands of each instruction.
Code = list[tuple[str, str, str]]


@dataclass(frozen=True)
class Access:
    address: int
    writes: bool
    # An instruction that also computes has the place of the operator, not that of its operand.
    # LLVM gives stores that it merges the place of any store nearby.
    is_move: bool


def output(*command: str | Path, text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=-1, text=True, check=True).stdout


def tables(binary: Path) -> list[range]:
    sections = re.findall(r"(\S+) +(\w{8}) (\w{16})", output("llvm-objdump", "-h", binary))
    symbols = re.findall(r"(\w{16}) (\w{16}) \w (\S+)", output("llvm-nm", "-S", binary))
    found = [*sections, *((name, size, start) for start, size, name in symbols)]
    return [
        range(int(start, 16), int(start, 16) + int(size, 16))
        for name, size, start in found
        if TABLES.fullmatch(name)
    ]


def accesses(binary: Path, is_go: bool) -> Iterator[Access]:
    """The loads and stores that are to neither the function's frame nor a compiler's table."""
    skipped = tables(binary)
    listing = output("llvm-objdump", "-d", "--no-show-raw-insn", "--section=.text", binary)
    is_arm = "aarch64" in listing[:500].rpartition("file format")[2]
    for function in listing.split("\n\n"):
        code = re.findall(r"^ *(\w+): *\t(?:lock\t+)?(\S+)\t?(.*)", function, re.M)
        # Go checks the size of its stack through a register of its own.
        frame = {"sp", "x29", "x28" if is_go else ""} if is_arm else {"rsp", "r14" if is_go else ""}
        frame |= {"rbp"} if re.search(r"%rsp\)?, %rbp", function) and is_framed(code) else set()
        # The code that initialises a Go package has no exact lines.
        has_lines = not (is_go and ".init>:" in function)
        pages: dict[str, int] = {}
        copies: set[str] = set()
        for index, (address, mnemonic, operands) in enumerate(code):
            memory = re.search(r"\[(\w+)(?:, #(\d+))?(, \w)?|\((?:%(\w+))?(,)?", operands)
            page = pages.get(memory[1]) if memory else None
            written = operands.partition(",")[0]
            if mnemonic == "adrp":
                pages[written] = int(operands.split()[1], 16)
            elif mnemonic == "add" and (low := re.fullmatch(r"(\w+), \1, #(\d+)", operands)):
                pages[written] = pages.get(written, 0) + int(low[2])
            elif not mnemonic.startswith("st"):
                pages.pop(written.replace("w", "x"), None)
            is_in_frame = memory and (memory[1] or memory[4] or "-") in frame | copies
            follow_copies(copies, frame - {"r14", "x28"}, code[index:][:12], is_arm)
            if not memory or is_in_frame or "<" in operands[:memory.start()]:
                continue
            fixed = re.search(r"# (0x\w+)", operands)
            target = int(fixed[1], 16) if fixed else (page or 0) + int(memory[2] or 0)
            jumps = any(re.match(r"br |jmpq \*%", f"{m} {o}") for _, m, o in code[index + 1 :][:3])
            if any(target in table for table in skipped) or (jumps and (memory[3] or memory[5])):
                continue
            is_store = mnemonic.startswith("st") if is_arm else operands.rstrip().endswith(")")
            is_merged = is_store and re.match(r"stp |st\w+ q|\w+ %xmm", f"{mnemonic} {operands}")
            is_move = (is_arm or mnemonic.startswith("mov")) and not (is_merged and not is_go)
            # Go checks for nil by reading a first byte.
            is_probe = is_go and mnemonic == "ldrsb" and written == "x27"
            yield Access(int(address, 16), is_store, is_move and has_lines and not is_probe)


def follow_copies(copies: set[str], frame: set[str], code: Code, is_arm: bool) -> None:
    """Notes whether the first instruction leaves an address in the frame in a register."""
    _, mnemonic, operands = code[0]
    names = [it.replace("w", "x") for it in re.findall(r"\b(?:[xw]\d+|sp|r\w\w?)\b", operands)]
    restores = mnemonic in ("ldp", "ldr", "popq") and any(it[1] in ("ret", "retq") for it in code)
    if mnemonic in ("bl", "blr", "callq"):
        copies -= {f"x{number}" for number in range(19)} | {"rax", "rcx", "rdx", "rsi", "rdi"}
    elif not names or restores or re.match(r"st|cm|cb|tb|test|ts|push", mnemonic):
        pass
    elif is_arm:
        is_copy = mnemonic in ("add", "sub", "mov") and names[1:2] and names[1] in frame | copies
        written = re.match(r"[xw]\d+(, [xw]\d+(?=, \[))?", operands)
        copies -= set(written[0].replace("w", "x").split(", ")) if written else set()
        copies |= {names[0]} if is_copy else set()
    elif written := re.search(r", %[re]?(\w+?)d?$", operands):
        copies.discard(f"r{written[1]}")
        if mnemonic == "leaq" and names[0] in frame:
            copies.add(f"r{written[1]}")


def is_framed(code: Code) -> bool:
    """Whether RBP is the frame pointer: Go's always is, and others set it at once."""
    return any(operands == "%rsp, %rbp" for *_, operands in code[:3]) or any(
        mnemonic == "movq" and operands.startswith("%rbp, ") and operands.endswith("(%rsp)")
        and following.endswith("(%rsp), %rbp")
        for (_, mnemonic, operands), (*_, following) in zip(code, code[1:12], strict=False)
    )


def main() -> None:
    language, binary, dump = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    read = {"clang": places.of_clang, "rust": places.of_rust, "go": places.of_go}[language]
    accounts, is_go = read(dump.read_text()), language == "go"
    found = list(accesses(binary, is_go))
    addresses = "\n".join(hex(access.address) for access in found)
    lines = output("llvm-symbolizer", "-e", binary, "--no-inlines", "-f=none", text=addresses)
    with open(f"{binary}.truth", "wb") as section:
        for access, where in zip(found, lines.strip().split("\n\n"), strict=True):
            file, line, column = where.rsplit(":", 2)
            if not is_go:
                place = Place(Path(file).name, int(line), int(column), access.writes)
            elif Place(file, 0) in accounts:
                place = Place(file, int(line))
            else:
                continue
            truth = ";".join(sorted(accounts.get(place, ()) if access.is_move else ())) or "unknown"
            section.write(access.address.to_bytes(8, "little") + truth.encode() + b"\0")


if __name__ == "__main__":
    main()
