"""Reads jcmd's class histogram, and ours, which has the same form."""

import re


def histogram_rows(text):
    """Instances and bytes by class name and module. Classes of one name are added up."""
    rows = {}
    for count, size, name in re.findall(r"^\s*\d+:\s+(\d+)\s+(\d+)  (.*)$", text, re.M):
        name = re.sub(r"/\d+$", "", name)  # JDK 8 adds a hash to a lambda's name, and we do not
        before = rows.get(name, (0, 0))
        rows[name] = (before[0] + int(count), before[1] + int(size))
    assert len(rows) > 100, text
    return rows


def of_workload(rows, prefix="Heap$"):
    return {name: row for name, row in rows.items() if prefix in name}


def without_fillers(rows):
    """jcmd plugs each thread's unused allocation buffer with an array, and counts that too."""
    filler = re.compile(r"(\[I|\[?L?jdk.internal.vm.Filler\S+|java.lang.Object)( |$)")
    return {name: row for name, row in rows.items() if not filler.match(name)}


def jcmd_histogram(jvm, *options):
    jvm.jcmd("VM.version")  # the attach listener's own objects come first
    return jvm.jcmd("GC.class_histogram", *options)
