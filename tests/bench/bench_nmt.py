"""NMT against gdb with DWARF and against jcmd, and the growth of `nmt regions`."""

from tests.bench import HSPROBE, measure, verdict
from tests.harness import Jdk, Jvm, cli

COUNTER = "print MallocMemorySummary::_snapshot[1]"


def summary(name):
    jdk = Jdk.named(name)
    with Jvm(jdk, "Idle", "-XX:NativeMemoryTracking=summary") as jvm:
        jcmd = measure(
            f"{name}: jcmd VM.native_memory", [jdk.tool("jcmd"), jvm.pid, "VM.native_memory"]
        )
        core = jvm.abort()
        cli(core, "nmt summary").complete()  # fills the layout cache
        ours = measure(
            f"{name}: nmt summary", [*HSPROBE, "--core", core.path, "nmt", "summary"], runs=15
        )
        verdict(
            "no slower than jcmd",
            f"{jcmd.seconds / ours.seconds:.1f} times as fast",
            ours.seconds <= jcmd.seconds,
        )
        if name != "system":
            return
        command = [
            "gdb",
            "-nx",
            "-batch",
            "-iex",
            "set auto-load off",
            core.java,
            core.path,
            "-ex",
            COUNTER,
        ]
        ratio = (
            measure("gdb, with DWARF, printing one counter", command, runs=3).seconds / ours.seconds
        )
        verdict("at least 30 times gdb", f"{ratio:.0f} times", ratio >= 30)
        verdict("under 60 MB", f"{ours.peak_megabytes:.0f} MB", ours.peak_megabytes < 60)


def regions():
    jdk, seconds = Jdk.named("system"), []
    flags = [
        "-XX:+UnlockDiagnosticVMOptions",
        "-XX:+WhiteBoxAPI",
        "-XX:NativeMemoryTracking=summary",
    ]
    for count in (0, 10_000, 100_000):
        with Jvm(jdk, "Reserve", *flags, f"-Xbootclasspath/a:{jdk.compile('Reserve')}") as jvm:
            jvm.tell(str(count))
            core = jvm.abort()
            assert len(cli(core, "nmt regions --json").json["regions"]) >= count
            command = [*HSPROBE, "--core", core.path, "nmt", "regions"]
            seconds.append(
                measure(f"nmt regions, {count:,} more regions", command, runs=15).seconds
            )
    few, many = (seconds[1] - seconds[0]) / 10_000, (seconds[2] - seconds[0]) / 100_000
    # Quadratic time would make a region cost ten times as much.
    figure = f"{few * 1e6:.1f} and {many * 1e6:.1f} microseconds for each"
    verdict("linear in the regions", figure, many <= 1.5 * few)


def main():
    summary("system")
    summary("conda-21")
    regions()
