"""`nmt diff`, against what the workload allocated in between."""

import pytest

from tests.harness import Jvm, cli


@pytest.fixture(scope="module")
def case(system_jdk):
    with Jvm(system_jdk, "Native", "-Xint", "-XX:NativeMemoryTracking=detail") as jvm:
        baselines = {"core": jvm.gcore().path}
        for kind in ("summary", "sites"):
            baselines[kind] = jvm.folder / f"{kind}.json"
            baselines[kind].write_text(cli(jvm, f"nmt {kind} --json").complete().text)
        jvm.tell("malloc 300 100000")
        yield jvm, baselines


@pytest.mark.parametrize("kind", ["core", "summary", "sites"])
def test_growth(case, kind):
    jvm, baselines = case
    diff = cli(jvm, f"nmt diff {baselines[kind]} --json").json
    assert (diff["tags"][0]["name"], diff["tags"][0]["committed_growth"]) == ("Other", 30_000_000)
    if kind == "summary":
        assert diff["sites_not_compared"]
    else:
        assert (diff["sites"][0]["committed_growth"], diff["sites"][0]["count_growth"]) == (
            30_000_000,
            300,
        )
        assert "Unsafe_AllocateMemory" in cli(jvm, f"nmt diff {baselines[kind]}").text


@pytest.mark.parametrize(
    "content", [b"", b"[1]", b'{"schema": 1, "tags": 3}', b"\xff\xfe", b"Total: 1KB"]
)
def test_bad_baseline(case, tmp_path, content):
    (tmp_path / "baseline").write_bytes(content)
    answer = cli(case[0], f"nmt diff {tmp_path / 'baseline'}")
    assert (answer.status, answer.text) == (2, "")
    assert "baseline" in answer.errors
