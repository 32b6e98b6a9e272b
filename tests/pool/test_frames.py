"""Whatever happens to the stream, the reader yields only messages that were sent, in order."""

from itertools import accumulate, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner_pool import frames

plain = st.recursive(
    st.none() | st.integers() | st.binary(max_size=40) | st.text(st.characters(), max_size=20),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)
conversations = st.lists(st.tuples(st.integers(1, 13), plain), min_size=1, max_size=5)
cuts = st.lists(st.integers(0, 400), max_size=8)


def hear(stream, places):
    """The messages, and whether the reader gave up."""
    reader, heard = frames.Reader(), []
    try:
        for low, high in pairwise([0, *sorted(places), None]):
            heard += reader.feed(stream[low:high])
    except frames.Garbled:
        return heard, True
    return heard, False


@given(conversations, cuts, st.data())
def test_a_stream_cut_short_yields_exactly_its_whole_frames(sent, places, data):
    packed = [frames.pack(message) for message in sent]
    stream = b"".join(packed)
    assert hear(stream, places) == (sent, False)
    length = data.draw(st.integers(0, len(stream)))
    whole = sum(end <= length for end in accumulate(map(len, packed)))
    assert hear(stream[:length], places) == (sent[:whole], False)


@given(conversations, cuts, st.data())
def test_nothing_is_heard_from_a_changed_byte_onwards(sent, places, data):
    packed = [frames.pack(message) for message in sent]
    stream = bytearray(b"".join(packed))
    at = data.draw(st.integers(0, len(stream) - 1))
    stream[at] ^= data.draw(st.integers(1, 255))
    heard, _ = hear(bytes(stream), places)
    assert heard == sent[: len(heard)]
    assert len(heard) <= sum(end <= at for end in accumulate(map(len, packed)))


@given(conversations, st.binary(min_size=16, max_size=60), cuts)
def test_stray_bytes_are_noticed(sent, noise, places):
    heard, gave_up = hear(b"".join(map(frames.pack, sent)) + noise, places)
    assert gave_up and heard == sent[: len(heard)]


def test_a_frame_of_nothing_is_refused():
    with pytest.raises(frames.Garbled):
        frames.Reader().feed(frames.pack(())[:4] + bytes(12))
