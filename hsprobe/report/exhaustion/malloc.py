"""Who holds malloc's memory, once there is much of it."""

from __future__ import annotations

from collections.abc import Iterator

from hsprobe._typing import TYPE_CHECKING
from hsprobe.heap.leaks import path_in_words
from hsprobe.records import human_size
from hsprobe.report.exhaustion.failures import failures
from hsprobe.report.exhaustion.records import Finding, Usage, counted
from hsprobe.report.heap import CLASSES, can_search
from hsprobe.report.native_memory import MEMORY, is_large, written
from hsprobe.report.records import EVIDENCE_LINES, Conclusion

if TYPE_CHECKING:
    from hsprobe.malloc.owners import BlockOwner, BlockOwners
    from hsprobe.memory import MemoryUsage
    from hsprobe.report.section import Reader

KIND = "malloc"
IN_USE, RETAINED = "malloc, in use", "malloc, free but retained"
WORTH_A_SEARCH = 64 << 20
LARGE_LEAK = 32 << 20
SYMPTOMS = ("native memory",)


def _amount(owner: BlockOwner) -> str:
    return f"{human_size(owner.bytes)} in {counted(owner.blocks, 'block')}"


def _line(owner: BlockOwner) -> str:
    held = owner.paths[0].path if owner.paths else None
    path = f", kept by {path_in_words(held)}" if held and held.steps else ""
    return f"{_amount(owner)}: {owner.name}{path}"


def _leaked(reader: Reader, found: BlockOwners, size: int) -> Conclusion:
    leaks = reader.optional("malloc's leaks", lambda: reader.take(reader.vm.malloc.leaks()))
    evidence = []
    for owner in [it for it in found if it.kind == "leaked" and it.bytes >= size / 10]:
        group = next((it for it in leaks or () if it.owner == owner.name), None)
        sizes = f", mostly of {human_size(group.size)}" if group else ""
        library = f", of {group.library}" if group and group.library else ""
        what = owner.name.removeprefix("leaked: ")
        evidence.append(f"{_amount(owner)}{sizes}: {what}{library}")
    evidence[EVIDENCE_LINES:] = [
        "not all was read, so too much may count as leaked"
    ] * found.partial
    summary = (
        f"{human_size(size)} of malloc's memory has leaked: nothing that is alive points at it"
    )
    return Conclusion(
        summary, tuple(evidence), "malloc leaks", KIND, explains=SYMPTOMS, is_inferred=True
    )


def _held(owner: BlockOwner, others: list[BlockOwner]) -> Conclusion:
    size, kind, remedy = human_size(owner.bytes), KIND, None
    summary = f"{owner.name} holds {size} of malloc's memory"
    if owner.kind == "compiler" and owner.method:
        summary, kind = f"Compiling {owner.method} has taken {size} in arenas", "compiler arena"
        pattern = "::".join(owner.method.rsplit(".", 1))
        remedy = f"-XX:CompileCommand=exclude,{pattern} keeps that method from the JIT"
    elif owner.kind == "java":
        holders = f"{owner.holders:,} {{}}{owner.class_name}"
        summary = f"{size} of malloc's memory is held by {holders.format('')}"
        if owner.awaits_collection:
            summary = f"{size} of malloc's memory waits for a collection, held by "
            summary += holders.format("unreachable ")
            remedy = "close or end each one after use: the collector does not see this memory"
    evidence = tuple(map(_line, [owner, *others][:EVIDENCE_LINES]))
    return Conclusion(
        summary, evidence, "malloc owners", kind, explains=SYMPTOMS, is_inferred=True, remedy=remedy
    )


def _is_buffer(owner: BlockOwner) -> bool:
    """Direct memory has a conclusion of its own."""
    return (owner.class_name or "").startswith("java.nio.")


def _by_owner(reader: Reader, memory: MemoryUsage, found: BlockOwners) -> Iterator[Conclusion]:
    is_short = failures(reader).of("native", "outside")
    leaked = sum(each.bytes for each in found.owners if each.kind == "leaked")
    held = [each for each in found.owners if each.kind != "leaked" and not _is_buffer(each)]
    top = held[0] if held else None
    conclusions = []
    if leaked >= LARGE_LEAK and not reader.vm.caveats:
        conclusions.append((leaked, _leaked(reader, found, leaked)))
    if top and (is_large(memory, top.bytes) or (is_short and top.bytes >= WORTH_A_SEARCH)):
        others = [each for each in held[1:] if each.bytes >= top.bytes / 10]
        conclusions.append((top.bytes, _held(top, others)))
    return (each for _, each in sorted(conclusions, key=lambda pair: -pair[0]))


def _retained(reader: Reader, size: int) -> Conclusion:
    arenas = reader.optional("malloc's arenas", lambda: reader.take(reader.vm.malloc.arenas()))
    advice = tuple(each.text for each in arenas.advice if each.would_help) if arenas else ()
    summary = f"malloc keeps {human_size(size)} that is free, and has not given it back"
    return Conclusion(summary, advice, "malloc arenas", KIND, explains=SYMPTOMS)


def examine(reader: Reader) -> Iterator[Finding]:
    memory = reader.get(MEMORY)
    if memory is None:
        return
    used, retained = memory[IN_USE].committed, written(memory[RETAINED])
    conclusions: list[Conclusion] = []
    is_much = used >= max(WORTH_A_SEARCH, written(memory.total) / 8)
    is_suspected = is_large(memory, used) or bool(failures(reader).of("native", "outside"))
    if is_much and can_search(reader.get(CLASSES), is_suspected=is_suspected):
        found = reader.optional("malloc's owners", lambda: reader.take(reader.vm.malloc.owners()))
        conclusions += _by_owner(reader, memory, found) if found else ()
    elif is_large(memory, used):
        summary = f"malloc has given out {human_size(used)}, beside any direct buffers"
        conclusions.append(Conclusion(summary, (), "malloc owners", KIND, explains=SYMPTOMS))
    if is_large(memory, retained / 2):
        conclusions.append(_retained(reader, retained))
    usage = Usage(KIND, KIND, "bytes", used or None)
    yield Finding(usage, conclusions[0] if conclusions else None)
    yield from (Finding(None, each) for each in conclusions[1:])
