"""A node's gRPC port through grpcio, with messages made from offramp.proto."""

import re
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import grpc
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from programs import ROOT

CHANNEL_OPTIONS = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]


def compile_schema():
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "schema")
        subprocess.run(["protoc-c", f"-I{ROOT / 'proto'}", f"-o{out}", "offramp.proto"], check=True)
        (file,) = descriptor_pb2.FileDescriptorSet.FromString(out.read_bytes()).file
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool.FindFileByName(file.name)


SCHEMA = compile_schema()
METHODS = SCHEMA.services_by_name["Offramp"].methods
api = SimpleNamespace(
    **{name: message_factory.GetMessageClass(kind) for name, kind in SCHEMA.message_types_by_name.items()}
)


def grpc_address(node):
    return re.search(r"gRPC is at (\S+)", "".join(node.log))[1]


def grpc_endpoint(node):
    host, port = grpc_address(node).rsplit(":", 1)
    return host, int(port)


def channel_to(node):
    return grpc.insecure_channel(grpc_address(node), CHANNEL_OPTIONS)


def stub_on(channel):
    def call_of(method):
        shape = "_".join(
            "stream" if many else "unary" for many in (method.client_streaming, method.server_streaming)
        )
        request, reply = getattr(api, method.input_type.name), getattr(api, method.output_type.name)
        return getattr(channel, shape)(
            f"/offramp.v1.Offramp/{method.name}", request.SerializeToString, reply.FromString
        )

    return SimpleNamespace(**{method.name: call_of(method) for method in METHODS})


def patient(node):
    """A slow or busy machine must not change a frame's path."""
    node.set_budget(max_latency_ms=600000)
    return node


def failure(code, call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments, **options)
    assert caught.value.code() == grpc.StatusCode[code], caught.value.details()
    return caught.value.details()
