"""How often a thread that is stopped at a random moment unwinds to its entry frame."""

import os

from tests.bench import verdict
from tests.harness import Jdk, Jvm, sampling
from tools.jdks import MATRIX

STOPS = int(os.environ.get("STOPS", "200"))


def class_path(jdk):
    return f"{jdk.compile('Busy')}:{jdk.home / 'lib/tools.jar'}"


def main():
    for name in os.environ.get("JDKS", "").split() or MATRIX:
        jdk = Jdk.named(name)
        with Jvm(jdk, "Busy", "-Xmx256m", *os.environ.get("FLAGS", "").split()) as jvm:
            samples = sampling.take(jvm, STOPS)
        wrong, checked = sampling.wrong_edges(samples, jdk, class_path(jdk))
        for trace in [*samples.broken[:5], *(samples.edges[edge] for edge in wrong[:5])]:
            print(f"    {trace.broken or 'wrong'}:", *trace.frames[:12], sep="\n      ")
        for edge in wrong[:5]:
            print("    no such call:", *edge)
        whole = 1 - len(samples.broken) / samples.stacks
        figure = (
            f"{whole:.2%} of {samples.stacks} stacks ({samples.running} in generated code), "
            f"{len(wrong)} wrong of {checked} distinct calls"
        )
        verdict(f"{name}: 99% unwind and no frame is wrong", figure, whole >= 0.99 and not wrong)
