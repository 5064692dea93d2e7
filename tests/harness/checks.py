"""Plants a fault in a core and expects `check` to name it."""

import json

from tests.harness.cores import patched
from tests.harness.front_ends import cli


def findings(target, rule, front_end=cli):
    answer = front_end(target, f"check --only {rule} --json")
    document = json.loads(answer.text)
    assert document["checked"] == [rule], document
    errors = [each for each in document["findings"] if each["severity"] == "error"]
    assert (answer.status == 1) == bool(errors)
    return document["findings"]


def assert_named(core, rule, address, value, size=8, *, at=None, severity="error", front_end=cli):
    """`at` is the address that the finding should give, if it is not the one altered."""
    address = int(address, 16) if isinstance(address, str) else address
    assert [each for each in findings(core, rule) if each["severity"] == "error"] == []
    with patched(core, address, value, size):
        found = findings(core, rule, front_end)
    assert (severity, hex(at or address)) in [(each["severity"], each["address"]) for each in found]


def field_address(vm, java_object, name):
    """By `whatis`, which names the field at each address of an object."""
    for address in range(java_object, java_object + 64, 4):
        if vm.whatis(address).owners[0].description.startswith(f"field {name} "):
            return address
    raise LookupError(name)
