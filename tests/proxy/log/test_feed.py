"""Each viewer gets every event once, or is told how many it missed."""

import asyncio
import re

from proxy.log.feed import MAX_EVENTS, Feed


def first_piece(feed, last_id=""):
    async def read():
        return await anext(feed.follow(last_id))

    return re.findall(r"id: (.*)\ndata: (.*)\n\n", asyncio.run(read()).decode())


def test_a_viewer_resumes_after_its_last_event():
    feed = Feed()
    feed.add(b"1\n2\n3\n")
    seen = first_piece(feed)
    assert [data for _, data in seen] == ["1", "2", "3"]
    assert first_piece(feed, seen[0][0]) == seen[1:]


def test_an_id_from_before_a_restart_gets_all_the_history():
    before, after = Feed(), Feed()
    before.add(b"1\n")
    after.add(b"2\n")
    assert [data for _, data in first_piece(after, first_piece(before)[0][0])] == ["2"]


def test_a_viewer_that_fell_behind_is_told():
    feed = Feed()
    feed.add(b"1\n")
    [(last_id, _)] = first_piece(feed)
    feed.add(b"2\n" * (MAX_EVENTS + 5))
    assert first_piece(feed, last_id)[0][1] == '{"event":"feed_gap","count":5}'
