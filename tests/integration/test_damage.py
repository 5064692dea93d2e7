"""A slice of `make fuzz-cores`."""

from tests.fuzz.cores import mutate, prepare


def test_damaged_cores_under_the_sanitizers(tmp_path):
    prepare("17-g1", tmp_path)
    tally = mutate(tmp_path, 0, 50)
    assert tally["failures"] == 0
    assert tally["exit 2"] + tally["exit 3"] > 0, "the damage was never noticed"
    (tmp_path / "core").unlink()
