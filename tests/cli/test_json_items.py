from pathlib import Path

import pytest

from tests.cli.test_map import inputs
from tests.support import cli


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.json", b'[{"a": 1}, [2], null]\n\n', [{"a": 1}, [2], None]),
        ("a.json", '\r\n[\r\n  "é",\r\n  2\r\n]'.encode("utf-16"), ["é", 2]),
        ("a.json", b"[]", []),
        ("a.json", b"\n", []),
        ("a.json", b'{\n  "a": [1]\n}', [{"a": [1]}]),
        ("a.json", b"[1, 2]\n\n[3]\n4", [[1, 2], [3], 4]),
        ("a.jsonl", b"[1, 2]\n", [[1, 2]]),
    ],
)
def test_each_element_of_a_json_array_is_an_item(name, content, expected, client):
    Path(name).write_bytes(content)
    assert inputs(client, "--from", name) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[\n  1,\n  2 3\n]", "line 3 is not valid JSON"),
        ("1\n2\n{\n", "line 3 is not valid JSON"),
        (f"[1, {'[' * 201}{']' * 201}]", "item 2 is nested past"),
    ],
    ids=["array", "lines", "deep"],
)
def test_a_bad_json_file_names_the_place_and_submits_nothing(content, cause, client):
    Path("a.json").write_text(content)
    assert cause in cli("map", "echo", "--from", "a.json", status=2).stderr
    assert client.list() == []
