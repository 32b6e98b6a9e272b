"""How much of a run's output is kept."""

from runner.model.rows import LogChunk

# The head and the tail. With the note of what was left out, they stay under 1 MB.
HALF = 499_000


def start_of_tail(chunks: list[LogChunk]) -> int:
    return chunks[-1]["start"] + len(chunks[-1]["data"]) - HALF if chunks else 0
