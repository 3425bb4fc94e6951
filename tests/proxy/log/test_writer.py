"""A slow or broken log never makes `put` wait, and every loss is counted."""

import os
import threading

from proxy.log.writer import LogFile, Output, Writer
from tests.support.toolbooth import wait_until


def loss(count):
    return b"lost %d\n" % count


def test_a_blocked_pipe_loses_lines_and_then_says_how_many():
    reading, writing = os.pipe()
    writer, line = Writer(Output(writing), loss), b"x" * 999_999 + b"\n"
    for _ in range(50):
        writer.put(line)
    got = []
    with open(reading, "rb") as pipe:
        reader = threading.Thread(target=lambda: got.extend(pipe))
        reader.start()
        writer.close()
        os.close(writing)
        reader.join()
    reported = sum(int(one.split()[1]) for one in got if one != line)
    assert 0 < reported == writer.dropped == 50 - got.count(line)


def test_a_full_disk_is_reported_once_it_has_room(tmp_path, capfd):
    output = Output(os.open("/dev/full", os.O_WRONLY))
    writer = Writer(output, loss)
    writer.put(b"a\nb\n")
    wait_until(lambda: writer.dropped == 2)
    with open(tmp_path / "log", "wb") as roomy:
        os.dup2(roomy.fileno(), output.fd)
    writer.put(b"c\n")
    writer.close()
    os.close(output.fd)
    assert sorted((tmp_path / "log").read_bytes().splitlines()) == [b"c", b"lost 2"]
    assert "No space left" in capfd.readouterr().err


def test_a_rotated_file_is_opened_again(tmp_path):
    log = tmp_path / "log"
    writer = Writer(LogFile(str(log)), loss)
    writer.put(b"before\n")
    wait_until(log.read_bytes)
    rotated = log.rename(tmp_path / "log.1")
    writer.put(b"after\n")
    writer.close()
    assert (rotated.read_bytes(), log.read_bytes(), log.stat().st_mode & 0o077) == (b"before\n", b"after\n", 0)


def test_a_line_torn_by_a_crash_does_not_spoil_the_next(tmp_path):
    (tmp_path / "log").write_bytes(b"whole\nto")
    writer = Writer(LogFile(str(tmp_path / "log")), loss)
    writer.put(b"next\n")
    writer.close()
    assert (tmp_path / "log").read_bytes() == b"whole\nto\nnext\n"
