"""Each message gives the cause and, where there is one, the remedy."""


class Error(Exception):
    """hsprobe has no answer."""


class InputError(Error):
    """A file, pid or argument cannot be used."""


class NoTargetError(InputError):
    """No core or process was given."""


class PauseLimitError(InputError):
    """The answer needs a longer pause than `max_pause`. The JVM runs on."""


class UnavailableError(Error):
    """This VM has no such data: NMT is off, say."""


class LayoutError(Error):
    """hsprobe does not know where this build keeps the data. The VM may well be sound."""


class UnreadableError(Error):
    """The target lacks memory that the answer needs."""


class CorruptError(Error):
    """The target's memory is there and makes no sense."""


class PartialResultWarning(UserWarning):
    """A result lacks something. Its `problems` say what."""


class PauseWarning(UserWarning):
    """A running JVM is about to be paused for long."""
