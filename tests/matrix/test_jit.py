import re

import pytest

from tests.harness import Jvm, cli

FLAGS = ["-Xbatch", "-XX:-Inline", "-XX:+SegmentedCodeCache", "-XX:+IgnoreUnrecognizedVMOptions"]


@pytest.fixture(scope="module")
def jvm(jdk):
    with Jvm(jdk, "Profiled", *FLAGS) as running:
        yield running


def profile(jvm, method):
    (found,) = cli(jvm, f"profile 'Profiled.{method}' --json").json["methods"]
    return found


def shares(items, key):
    return {each[key]: pytest.approx(each["probability"], abs=0.005) for each in items}


def test_two_types_at_three_to_one(jvm):
    (site,) = cli(jvm, "profile Profiled.two --json").json["sites"]
    assert (site["bci"], site["morphism"], site["target"]) == (1, 2, "Profiled$Shape.sides")
    assert shares(site["types"], "name") == {"Profiled$Triangle": 0.75, "Profiled$Square": 0.25}
    assert 3000 < site["count"] <= 4000
    assert not site["is_megamorphic"]


def test_casts(jvm):
    sites = profile(jvm, "cast")["sites"]
    assert [site["bytecode"] for site in sites][:2] == ["instanceof", "checkcast"]
    for site in sites[:2]:
        assert site["target"] == "Profiled$Shape"
        assert shares(site["types"], "name") == {"Profiled$Triangle": 0.75, "Profiled$Square": 0.25}


def test_branches_and_sizes_agree_with_javap(jvm, jdk):
    found = profile(jvm, "branch")
    test, switch = found["branches"]
    assert shares(test["ways"], "label") == {"taken": 0.9, "not taken": 0.1}
    if jdk.release > 8:  # where C1 counts switches too
        assert shares(switch["ways"], "label") == {"case 0": 4 / 9, "case 7": 0, "default": 5 / 9}
    said = jdk.run("javap", "-v", "-p", "-cp", jdk.compile("Profiled"), "Profiled")
    said = said.partition(" int branch(int);")[2].partition("LineNumberTable")[0]
    assert found["modifiers"] == [flag.lower() for flag in re.findall(r"ACC_(\w+)", said)]
    assert f"stack={found['max_stack']}, locals={found['max_locals']}," in said
    assert found["method"]["code_size"] == int(re.findall(r"(\d+): ireturn", said)[-1]) + 1
    assert f" {test['bci']}: {test['bytecode']} " in said


def test_counts(jvm):
    found = profile(jvm, "loop(I)")
    assert (found["invocations"], found["backedges"], found["versions"]) == (10, 70, [])
    assert profile(jvm, "two")["invocations"] == 4000
    assert len(cli(jvm, "profile Profiled::loop --json").json["methods"]) == 2


def test_traps_and_versions(jvm):
    found = profile(jvm, "trapping")
    assert [trap["reason"] for trap in found["traps"]] == ["null_check"]
    assert found["versions"][-1]["tier"] == 4


def test_megamorphic_sites_are_ranked(jvm):
    sites = cli(jvm, "profile --megamorphic --limit 1000 --json").json["sites"]
    own = [site for site in sites if site["method"]["class_name"] == "Profiled"]
    assert [site["method"]["name"] for site in own] == ["busier", "many"]
    assert own[0]["others"] / own[0]["count"] == pytest.approx(0.5, abs=0.005)


def test_the_compilers_and_the_code_cache(jvm, jdk):
    """jcmd is asked before and after, since its own work can add code."""
    if jdk.release > 8:
        pattern = r"(CodeHeap '.*'): size=(\d+)Kb used=(\d+)Kb"
        before = re.findall(pattern, jvm.jcmd("Compiler.codecache"))
        heaps = {heap["name"]: heap for heap in cli(jvm, "code --json").json["heaps"]}
        after = re.findall(pattern, jvm.jcmd("Compiler.codecache"))
        assert len(before) == len(heaps) == 3
        for (name, size, least), (_, _, most) in zip(before, after):
            assert heaps[name]["reserved"] // 1024 == int(size)
            assert int(least) <= heaps[name]["used"] // 1024 <= int(most)
        listed = re.findall(r"^(\d+) (\d) 0 Profiled.two\(", jvm.jcmd("Compiler.codelist"), re.M)
        versions = profile(jvm, "two")["versions"]
        assert listed == [(str(each["compile_id"]), str(each["tier"])) for each in versions]
    where = "'ciEnv::get_method_from_handle(Method*)'"
    with jvm.stopped_at(where, lambda: jvm.tell("compile", wait=False)):
        threads = cli(jvm, "code --json").json["compiler_threads"]
        text = cli(jvm, "threads --no-heap").text
    jvm.wait_until_ready()
    (task,) = (thread["task"] for thread in threads if thread["task"])
    method = task["method"]
    assert f"Compiling: {task['id']} " in text
    name = f"{method['class_name']}.{method['name']}{method['signature']}"
    (found,) = cli(jvm, f"profile '{name}' --json").json["methods"]
    assert (task["id"], task["tier"]) in [(v["compile_id"], v["tier"]) for v in found["versions"]]
