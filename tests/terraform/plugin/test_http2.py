"""The plugin's HTTP/2, judged by the h2 library, which raises on any breach of framing or flow control."""

import asyncio
import random
import tempfile
from collections import defaultdict

import pytest
from h2 import events
from h2.connection import H2Connection
from h2.settings import SettingCodes

from gcefleet.terraform.plugin import http2
from gcefleet.terraform.plugin.http2 import Connection, Reply
from gcefleet.terraform.plugin.transport import Client, Server, framed

HEADERS, TRAILERS = http2.header_block((":status", "200")), http2.header_block(("done", "yes"))
NOT_FOUND = http2.header_block((":status", "404"))
LONG_STATUS = [("grpc-status", "13"), ("grpc-message", "~" * 40_000)]


async def fail_at_length(_body):
    return Reply(HEADERS, b"", http2.header_block(*LONG_STATUS))


class Link(asyncio.Transport):
    """A client joined to a server, which gets its bytes in pieces of random size."""

    def __init__(self, largest_piece=20_000):
        self.closed, self.cancelled = False, 0
        self.events, self.bodies = [], defaultdict(bytes)
        self._random, self._largest_piece, self._written = random.Random(0), largest_piece, b""
        handlers = {f"/name/{n}": self._naming(n) for n in range(200)} | {"/echo": self._echo, "/hang": self._hang}
        self.server = Connection(handlers | {"/long": fail_at_length}, NOT_FOUND, set())
        self.server.connection_made(self)
        self.client = H2Connection()
        self.client.initiate_connection()

    def write(self, data):
        self._written += data

    def close(self):
        self.closed = True

    def is_closing(self):
        return self.closed

    def deliver(self, data):
        while data:
            size = min(len(data), self._random.randint(1, self._largest_piece))
            self.server.get_buffer(-1)[:size] = data[:size]
            self.server.buffer_updated(size)
            data = data[size:]

    async def settle(self, *, reading=True):
        while True:
            self.deliver(self.client.data_to_send())
            for _ in range(3):
                await asyncio.sleep(0)
            written, self._written = self._written, b""
            if not written:
                return
            for event in self.client.receive_data(written):
                self.events.append(event)
                if isinstance(event, events.DataReceived):
                    self.bodies[event.stream_id] += event.data
                    if reading:
                        self.client.acknowledge_received_data(event.flow_controlled_length, event.stream_id)

    def open(self, path, *more, **options):
        stream = self.client.get_next_available_stream_id()
        headers = [(":method", "POST"), (":scheme", "http"), (":path", path), (":authority", "localhost"), *more]
        self.client.send_headers(stream, headers, **options)
        return stream

    def call(self, path, body=b"", *more):
        stream = self.open(path, *more)
        for start in range(0, len(body), 16_384):
            self.client.send_data(stream, body[start : start + 16_384])
        self.client.end_stream(stream)
        return stream

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def ended(self):
        return {event.stream_id for event in self.seen(events.StreamEnded)}

    async def _echo(self, body):
        return Reply(HEADERS, body, TRAILERS)

    def _naming(self, number):
        return lambda _body: self._echo(b"%d" % number)

    async def _hang(self, _body):
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            self.cancelled += 1
            raise


async def connected(**options):
    link = Link(**options)
    await link.settle()
    return link


async def test_large_calls_share_the_window_and_arrive_whole():
    link = await connected()
    bodies = [random.Random(size).randbytes(size) for size in (0, 1, 16_384, 65_535, 65_536, 700_000, 900_001)]
    streams = [link.call("/echo", body) for body in bodies]
    await link.settle()
    assert [link.bodies[stream] for stream in streams] == bodies
    assert link.ended() == set(streams)
    assert link.client.outbound_flow_control_window > http2.LARGEST_WINDOW - 2**20  # What was used is given back.


async def test_a_reply_waits_for_each_window_and_follows_a_change_of_the_initial_one():
    link = await connected()
    link.client.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: 10})
    stream = link.call("/echo", bytes(100_000))

    async def received():
        await link.settle(reading=False)
        return len(link.bodies[stream])

    assert await received() == 10
    link.client.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: 4})
    link.client.increment_flow_control_window(7, stream)
    assert await received() == 11
    link.client.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: 1_000_000})
    assert (await received(), link.ended()) == (65_535, set())
    link.client.increment_flow_control_window(50_000)
    assert (await received(), link.ended()) == (100_000, {stream})


async def test_each_call_reaches_its_own_path_while_the_header_table_turns_over():
    link, chance = await connected(largest_piece=30), random.Random(1)
    numbers = [number for _ in range(300) for number in [chance.randrange(200)] * chance.randint(1, 3)]
    streams = [link.call(f"/name/{number}") for number in numbers]
    await link.settle()
    assert [int(link.bodies[stream]) for stream in streams] == numbers


async def test_continued_headers_priority_padding_and_trailers_are_understood():
    link = await connected()
    continued = link.call("/echo", b"one", ("filler", "~" * 25_000))
    padded = link.open("/echo", priority_weight=7)
    link.client.send_data(padded, b"two", pad_length=9)
    link.client.send_headers(padded, [("late", "yes")], end_stream=True)
    link.client.prioritize(padded, weight=3)
    await link.settle()
    assert link.bodies == {continued: b"one", padded: b"two"}


async def test_trailers_that_outgrow_a_frame_are_continued():
    link = await connected()
    stream = link.call("/long")
    await link.settle()
    (trailers,) = link.seen(events.TrailersReceived)
    assert [(name.decode(), value.decode()) for name, value in trailers.headers] == LONG_STATUS
    assert link.ended() == {stream}


async def test_our_client_reads_continued_trailers():
    with tempfile.TemporaryDirectory() as folder:
        server = Server({"/long": fail_at_length})
        await server.start(f"{folder}/socket")
        _, client = await asyncio.get_running_loop().create_unix_connection(Client, f"{folder}/socket")
        assert (await client.call("/long", framed(b"")).whole()).trailers == http2.header_block(*LONG_STATUS)
        client.close()
        server.close()
        await asyncio.sleep(0)


async def test_a_ping_is_answered():
    link = await connected(largest_piece=1)
    link.client.ping(b"12345678")
    await link.settle()
    assert [event.ping_data for event in link.seen(events.PingAckReceived)] == [b"12345678"]


async def test_an_unknown_path_is_refused_before_its_request_ends():
    link = await connected()
    refused = link.open("/other")
    link.client.send_data(refused, b"ignored")
    served = link.call("/echo", b"fine")
    await link.settle()
    assert link.seen(events.ResponseReceived)[0].headers == [(b":status", b"404")]
    assert (link.ended(), link.bodies) == ({refused, served}, {served: b"fine"})


async def test_a_reset_ends_one_call_and_a_hang_up_ends_the_rest():
    link = await connected()
    hanging = [link.call("/hang") for _ in range(3)]
    blocked = link.call("/echo", bytes(100_000))
    await link.settle(reading=False)
    link.client.reset_stream(hanging[0])
    link.client.reset_stream(blocked)
    link.client.increment_flow_control_window(4)
    later = link.call("/echo", b"fine")
    await link.settle()
    assert (link.cancelled, link.bodies[later]) == (1, b"fine")
    link.server.connection_lost(None)
    await link.settle()
    assert link.cancelled == 3


async def test_a_call_in_flight_is_answered_after_the_client_says_goodbye():
    link = await connected()
    stream = link.call("/echo", b"fine")
    link.deliver(link.client.data_to_send() + http2.frame(http2.GOAWAY, 0, 0, bytes(8)))
    await link.settle()
    assert link.bodies[stream] == b"fine"


@pytest.mark.parametrize(
    "breach",
    [
        http2.frame(http2.DATA, 0, 1, bytes(16_385)),
        http2.frame(http2.DATA, http2.PADDED, 1, b"\x09a"),
        http2.frame(http2.CONTINUATION, http2.END_HEADERS, 1),
        http2.frame(http2.HEADERS, 0, 1) + http2.frame(http2.PING, 0, 0, bytes(8)),
        http2.frame(http2.HEADERS, 0, 1) + http2.frame(http2.CONTINUATION, 0, 1, bytes(16_000)) * 6,
        http2.frame(http2.HEADERS, http2.END_HEADERS, 1, b"\xfe"),
        http2.frame(http2.WINDOW_UPDATE, 0, 0, b"\1"),
        http2.frame(http2.SETTINGS, 0, 0, b"\1"),
    ],
    ids=["size", "padding", "stray", "interleaved", "endless", "index", "window", "settings"],
)
async def test_a_breach_ends_the_connection(breach):
    link = await connected()
    link.deliver(breach)
    await link.settle()
    assert [event.error_code for event in link.seen(events.ConnectionTerminated)] == [http2.PROTOCOL_ERROR]
    assert link.closed


async def test_another_protocol_is_hung_up_on():
    link = Link()
    link.deliver(b"GET / HTTP/1.1\r\n")
    assert link.closed
