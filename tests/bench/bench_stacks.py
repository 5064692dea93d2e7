"""`threads` beside `jhsdb jstack` on the same core, and with 100,000 virtual threads."""

from tests.bench import HSPROBE, measure, verdict
from tests.harness import Jdk, Jvm
from tests.harness.thread_dumps import parked


def main():
    jdk = Jdk.named("debian-25")  # conda's jhsdb cannot read its own JVM's cores
    for sleepers in (0, 2000):
        with parked(jdk, "-XX:+UseG1GC", "-Xss256k", args=[sleepers]) as jvm:
            core = jvm.abort()
            label = f"{sleepers:,} more threads" if sleepers else "about 30 threads"
            ours = measure(f"threads, {label}", [*HSPROBE, "--core", core.path, "threads"])
            jhsdb = [jdk.tool("jhsdb"), "jstack", "--exe", core.java, "--core", core.path]
            ratio = measure(f"jhsdb jstack, {label}", jhsdb).seconds / ours.seconds
            verdict(f"5 times as fast as jhsdb with {label}", f"{ratio:.1f} times", ratio >= 5)
    flags = ["-Xmx512m", "-Djdk.virtualThreadScheduler.parallelism=6"]
    with Jvm(jdk, "Virtuals", *flags, args=[100_000]) as jvm:
        core = jvm.abort()
        for words in (["threads", "--group"], ["threads"]):
            command = [*HSPROBE, "--core", core.path, *words]
            measure(f"{' '.join(words)}, 100,000 virtual threads", command, runs=3)
