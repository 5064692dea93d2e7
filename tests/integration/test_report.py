"""`report` on VMs in known trouble, and its page in a real browser."""

import html
import json
import os
import re
import subprocess

import pytest

from tests.harness import ROOT, Jvm, cli
from tests.harness.front_ends import TIMEOUT

FLAGS = [
    "-XX:+UseG1GC",
    "-Dtoken=hunter2",
    "-XX:StartFlightRecording=disk=false",
    "-XX:ParallelGCThreads=4",
]


@pytest.fixture(scope="module")
def troubled(system_jdk):
    with Jvm(system_jdk, "Trouble", *FLAGS, args=["hunter2"]) as jvm:
        for step in ("deadlock", "hostile", "backlog"):
            jvm.tell(step)
        with jvm.stopped_at(
            "ReferenceProcessor::process_discovered_references", lambda: jvm.tell("gc", wait=False)
        ):
            collecting = jvm.gcore()
        jvm.wait_until_ready()
        yield jvm, collecting, jvm.abort()


def conclusions(answer):
    return [(each["summary"], each["command"]) for each in json.loads(answer.text)["conclusions"]]


def test_conclusions_are_ranked(troubled, front_end):
    assert conclusions(front_end(troubled[2], "report --json").complete()) == [
        ("2 threads are deadlocked", "threads"),
        ("5000 references wait in static Trouble.forgotten", "refs queues"),
    ]


def test_strings_only_when_asked_for(troubled):
    for line in ("report", "report --json"):
        text = cli(troubled[2], line).complete().text
        assert "hunter2" not in text
        assert "\x1b" not in text
    assert "password=hunter2" in cli(troubled[2], "report --strings").text


def test_crash(system_jdk):
    with Jvm(system_jdk, "Trouble") as jvm:
        document = cli(jvm.crash("segv"), "report --json").json
    assert document["stop"]["kind"] == "signal"
    assert document["conclusions"][0]["summary"].startswith(
        'A signal ended the VM in thread "</pre>'
    )
    assert "SIGSEGV" in document["conclusions"][0]["evidence"][0]
    assert any("Trouble.lambda$main" in frame for frame in document["stack"]["frames"])
    assert "JFR is off" in document["absent"]["events"]


def test_out_of_memory(system_jdk):
    with Jvm(system_jdk, "Trouble", "-XX:+CrashOnOutOfMemoryError") as jvm:
        answer = cli(jvm.crash("exhaust"), "report --json")
    assert conclusions(answer)[0] == ("The VM ran out of memory", "heap histo --live")
    assert json.loads(answer.text)["classes"]["classes"][0]["name"] == "[J"


def test_failed_assertion(system_jdk):
    flags = [
        "-XX:+UnlockDiagnosticVMOptions",
        "-XX:AbortVMOnException=java.lang.ArithmeticException",
    ]
    with Jvm(system_jdk, "Idle", *flags) as jvm:
        stop = json.loads(cli(jvm.crash("churn"), "report --json").text)["stop"]
    assert stop["kind"] == "assertion"
    assert "Saw java.lang.ArithmeticException, aborting" in stop["cause"]


def test_a_section_that_fails_leaves_the_rest(troubled, tmp_path):
    (tmp_path / "empty.layout").write_text("hsprobe-layout 1\nend\n")
    answer = cli(troubled[2], f"report --layout {tmp_path / 'empty.layout'}")
    assert answer.status == 3
    assert re.search("== Last JFR events\nNot available: no known layout", answer.text)
    assert "5000 references wait" in answer.text


def test_page_in_chromium(troubled, tmp_path):
    """The screenshot stays in build/, to be looked at."""
    page = tmp_path / "report.html"
    assert cli(troubled[1], f"report --html {page}").status == 3  # it was in a collection
    browser = ["chromium", "--headless", "--disable-gpu", "--no-first-run", "--disable-quic"]
    browser += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    browser += [f"--user-data-dir={tmp_path / 'profile'}", "--host-resolver-rules=MAP * ~NOTFOUND"]
    browser += ["--no-sandbox"] * (os.geteuid() == 0)
    shot = [f"--screenshot={ROOT / 'build' / 'report.png'}", "--window-size=1000,3400"]
    command = [*browser, *shot, "--dump-dom", page.as_uri()]
    dom = subprocess.run(
        command, capture_output=True, text=True, timeout=TIMEOUT, check=True
    ).stdout
    assert not re.search(r"<(script|img|link|iframe|a)\b", dom)
    assert f"<title>hsprobe report on pid {troubled[0].pid}</title>" in dom
    assert html.escape(troubled[0].facts["class"]) in dom
    assert "0&lt;/pre&gt;&lt;script&gt;" in dom
    assert re.findall(r'<svg[^>]* aria-label="([^"]+)', dom) == [
        "Heap regions",
        "Memory by owner",
        "Discovered references per worker",
        "JFR timeline",
    ]
    assert "hunter2" not in dom
