"""Jars from Maven Central, through whatever mirror Maven is set up with."""

import subprocess

from tests.harness.front_ends import ROOT, TIMEOUT

FOLDER = ROOT / "build" / "jars"


def jars(*coordinates):
    """The jar of each `group:artifact:version`, without its dependencies."""
    paths = []
    for each in coordinates:
        path = FOLDER / "{1}-{2}.jar".format(*each.split(":"))
        if not path.exists():
            goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy"
            command = ["mvn", "-B", "-q", goal, f"-Dartifact={each}", f"-DoutputDirectory={FOLDER}"]
            done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
            assert done.returncode == 0, done.stdout + done.stderr
        paths.append(path)
    return paths
