"""A node's gRPC port frame by frame, with h2."""

import socket
import struct
from collections import defaultdict

import h2.connection
import h2.events
from rpc import grpc_endpoint

OK, DEADLINE_EXCEEDED, PERMISSION_DENIED, RESOURCE_EXHAUSTED, INTERNAL = "0", "4", "7", "8", "13"


def framed(message):
    payload = message if isinstance(message, bytes) else message.SerializeToString()
    return struct.pack(">BI", 0, len(payload)) + payload


def unframed(data, kind):
    while data:
        end = 5 + int.from_bytes(data[1:5])
        yield kind.FromString(data[5:end])
        data = data[end:]


class Peer:
    def __init__(self, node):
        self.socket = socket.create_connection(grpc_endpoint(node), timeout=30)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.h2 = h2.connection.H2Connection()
        self.h2.initiate_connection()
        self.headers, self.data, self.events = defaultdict(dict), defaultdict(bytes), []
        self.is_reading = True
        self.wait_for(h2.events.WindowUpdated)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def flush(self):
        self.socket.sendall(self.h2.data_to_send())

    def open(self, method, changes=None):
        stream = self.h2.get_next_available_stream_id()
        headers = {":method": "POST", ":scheme": "http", ":authority": "localhost"}
        headers |= {":path": f"/offramp.v1.Offramp/{method}", "content-type": "application/grpc+proto"}
        self.h2.send_headers(stream, list((headers | (changes or {})).items()))
        return stream

    def send(self, stream, *pieces, end=True):
        for piece in pieces:
            self.h2.send_data(stream, piece)
        if end:
            self.h2.end_stream(stream)
        self.flush()
        return stream

    def send_long(self, stream, data, end=True):
        """As fast as the node's windows let it."""
        while data:
            room = min(self.h2.local_flow_control_window(stream), self.h2.max_outbound_frame_size)
            if room:
                self.send(stream, bytes(data[:room]), end=False)
            else:
                self.receive()
            data = memoryview(data)[room:]
        return self.send(stream, end=end)

    def ping(self):
        """Returns once the node has read all that came before."""
        self.h2.ping(b"12345678")
        self.wait_for(h2.events.PingAckReceived)

    def receive(self):
        self.flush()
        received = self.socket.recv(1 << 16)
        assert received
        for event in self.h2.receive_data(received):
            self.events.append(event)
            if isinstance(event, h2.events.ResponseReceived | h2.events.TrailersReceived):
                self.headers[event.stream_id] |= {
                    name.decode(): value.decode() for name, value in event.headers
                }
            elif isinstance(event, h2.events.DataReceived):
                self.data[event.stream_id] += event.data
                if self.is_reading:
                    self.h2.acknowledge_received_data(len(event.data), event.stream_id)

    def wait_for(self, kind):
        while not (found := [event for event in self.events if isinstance(event, kind)]):
            self.receive()
        self.events.clear()
        return found[0]

    def status(self, stream):
        while "grpc-status" not in self.headers[stream]:
            self.receive()
        return self.headers[stream]["grpc-status"]
