"""Tries each conda-forge update that starts here, and prints the support table's rows.

Usage: python3 -m tests.sweep_updates [JDK...]. A cell is `ok`, `refused`, `partial` or `WRONG`.
"""

import json
import os
import sys

from tests.harness import Jdk, Jvm, cli
from tests.harness.collectors import FLAGS
from tests.harness.heap import histogram_rows, jcmd_histogram, of_workload
from tests.harness.nmt import QUIET, assert_regions_equal, exact_scale, inside_report, summary_part
from tools import jdks


def judge(answer, is_right):
    if answer.status == 2:
        return f"refused ({answer.errors.strip()[:200]})"
    if not is_right(answer):
        return "WRONG"
    return f"partial ({answer.errors.strip()[:200]})" if answer.status else "ok"


def same_regions(answer, text):
    try:
        assert_regions_equal(json.loads(answer.text), text)
    except AssertionError:
        return False
    return True


def nmt_cells(jdk, collector):
    scale = exact_scale(jdk)
    for level, line in (
        ("summary", f"nmt summary --scale {scale}"),
        ("detail", "nmt regions --json"),
    ):
        if level == "detail" and collector != "G1":
            continue
        with (
            Jvm(jdk, "Idle", *FLAGS[collector], *QUIET, f"-XX:NativeMemoryTracking={level}") as jvm,
            inside_report(jvm, level, scale) as said,
        ):
            answer = cli(jvm, line)
        if level == "summary":
            yield (
                "summary",
                judge(
                    answer, lambda a, said=said: summary_part(a.text) == summary_part(said["text"])
                ),
            )
        else:
            yield "regions", judge(answer, lambda a, said=said: same_regions(a, said["text"]))


def heap_cells(jdk, collector):
    with Jvm(jdk, "Refs", *FLAGS[collector], "-XX:NativeMemoryTracking=detail") as jvm:
        for step in ("queues", "finalizers", "store 5000"):
            jvm.tell(step)
        theirs = of_workload(histogram_rows(jcmd_histogram(jvm, "-all")), "Refs$")
        core = jvm.abort()
        yield (
            "histo",
            judge(
                cli(core, "heap histo"),
                lambda a: of_workload(histogram_rows(a.text), "Refs$") == theirs,
            ),
        )
        yield (
            "report",
            judge(cli(core, "report"), lambda a: "Refs$Stuck.finalize is blocking" in a.text),
        )
        yield "check", judge(cli(core, "check --heap"), lambda a: a.status != 1)


def main():
    os.environ["DEBUGINFOD_URLS"] = ""
    wrong = 0
    for name in sys.argv[1:] or [
        f"conda-{each}" for each in jdks.conda_versions() if int(each.split(".")[0]) >= 11
    ]:
        try:
            jdk = Jdk.named(name)
        except (jdks.FetchError, TypeError) as cause:
            print(f"{name}: does not install or start here ({str(cause)[:80]})", flush=True)
            continue
        for collector in ("G1", "ZGC")[: 1 + (jdk.release > 11)]:
            cells = dict([*nmt_cells(jdk, collector), *heap_cells(jdk, collector)])
            wrong += list(cells.values()).count("WRONG")
            print(name, collector, *(f"{key}={value}" for key, value in cells.items()), flush=True)
    return wrong > 0


if __name__ == "__main__":
    sys.exit(main())
