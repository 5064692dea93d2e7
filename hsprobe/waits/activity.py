"""What a thread is doing, from its Java frames alone."""

from __future__ import annotations

import re
from collections.abc import Sequence

from hsprobe._typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from hsprobe.stacks.records import Frame

JDK_PACKAGES = ("java.", "jdk.", "sun.", "com.sun.", "javax.net.", "javax.crypto.")
# Their frames are ways of waiting, and do not say what for.
WAITING_PACKAGES = (
    "com.google.common.util.concurrent.",
    "io.netty.util.concurrent.DefaultPromise",
    "io.netty.channel.DefaultChannelPromise",
    "org.apache.tomcat.util.threads.TaskQueue",
    "scala.concurrent.",
    "kotlinx.coroutines.BlockingCoroutine",
    "reactor.core.publisher.Blocking",
)

# Where a pool's worker waits for its next task, and the JDK's own threads for theirs.
IDLE = re.compile(
    r"ThreadPoolExecutor\.getTask$|ForkJoinPool\.awaitWork$|\.DelayScheduler\.loop$"
    r"|QueuedThreadPool(\$Runner)?\.idleJobPoll$|ReservedThread\.(reservedWait|waitForTask)$"
    r"|(SingleThread|Global)EventExecutor\.takeTask$|EnhancedQueueExecutor\$PoolThreadNode\.park$"
    r"|^java\.lang\.ref\.(Native)?ReferenceQueue\.remove$|\.waitForReferencePendingList$"
    r"|\.Reference\.tryHandlePending$|\.VirtualThread\.takeVirtualThreadListToUnblock$"
    r"|^jdk\.jfr\.internal\.(PlatformRecorder\.(takeNap|periodicTask)|JVM\.)"
    r"|^java\.lang\.(ProcessHandleImpl|UNIXProcess)\.waitForProcessExit0?$"
)
# These are idle only where they themselves wait, and not in a task that they call.
IDLE_LOOPS = re.compile(
    r"^java\.util\.TimerThread\.mainLoop$|ForkJoinPool\.(runWorker|scan)$"
    r"|EnhancedQueueExecutor\$ThreadBody\.run$|QueuedThreadPool\$\w+\.run$"
)
PRIMITIVES = re.compile(
    r"^java\.lang\.Object\.wait|\.Unsafe\.park$|\.LockSupport\.park|\.VirtualThread\.\w*[pP]ark"
    r"|\.System\$\d\.parkVirtualThread$|\.VirtualThreads\.park$|\.Continuation\.yield"
)

# By the innermost match among the JDK's frames on top of the stack.
CALLS = tuple(
    (kind, re.compile(pattern))
    for kind, pattern in (
        ("sleep", r"^java\.lang\.(Virtual)?Thread\.sleep"),
        ("accept", r"\.(accept0?|socketAccept|implAccept)$"),
        (
            "select",
            r"(EPoll\w*\.(wait|epollWait)|\.doSelect|\.Poller\.poll\w*|WatchService\S*poll)$",
        ),
        ("select", r"\.Native\.(epollWait\w*|keventWait|ioUringEnter)$|\.(receive0|peekData)$"),
        (
            "connect",
            r"\.(socketConnect|connect0|pollConnect\w*|timedFinishConnect)$|Socket\w*\.connect$",
        ),
        ("name lookup", r"\.(lookupAllHostAddr|getHostByAddr)$"),
        ("socket read", r"\.socketRead0$|Socket(Impl|ChannelImpl|Dispatcher)\.\w*[rR]ead0?$"),
        ("socket write", r"\.socketWrite0$|Socket(Impl|ChannelImpl|Dispatcher)\.\w*[wW]ritev?0?$"),
        ("file lock", r"FileDispatcherImpl\.lock0$"),
        ("file read", r"^java\.io\.(FileInputStream|RandomAccessFile)\.read|FileChannelImpl\.read"),
        (
            "file write",
            r"^java\.io\.(FileOutputStream|RandomAccessFile)\.write|FileChannelImpl\.write",
        ),
        ("process", r"^java\.lang\.(ProcessImpl|UNIXProcess)\.waitFor$"),
        ("join", r"^java\.lang\.Thread\.join$"),
        ("put", r"(Queue|Deque)\.(put|offer|transfer)(First|Last)?$|PipedInputStream\.awaitSpace$"),
        ("take", r"(Queue|Deque)\.(take|poll)(First|Last)?$|WatchService\.take$"),
        ("future", r"\.(FutureTask|CompletableFuture|ForkJoinTask)\.(get|join|\w*[aA]wait\w+)$"),
        ("future", r"\.CompletableFuture\.(waitingGet|timedGet)$|\.ForkJoinPool\.awaitJoin$"),
        ("future", r"\.(AbstractFuture\w*\.(get|blockingGet)|DefaultPromise\.\w*[aA]wait\w*)$"),
        ("future", r"\.BlockingCoroutine\.joinBlocking$|\.ThreadFlock\.awaitAll$"),
        ("semaphore", r"\.Semaphore\.(acquire|tryAcquire)\w*$"),
        ("latch", r"\.CountDownLatch\.await$"),
        ("barrier", r"\.CyclicBarrier\.dowait$|\.Phaser\.internalAwaitAdvance$"),
        ("termination", r"(Executor|ForkJoinPool)\.awaitTermination$"),
    )
)
INPUT = frozenset(("accept", "select"))
IO = frozenset(
    (
        "connect",
        "name lookup",
        "socket read",
        "socket write",
        "file lock",
        "file read",
        "file write",
    )
)
PHRASES = {
    "idle": "idle",
    "running": "running",
    "loop": "looping",
    "sleep": "sleeping",
    "accept": "waiting for a connection",
    "select": "waiting for I/O events",
    "connect": "connecting a socket",
    "name lookup": "looking up a host's name",
    "socket read": "blocked reading a socket",
    "socket write": "blocked writing to a socket",
    "file lock": "waiting for a file lock",
    "file read": "blocked reading a file or pipe",
    "file write": "blocked writing to a file or pipe",
    "process": "waiting for a child process",
    "join": "waiting for a thread to end",
    "put": "waiting for room in a full queue",
    "take": "waiting on an empty queue",
    "future": "waiting for a future",
    "semaphore": "waiting for a semaphore",
    "latch": "waiting for a latch",
    "barrier": "waiting at a barrier",
    "termination": "waiting for a pool to end",
    "lock": "waiting for a lock",
    "class": "waiting for a class's initialization",
    "mutex": "waiting for a native lock",
    "condition": "waiting to be signalled",
    "park": "parked",
    "native": "blocked in native code",
    "vm": "blocked in the VM",
    "carrier": "waiting for a carrier",
    "carrying": "carrying a virtual thread",
    "unknown": "in an unknown state",
}

# Connections and the like. Pools of threads lend nothing.
LENDER = re.compile(r"(?<!Thread)(?<!ForkJoin)(?<!Constant)Pool|DataSource$|ConnectionManager$")
LENDING = re.compile(r"(?i)get|borrow|lease|checkout|acquire|take|poll|alloc|obtain|await|reserve")


class Activity(NamedTuple):
    call: str | None  # one of PHRASES, where the frames tell it
    place: int | None  # the index of the frame that says best what it waits for
    lender: int | None  # that of the outermost frame in a pool of connections or the like
    is_idle: bool  # if it waits, that is for work


def is_jdk(frame: Frame) -> bool:
    return frame.method.class_name.startswith(JDK_PACKAGES)


def is_plumbing(frame: Frame) -> bool:
    name = frame.method.class_name
    return name.startswith(JDK_PACKAGES + WAITING_PACKAGES) or "$$Lambda" in name


def short_class(name: str) -> str:
    """Without its package, or the address that a hidden class's name ends in."""
    name, _, mirrored = name.partition(" for ")
    if mirrored:
        return f"{short_class(mirrored)}.class"
    return name.partition("/")[0].rpartition(".")[2]


def short_method(frame: Frame) -> str:
    return f"{short_class(frame.method.class_name)}.{frame.method.name}"


def frame_text(frame: Frame) -> str:
    return f"{frame.method}({frame.place})"


def _lender(frames: Sequence[Frame], first: int) -> int | None:
    """The wait must be in the pool's own package, and not in what it calls to fill itself."""
    found = None
    package = ".".join(frames[first].method.class_name.split(".")[:-1][:2])
    for index, frame in enumerate(frames[first : first + 8], first):
        if not frame.method.class_name.startswith(package):
            break
        name = short_class(frame.method.class_name)
        if LENDER.search(name) and LENDING.search(frame.method.name):
            is_wrapper = found is not None and ("Pool" not in name or "$" in name)
            found = found if is_wrapper else index
    return found


def activity_of(frames: Sequence[Frame]) -> Activity:
    own = next((i for i, frame in enumerate(frames) if not is_plumbing(frame)), len(frames))
    names = [str(frame.method) for frame in frames[: own + 3]]
    call = next(
        (kind for name in names[: max(own, 1)] for kind, pattern in CALLS if pattern.search(name)),
        None,
    )
    caller = next((i for i, name in enumerate(names) if not PRIMITIVES.search(name)), None)
    # Some pools wait in a queue class of their own.
    searched = names if call in (None, "take") else names[: own + 1]
    is_idle = any(map(IDLE.search, searched)) or (
        caller is not None and bool(IDLE_LOOPS.search(names[caller]))
    )
    if own < len(frames):
        return Activity(call, own, _lender(frames, own), is_idle)
    patterns = [IDLE] if is_idle else [pattern for kind, pattern in CALLS if kind == call]
    telling = [i for i, name in enumerate(names) if any(each.search(name) for each in patterns)]
    outside = (i for i, name in enumerate(names) if ".locks." not in name and i >= (caller or 0))
    return Activity(call, telling[-1] if telling else next(outside, None), None, is_idle)
