"""Stops a busy JVM at random, and holds each stack against the bytecodes that javap shows."""

import os
import random
import re
import time
import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import hsprobe

# These have no class file, and a method handle's call leads to any method at all.
GENERATED = re.compile(r"\$\$Lambda|LambdaForm\$|\$Holder$|\$Proxy|Generated|/0x")
MEMBER = re.compile(r"^ .*? ([^ (\n]+)\(.*;\n +descriptor: (\(.*)\n((?:    .*\n)*)", re.M)
CALL = re.compile(r'^ +(\d+): invoke\w+ .*// \w+ (?:#\d+:)?(?:(.*)\.)?"?([\w$<>]+)"?:(\(.*)$', re.M)


@dataclass
class Samples:
    stacks: int = 0
    running: int = 0  # of those, the ones that were stopped in generated code
    broken: list = field(default_factory=list)
    edges: dict = field(default_factory=dict)  # (caller, bci, callee): a stack that shows it
    tops: Counter = field(default_factory=Counter)


def identity(method):
    return method.class_name, method.name, method.signature


def add(samples, trace):
    frames = trace.frames
    if not trace.broken and not any(frame.java for frame in frames):
        return
    samples.stacks += 1
    generated = [frame for frame in frames if frame.kind in ("java", "stub")]
    if trace.broken or generated[-1].stub != "call_stub":
        samples.broken.append(trace)
    if frames and frames[0].kind != "native":
        samples.running += 1
        samples.tops[
            frames[0].java.kind if frames[0].java else frames[0].stub.split(" of ")[0]
        ] += 1
    for callee, caller in zip(frames, frames[1:]):
        if callee.java and caller.java:
            edge = identity(caller.java.method), caller.java.bci, identity(callee.java.method)
            if not caller.java.method.is_native:
                samples.edges.setdefault(edge, trace)


def take(jvm, stops):
    samples = Samples()
    for task in os.listdir(f"/proc/{jvm.pid}/task"):  # or it would starve us
        with suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, int(task), 10)
    with warnings.catch_warnings(), hsprobe.attach(jvm.pid) as vm:
        warnings.simplefilter("ignore", hsprobe.PartialResultWarning)
        for _ in range(stops):
            time.sleep(random.uniform(0, 0.02))
            for trace in vm.stacks.backtraces(symbols=False):
                if trace.address:
                    add(samples, trace)
    return samples


def calls_in(jdk, class_path, classes):
    """{(class, method, descriptor): {bci: (class, name, descriptor)}}"""
    calls = {}
    said = jdk.run("javap", "-p", "-c", "-s", "-cp", class_path, *classes)
    for name, body in re.findall(
        r"^\S*[^{\n]*?(?:class|interface) ([\w.$]+).*{\n((?:.*\n)*?)}$", said, re.M
    ):
        body = body.replace("  static {};", "  static <clinit>();")
        for method, descriptor, code in MEMBER.findall(body):
            sites = {int(bci): tuple(target) for bci, *target in CALL.findall(code)}
            calls[name, "<init>" if method == name else method, descriptor] = sites
    return calls


def wrong_edges(samples, jdk, class_path):
    """The calls that a stack shows and that no bytecode makes, and how many could be checked."""
    edges = [edge for edge in samples.edges if not GENERATED.search(edge[0][0])]
    calls = calls_in(jdk, class_path, {caller[0] for caller, _, _ in edges})

    def is_made(caller, bci, callee):
        target = calls.get(caller, {}).get(bci)
        by_handle = target and (GENERATED.search(callee[0]) or "java.lang.invoke." in callee[0])
        return target and (target[1:] == callee[1:] or (by_handle and "Lambda/" not in callee[0]))

    return [edge for edge in edges if not is_made(*edge)], len(edges)
