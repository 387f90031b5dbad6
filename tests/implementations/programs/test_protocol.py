"""Programs written from docs/other-languages.md alone, well and badly."""

import io
import shlex
import sys
import textwrap

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opconform.conformance.cases.buffers import Guarded
from opconform.errors import Unsupported
from opconform.implementations.programs import protocol
from opconform.implementations.surroundings import Surrounded

FILL = "fill_:int64:2x3:value=9007199254740993:layout=stepped"
INVALID = "fill_:uint8:2:value=256"

SERVER = """
import itertools, os, struct, sys, time
read, write = sys.stdin.buffer, sys.stdout.buffer

def send(data):
    write.write(data)
    write.flush()

def fill(f, buffer, value):
    shape, strides = (list(map(int, f[key].split(","))) for key in ("x.shape", "x.strides"))
    for index in itertools.product(*map(range, shape)):
        at = int(f["x.offset"]) + sum(i * stride for i, stride in zip(index, strides))
        struct.pack_into("<q", buffer, 8 * at, value)
    send(b"ok %d\\n" % len(buffer) + buffer + b"opconform end\\n")

read.readline()
send(GREETING)
for line in read:
    f = dict(word.split("=") for word in line.decode().split()[1:])
    buffer = bytearray(read.read(int(f["x.bytes"]) + int(f.get("out.bytes", 0))))
"""


@pytest.fixture
def program(tmp_path):
    def write(body, greeting=b"serves 1 fill_ a test\n"):
        path = tmp_path / "a server.py"
        path.write_text(SERVER.replace("GREETING", repr(greeting)) + textwrap.indent(body, "    "))
        return "exec:" + shlex.join([sys.executable, "-IS", str(path)])

    return write


@pytest.mark.parametrize(("cast", "status"), [("int(text)", 0), ("int(float(text))", 1)])
def test_the_kernels_own_cast_is_tested(cli, program, cast, status):
    target = program(f"text = f['value']; fill(f, buffer, {cast})")
    outcome = cli("check", target, "--case", FILL, save=True)
    assert outcome.status == status
    assert outcome.counts["fail"] == status
    assert "a test" in outcome.saved["targets"][0]["about"]


def test_a_value_out_of_range_reaches_the_kernel(cli, program):
    accepting = program("send(b'ok %d\\n' % len(buffer) + buffer + b'opconform end\\n')")
    assert cli("check", accepting, "--case", INVALID, save=True).causes == ["accepts-invalid"]
    assert cli("check", program("send(b'refused too big\\n')"), "--case", INVALID).status == 0


def test_a_conventions_options_travel(cli, program):
    body = "send(('unsupported %(convention)s %(sampling)s %(scale)s\\n' % f).encode())"
    case = "resize:uint8:1x1x2x2:convention=acl-neon:mode=nearest:sampling=top-left:scale=0.5"
    outcome = cli("check", program(body, b"serves 1 resize\n"), "--case", f"{case}:to=1,1,3,3")
    assert "acl-neon top-left 0.5" in outcome.output
    assert outcome.status == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("send(b'hello there\\n')", "expected a reply of ok"),
        ("send(b'ok 99999999999999999999\\n')", "it announced '99999999999999999999' bytes"),
        ("send(b'x' * 10**6)", "is not a line of at most 4096 bytes"),
        ("send(b'ok %d\\n' % len(buffer) + buffer[9:] + b'opconform end\\n')", "stopped after"),
        ("send(b'ok %d\\n' % len(buffer) + buffer + b'12opconform end\\n')", "does not close"),
        ("send(b'ok %d\\n' % len(buffer) + buffer[:5]); sys.exit(0)", "stopped after 5 of"),
        ("sys.exit(7)", "exited with status 7"),
    ],
)
def test_a_broken_reply_is_a_crash_even_where_a_refusal_would_pass(cli, program, body, said):
    outcome = cli("check", program(body), "--case", INVALID, save=True)
    assert (outcome.status, outcome.counts["crash"]) == (1, 1)
    assert said in outcome.output


def test_a_reply_that_stalls_is_a_timeout(cli, program):
    target = program("send(b'ok %d\\n' % len(buffer)); time.sleep(60)")
    outcome = cli("check", target, "--case", FILL, "--timeout", 0.5, save=True)
    assert (outcome.status, outcome.counts["timeout"]) == (1, 1)


@pytest.mark.parametrize(
    ("greeting", "said"),
    [
        (b"Welcome to the board\n", "expected the greeting"),
        (b"serves 2 pad\n", "version 2 of the protocol"),
        (b"serves 1 conv2d\n", "it offers 'conv2d'"),
    ],
)
def test_a_bad_greeting_is_a_usage_error(cli, program, greeting, said):
    outcome = cli("check", program("pass", greeting), "--case", FILL)
    assert outcome.status == 2
    assert said in outcome.output


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ("exec:", "needs a command"),
        ("exec:./absent --fast", "cannot run ./absent: no such program"),
        ("exec:'./open", "no closing quotation"),
        ("exec:./plain", "not executable"),
        ("exec:true", "ended before the greeting"),
    ],
)
def test_a_command_that_cannot_serve_is_a_usage_error(cli, tmp_path, target, said):
    (tmp_path / "plain").write_text("")
    outcome = cli("check", target, "--case", FILL)
    assert outcome.status == 2
    assert said in outcome.output


_PIECES = st.sampled_from([b"ok 4\n", b"ok 5\n", b"refused", b"unsupported", b"\n", protocol.END])


@given(st.lists(_PIECES | st.binary(max_size=5), max_size=5).map(b"".join))
def test_only_a_well_formed_reply_gives_bytes(reply):
    try:
        payload = protocol.read_reply(io.BytesIO(reply), 4).tobytes()
    except (protocol.Garbled, protocol.Refusal, Unsupported):
        payload = None
    is_whole = reply.startswith(b"ok 4\n") and reply[9:].startswith(protocol.END)
    assert payload == (reply[5:9] if is_whole else None)


def test_a_request_holds_nothing_of_an_earlier_reply(monkeypatch):
    """A closing line at the end of a buffer would be taken for a reply that is too short."""

    def reused(size, dtype):
        return np.resize(np.frombuffer(protocol.END, dtype), size).copy()

    monkeypatch.setattr(np, "empty", reused)
    views = [Guarded((n,), np.dtype(np.uint8), "dense").view for n in range(1, 40)]
    for view in views:
        assert b"end" not in Surrounded.of(view).memory.tobytes()
