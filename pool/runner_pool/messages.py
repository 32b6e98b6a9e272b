"""Every message between the pool's processes.

On the wire a message is a bare tuple: the number of its type, then its fields. `frames` carries it.
To the template the supervisor sends no message but one byte: NEW_SLOT, with the slot's descriptors, or
PRELOAD, once it has written the modules' names to PRELOAD_FILE.

What a slot or a child does for every call uses the bare tuples, with the numbers at the end of this
module. Building the named ones there costs about 30 more page faults for each fork. So the order of
the fields of Call, Reply, FinalReply, Limit, Kill and ChildEnded is repeated in child.py and slot.py.
"""

from typing import Any, NamedTuple, get_args

from runner_pool import frames

NEW_SLOT, PRELOAD, PRELOAD_FILE = b"+", b"L", "preload"


class Loaded(NamedTuple):
    """Template to supervisor."""

    description: Any
    start: str  # "fork", "reimport" or "spawn"
    causes: list[str]  # why it is not "fork"
    no_learning: str | None  # the line that rules out preloading what jobs import


class Preloaded(NamedTuple):
    """Template to supervisor: new slots will hold the modules, but for these packages."""

    refused: dict[str, str]


class LoadFailed(NamedTuple):
    """Template to supervisor."""

    error: str


class CleanUp(NamedTuple):
    """Supervisor to guard: kill what a dead slot left running."""

    dead_slot: int
    live_slots: list[int]


class CleanedUp(NamedTuple):
    """Guard to supervisor."""

    dead_slot: int


class TemplateDied(NamedTuple):
    """Guard to supervisor."""

    exit_code: int


class ChildStarted(NamedTuple):
    """Slot to supervisor."""

    slot_pid: int
    child_pid: int


class Limit(NamedTuple):
    """Supervisor to slot: replace the limits of the running call."""

    child_number: int
    call_number: int
    seconds: float | None
    memory: int | None
    memory_before: int  # bytes that the child used before any call


class Kill(NamedTuple):
    """Supervisor to slot."""

    child_number: int
    call_number: int


class ChildEnded(NamedTuple):
    """Slot to supervisor, once everything that the child started is dead too."""

    pid: int
    exit_code: int
    cause: str | None  # why the slot killed it, if it did
    call_number: int  # from the last Limit or Kill
    cpu_ms: int
    peak_memory: int
    stack: bytes
    reply_frame: bytes  # a packed FinalReply, if the child left one with the slot
    next_pid: int | None  # 0 if the next child is not yet forked, None if there will be none


class Ready(NamedTuple):
    """To the supervisor, from a child that imports the entry for itself."""

    memory: int
    cpu_ms: int


class Call(NamedTuple):
    """Supervisor to child."""

    request: Any


class Dismiss(NamedTuple):
    """Supervisor to a reused child: exit. It has a Call's shape."""

    request: None = None


class Imported(NamedTuple):
    """Child to supervisor: the installed modules that its call imported."""

    imports: list[tuple[str, float, bool]]  # the name, its seconds, and whether a template could repeat it


class NotReusable(NamedTuple):
    """Child to supervisor."""

    cause: str


class FinalReply(NamedTuple):
    """Child to supervisor, when the child is about to exit."""

    reply: Any
    has_exit_work: bool  # threads or exit hooks may keep it alive


class Reply(NamedTuple):
    """Child to supervisor, when the child stays for another call."""

    reply: Any
    cpu_ms: int  # since the child started
    peak_memory: int


Message = (
    Loaded
    | Preloaded
    | LoadFailed
    | CleanUp
    | CleanedUp
    | TemplateDied
    | ChildStarted
    | Limit
    | Kill
    | ChildEnded
    | Ready
    | Call
    | Dismiss
    | Imported
    | NotReusable
    | FinalReply
    | Reply
)
_TYPES: tuple[Any, ...] = get_args(Message)
_NUMBERS = {kind: number for number, kind in enumerate(_TYPES)}
REPLY, FINAL_REPLY = _NUMBERS[Reply], _NUMBERS[FinalReply]
KILL, CHILD_ENDED = _NUMBERS[Kill], _NUMBERS[ChildEnded]
DISMISS = _NUMBERS[Dismiss]
_new_tuple = tuple.__new__  # skips a NamedTuple's own constructor, which is written in Python


def encode(message: Message) -> frames.Message:
    return (_NUMBERS[type(message)], *message)


def decode(bare: frames.Message) -> Message:
    message: Message = _new_tuple(_TYPES[bare[0]], bare[1:])
    return message
