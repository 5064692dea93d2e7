"""When the text of `threads` does without a search of the heap."""

import pytest

import hsprobe
from tests.harness import Jdk, Jvm, cli
from tests.harness.collectors import FLAGS, among, cases
from tests.harness.thread_dumps import assert_equals_jcmd, deadlocks, parked, parse

NOTE = "that nobody waits for are left out. --heap"


@pytest.mark.parametrize("case", cases(("G1", "ZGC", "Shenandoah"), among("conda-25")))
def test_a_large_heap_costs_only_the_synchronizers_that_nobody_waits_for(case):
    jdk = Jdk.named(case[0])
    # With this much room, no collection starts by itself between jcmd and the core.
    with parked(jdk, *FLAGS[case[1]], "-Xmx2g", "-XX:-ZProactive") as jvm:
        jvm.tell("gc")
        small = cli(jvm, "threads").complete().text
        jvm.tell("ballast 80")
        jvm.tell("gc")
        said = jvm.jcmd("Thread.print", "-l")
        core = jvm.abort()
        quick, grouped, whole, as_json = (
            cli(core, f"threads {options}").complete()
            for options in ("", "--group", "--heap", "--json")
        )
        with hsprobe.open_core(core.path) as vm:
            assert vm.stacks.threads().searched_heap
        assert cli(core, "threads --heap --no-heap").status == 2
    assert [each.count(NOTE) for each in (small, quick.text, grouped.text, whole.text)] == [
        0,
        1,
        1,
        0,
    ]
    assert_equals_jcmd(whole.text, said, jdk.release)
    assert deadlocks(quick.text) == deadlocks(said) != set()
    ours, theirs = parse(quick.text), parse(said)
    owned = {line for each in theirs.values() for line in each.synchronizers} - {"- None"}
    awaited = {line for line in owned if f"wait for  {line[2:]}" in said}
    assert {line for each in ours.values() for line in each.synchronizers} == awaited
    assert set() < awaited < owned
    assert sum(len(each["synchronizers"]) for each in as_json.json["threads"]) == len(owned)
    assert {name: each.lines for name, each in ours.items()} == {
        name: each.lines for name, each in parse(whole.text).items()
    }


@pytest.mark.parametrize("name", among("conda-21", "conda-25"))
def test_virtual_threads_are_sought_in_a_large_heap_too(name):
    flags = ["-Xmx256m", "-Djdk.virtualThreadScheduler.parallelism=6", "-XX:+UseG1GC"]
    with Jvm(Jdk.named(name), "Virtuals", *flags, args=[5]) as jvm:
        jvm.tell("ballast 80")
        text = cli(jvm, "threads").complete().text
    assert NOTE not in text
    assert all(f'"idle-{number}" ' in text for number in range(5))
