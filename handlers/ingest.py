"""Hashes, tokenises and compresses a file.

    runner map ingest some.txt other.txt
    runner workers --entry handlers/ingest.py --size 4 --until-done

The output is named after the content and written atomically, so running a job twice is harmless.
"""

import hashlib
import lzma
import re
from collections import Counter
from pathlib import Path
from typing import Any

from runner import Context, NonRetryableJobError, task

BLOCK = 1 << 20
TOKEN = re.compile(rb"[\w\x80-\xff]+")


@task(timeout_ms="1h")
def ingest(path: str, ctx: Context) -> dict[str, Any]:
    source = Path(path)
    if not source.is_file():
        raise NonRetryableJobError(f"{path} is not a file")
    size = source.stat().st_size
    tokens: Counter[bytes] = Counter()
    with source.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        output = Path("out", f"{digest}.xz")
        file.seek(0)
        # A dictionary larger than the file would cost time and memory for nothing.
        filters = [{"id": lzma.FILTER_LZMA2, "preset": 6, "dict_size": min(max(size, 4096), 8 << 20)}]
        with ctx.atomic_path(output) as draft, lzma.open(draft, "wb", filters=filters) as packed:
            while block := file.read(BLOCK) + file.readline(
                BLOCK
            ):  # to the end of a line, so no token is cut
                tokens.update(TOKEN.findall(block.lower()))
                packed.write(block)
                ctx.progress(file.tell(), size)
    return {
        "path": path,
        "bytes": size,
        "compressed_bytes": output.stat().st_size,
        "tokens": tokens.total(),
        "distinct_tokens": len(tokens),
        "sha256": digest,
        "output": output,
    }
