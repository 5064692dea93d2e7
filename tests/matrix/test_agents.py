"""JVMs whose classes an agent has redefined or retransformed, and classes that never loaded."""

import json
import re
from dataclasses import dataclass

import pytest

import hsprobe
from tests.harness import Core, Jdk, Jvm, arrivals, cli, patched
from tests.harness.agents import assert_threads_equal, retransform, retransform_flag
from tests.harness.collectors import FLAGS, among, cases
from tests.harness.every_command import ask_all
from tests.harness.heap import histogram_rows, jcmd_histogram, of_workload, without_fillers
from tests.harness.hprof import Hprof
from tests.harness.jfr import Flight, numbers_by_jfr_print
from tests.harness.oracles import assert_properties_equal_jcmd
from tests.harness.thread_dumps import line_of, parse, places

# The distribution's JDK has DWARF, and the others have none.
NAMES = [*among("conda-8", "conda-11", "conda-21", "conda-25", "debian-26"), "system"]
COMPILING = ["-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Redefined::gate"]
VERSIONED = "Redefined$Version1"


def redefined(jdk, collector="G1"):
    flags = [*FLAGS[collector], *COMPILING, "-XX:TieredStopAtLevel=1", retransform_flag(jdk)]
    # With room to spare, no collection frees the scratch classes.
    return Jvm(jdk, "Redefined", *flags, "-Xms64m", "-XX:MetaspaceSize=200m")


@dataclass
class Case:
    jvm: Jvm
    core: Core
    earlier_threads: str  # before the retransformation, when jcmd still knew the lines
    threads: str
    histogram: str
    properties: str
    dump: Hprof


@pytest.fixture(scope="module", params=NAMES)
def case(request):
    with redefined(Jdk.named(request.param)) as jvm:
        earlier = jvm.jcmd("Thread.print")
        retransform(jvm)
        jvm.tell("fail")
        assert jvm.facts["failures"] == 2
        jvm.jcmd("GC.heap_dump", "-all", jvm.folder / "theirs.hprof")
        properties = jvm.jcmd("VM.system_properties")
        threads, histogram = jvm.jcmd("Thread.print", "-l"), jvm.jcmd("GC.class_histogram", "-all")
        dump = Hprof(jvm.folder / "theirs.hprof")
        yield Case(jvm, jvm.abort(), earlier, threads, histogram, properties, dump)


def test_histogram_equals_jcmd(case):
    ours = histogram_rows(cli(case.core, "heap histo").complete().text)
    assert without_fillers(ours) == without_fillers(histogram_rows(case.histogram))
    assert ours["Redefined$Twin"][0] == 11


def test_threads_and_the_deadlock_equal_jcmd(case):
    assert "Found one Java-level deadlock" in case.threads
    ours = cli(case.core, "threads --heap").text
    # JDK 8 gives an obsolete method the lines of its successor.
    theirs = re.sub(r"(Version1\.\w+)\(.*\)", r"\1(Unknown Source)", case.threads)
    assert_threads_equal(ours, theirs, case.jvm.jdk.release)

    def frames(text):
        threads = [parse(text)[name] for name in ("main", "Finalizer", "deadlock-0")]
        return [line for thread in threads for line in thread.lines if line.startswith("at ")]

    assert frames(ours) == frames(case.earlier_threads)


def frames_of_version(number):
    return [
        (f"{VERSIONED}.inner", line_of("Redefined", f"// {number} stays")),
        (f"{VERSIONED}.outer", line_of("Redefined", f"// {number} calls")),
    ]


def versioned(thread):
    return [frame for frame in thread["frames"] if frame["method"]["class_name"] == VERSIONED]


def test_obsolete_methods_keep_their_own_lines(case):
    threads = json.loads(cli(case.core, "threads --json").text)["threads"]
    by_name = {thread["name"]: thread for thread in threads}
    for name in ("interpreted-1", "compiled-1", "interpreted-2", "interpreted-3"):
        frames = versioned(by_name[name])
        assert places(frames) == frames_of_version(name[-1])
        assert all(frame["method"]["is_retired"] for frame in frames)
    assert versioned(by_name["compiled-1"])[0]["kind"] == "inlined"
    virtual = [places(versioned(thread)) for thread in threads if thread["is_virtual"]]
    assert virtual == [frames_of_version(1)] * 5 * (case.jvm.jdk.release >= 21)


def test_obsolete_methods_keep_their_own_locals(case):
    found = {
        trace["name"]: {each["name"]: each["value"] for each in frame["locals"]}
        for trace in cli(case.core, "bt --all --locals --json").json["threads"]
        for frame in trace["frames"]
        if frame["java"] and frame["java"]["method"]["name"] == "outer"
    }
    assert found["interpreted-1"] == {"stays": "true", "first": "1"}
    assert found["interpreted-2"] == {"stays": "true", "second": '"only version 2 has this"'}
    assert found["interpreted-3"] == {"stays": "true", "third": "3"}


def test_properties_equal_jcmd(case):
    assert "redefined.test=set" in case.properties
    assert_properties_equal_jcmd(cli(case.core, "props --json").json, case.properties)


def test_finalizers_and_buffers(case):
    classes = cli(case.core, "refs finalizers --json").json["classes"]
    (row,) = (each for each in classes if each["name"] == "Redefined$Finalizable")
    assert row["holders"] == [{"name": "static Redefined.kept", "count": 123}]
    groups = cli(case.core, "refs direct --json").json["groups"]
    assert {each["holder"]: each["capacity"] for each in groups}["static Redefined.kept"] == 7000


def test_a_name_finds_the_loaded_class_alone(case):
    with hsprobe.open_core(case.core.path) as vm:
        assert str(vm.heap.java_class(VERSIONED).label) == "kept"
        assert len(vm.heap.objects("Redefined$Twin", live=True)) == 11
    assert len(cli(case.core, f"profile '{VERSIONED}.outer' --json").json["methods"]) == 1


def test_whatis_tells_a_scratch_class_from_the_loaded_one(case):
    with hsprobe.open_core(case.core.path) as vm:
        mirrors = [each.address_ for each in vm.heap.objects("java.lang.Class")]
        loaded = vm.heap.java_class("Redefined$Twin").address_
        klass = klass_of(vm, case.core, "Redefined$Twin")
        offset = next(at for at in range(8, 112, 8) if case.core.read(loaded + at) == klass)
        classes = {case.core.read(each + offset) for each in mirrors} - {0}
        said = [owner.description for each in classes for owner in vm.whatis(each).owners]
    names = {each.partition(":")[0] for each in said}
    assert said.count("Redefined$Twin") == said.count("java.lang.Object") == 1
    # Without these in the core, the other tests would show nothing. JDK 8 lists none.
    copies = {f"{each}, not loaded" for each in ("Redefined$Twin", VERSIONED, "java.lang.Object")}
    assert copies & names == (copies if case.jvm.jdk.release > 8 else set())


def test_check_finds_no_error(case):
    report = cli(case.core, "check --heap --json").json
    assert {"heap.object-class", "heap.reference"} <= set(report["checked"])


@pytest.mark.parametrize("live", ["", "--live"])
def test_dump_has_jcmds_classes_and_no_dangling_id(case, live, tmp_path):
    cli(case.core, f"heap dump {tmp_path}/ours.hprof {live}").complete()
    ours, theirs = Hprof(tmp_path / "ours.hprof"), case.dump
    assert ours.dangling == set()
    for name in ("java/lang/Object", "java/lang/Class", VERSIONED, "Redefined$Twin"):
        assert len(ours.classes_named(name)) == len(theirs.classes_named(name)) == 1
    assert ours.count("Redefined$Finalizable") == theirs.count("Redefined$Finalizable") == 123


@pytest.mark.parametrize("name", among("conda-11", "conda-25"))
def test_a_class_that_is_being_defined_is_not_loaded_yet(name):
    with redefined(Jdk.named(name)) as jvm:
        jvm.tell("fail")  # loads all that the next command needs
        where = "SystemDictionary::define_instance_class"
        with jvm.stopped_at(where, lambda: jvm.tell("define", wait=False)):
            during = cli(jvm, "heap objects 'Redefined$Late'")
            cli(jvm, "check --heap").complete()
        jvm.wait_until_ready()
        cli(jvm, "heap objects 'Redefined$Late'").complete()
    assert during.status == 2
    assert "loaded" in during.errors


@pytest.mark.parametrize("which", cases(["G1", "Shenandoah", "ZGC"], among("conda-17")))
def test_a_live_dump_leaves_out_dead_classes_with_their_loaders(which, tmp_path):
    with redefined(Jdk.named(which[0]), which[1]) as jvm:
        jvm.tell("drop")
        core = jvm.abort()
        for name, option in (("live", "--live"), ("all", "")):
            cli(core, f"heap dump {tmp_path / name} {option}").complete()
    live, everything = Hprof(tmp_path / "live"), Hprof(tmp_path / "all")
    assert live.dangling == everything.dangling == set()
    assert live.classes_named("Redefined$Late") == []
    (base,), (derived,) = map(live.classes_named, ["Redefined$Base", "Redefined$Derived"])
    assert live.supers[derived] == base
    assert 0 != live.loaders[base] != live.loaders[derived] != 0
    if which[1] == "G1":
        assert len(everything.classes_named("Redefined$Late")) == 20


@pytest.mark.parametrize("name", among("conda-11", "conda-25"))
def test_every_command_answers_in_full(name):
    jdk = Jdk.named(name)
    flags = [retransform_flag(jdk), "-XX:MetaspaceSize=200m"]
    with arrivals.start(jdk, *flags, recording=True) as jvm:
        lines = arrivals.lines_for(jvm)
        before = ask_all(lines, "--pid", str(jvm.pid))
        retransform(jvm)
        markers = of_workload(histogram_rows(jcmd_histogram(jvm, "-all")), "Arrival$")
        core = jvm.abort()
        with hsprobe.open_core(core.path) as vm:  # a collection may have moved it
            moved = hex(vm.heap.java_class("Arrival").markers.address_)
        old = hex(jvm.facts["object"])
        lines = {key: [moved if each == old else each for each in lines[key]] for key in lines}
        after = ask_all(lines, "--core", core)
    worse = {key: each for key, each in after.items() if each.status not in (0, before[key].status)}
    assert worse == {}
    assert markers["Arrival$Marker"][0] == jvm.facts["markers"]
    assert re.search(rf" {jvm.facts['markers']} .*Arrival\$Marker", after["heap histo"].text)
    assert "static Arrival.queue" in after["refs queues"].text


@pytest.mark.parametrize("name", among("conda-11", "conda-21", "debian-26"))
def test_a_recording_across_a_retransformation(name):
    jdk = Jdk.named(name)
    with Flight(jdk, retransform_flag(jdk), "-XX:MetaspaceSize=200m", disk=False) as flight:
        flight.do("emit 200")
        retransform(flight)
        flight.do("thread worker 100", "late", "emit 100")
        path, _ = flight.dump(flight.abort())
        assert numbers_by_jfr_print(flight, path) == list(range(flight.committed))


MISSING = [
    ("java.lang.ref.Finalizer", "refs finalizers"),
    ("java.lang.ref.ReferenceQueue", "refs queues"),
    ("java.lang.ref.Reference", "heap histo --live"),
    ("java.lang.System", "props"),
    ("java.nio.DirectByteBuffer$Deallocator", "refs direct"),
    ("java.util.concurrent.locks.AbstractOwnableSynchronizer", "threads"),
    ("java.lang.VirtualThread", "threads"),
]


def klass_of(vm, core, name):
    """One of the first words of its mirror points at it."""
    mirror = vm.heap.java_class(name).address_
    words = [core.read(at) for at in range(mirror + 8, mirror + 112, 8)]
    owners = (owner for word in words if word for owner in vm.whatis(word).owners)
    return next(each.start for each in owners if (each.kind, each.description) == ("class", name))


def test_an_answer_that_rests_on_a_missing_class_is_never_whole(case):
    """The class is given another's name."""
    core, release = case.core, case.jvm.jdk.release
    missing = [each for each in MISSING if release >= 21 or "Virtual" not in each[0]]
    layout = cli(core, "layout show Klass --json").json
    (offset,) = (each["offset"] for each in layout["fields"] if each["name"] == "_name")
    with hsprobe.open_core(core.path) as vm:
        other = core.read(klass_of(vm, core, "Redefined$Finalizable") + offset)
        fields = [klass_of(vm, core, name) + offset for name, _ in missing]
    for field, (name, command) in zip(fields, missing):
        with patched(core, field, other):
            answer = cli(core, command)
        assert answer.status in (2, 3), command
        assert name in answer.errors, command
