"""A script for GNU parallel. `files.py` makes a task of the same function."""

import sys
import zlib


def count(path):
    with open(path, "rb") as file:
        data = file.read()
    return [len(data.split()), zlib.crc32(data)]


if __name__ == "__main__":
    print(count(sys.argv[1]))
