"""The progress bar's estimate."""

from hsprobe.commands.progress import ProgressBar


def test_the_time_left_follows_from_the_step_s_own_rate():
    bar = ProgressBar()
    assert bar.line("Reading", 100, 1000, 50.0) == f"Reading [{'###':<30}]"
    assert bar.line("Reading", 101, 1000, 50.5).endswith("]")
    assert bar.line("Reading", 400, 1000, 60.0).endswith("] 20 s left")
    assert bar.line("Reading", 400, 1000, 350.0).endswith("] 10 min left")
    assert bar.line("Writing", 0, 1000, 351.0).endswith("]")
    assert bar.line("Writing", 0, 1000, 360.0).endswith("]")
    assert bar.line("Writing", 1, 1000, 369.0).endswith("] 5.0 h left")
    assert bar.line("Writing", 1000, 1000, 370.0).endswith("#]")


def test_a_step_that_starts_over_is_timed_anew():
    bar = ProgressBar()
    bar.line("Reading", 0, 100, 0.0)
    bar.line("Reading", 90, 100, 90.0)
    assert bar.line("Reading", 10, 100, 100.0).endswith("]")
    assert bar.line("Reading", 55, 100, 105.0).endswith("] 5 s left")
    assert bar.line("Waiting", 5, 0, 200.0) == "Waiting..."
