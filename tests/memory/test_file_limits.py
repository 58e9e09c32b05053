"""Files past each stated limit are refused by a program that has little memory and little CPU time."""

import json
import os
import subprocess

import onnx
import pytest
import squares
from client import IS_SANITIZED
from nets import Net
from programs import BUILD, SAMPLE
from test_limits import png_claiming

# A sanitizer maps terabytes for itself.
CAPPED = ["prlimit", "--cpu=10", *([] if IS_SANITIZED else ["--data=150000000"])]


def refusal(program, *arguments):
    done = subprocess.run(
        [*CAPPED, BUILD / "bin" / program, *arguments], capture_output=True, text=True, timeout=120
    )
    assert done.returncode in (1, 2), done.stderr
    return done.stderr


def classifier(side=8, middle=lambda net, x: x, classes=3):
    net = Net([1, 3, side, side])
    means = net.Flatten(net.GlobalAveragePool(net.conv(middle(net, net.conv("x", 3, 4)), 4, 4)))
    return net.model([net.Gemm(means, net.weights(classes, 4), transB=1)])


def long_chain(net, x):
    for _ in range(20_001):
        x = net.Tanh(x)
    return x


def wide_maps(count, channels):
    """They are all needed at once."""

    def middle(net, x):
        maps = [net.conv(x, 4, channels) for _ in range(count)]
        total = maps.pop()
        while maps:
            total = net.Mul(total, maps.pop())
        return net.conv(total, channels, 4)

    return middle


def with_33_exits():
    model = squares.detector()
    (entry,) = (entry for entry in model.metadata_props if entry.key == "offramp.model")
    settings = json.loads(entry.value)
    entry.value = json.dumps(settings | {"exits": settings["exits"][:1] * 33})
    return model


MODELS = {
    "4096 px": lambda: classifier(side=4097),
    "limit of 65536": lambda: classifier(classes=65_537),
    "20000": lambda: classifier(middle=long_chain),
    "32 exits": with_33_exits,
    "one tensor takes over 1 GiB": lambda: classifier(2048, wide_maps(1, 65)),
    "tensors take over 4 GiB": lambda: classifier(2048, wide_maps(5, 60)),
}


@pytest.mark.parametrize("limit", MODELS)
def test_a_graph(limit, tmp_path):
    onnx.save(MODELS[limit](), model := tmp_path / "model.onnx")
    options = ["--threads", "1", "--path", "exit1-2048-fp32"]
    assert limit in refusal("offramp", "detect", *options, "--model", model, SAMPLE)


def test_the_size_of_a_picture(tmp_path):
    onnx.save(squares.detector(), model := tmp_path / "model.onnx")
    (picture := tmp_path / "huge.png").write_bytes(png_claiming(10_001, 10_000))
    assert "100 megapixels" in refusal("offramp", "detect", "--threads", "1", "--model", model, picture)


@pytest.mark.parametrize(
    ("command", "name", "limit"),
    [
        ("offramp inspect --model {file}", "model.onnx", "2 GiB"),
        ("offramp detect --threads 1 --model {model} {file}", "photo.jpg", "32 MiB"),
        ("offramp serve --http 127.0.0.1:0 --config {file}", "offramp.yaml", "1 MiB"),
        ("offramp inspect --model {model} --labels {file}", "labels.txt", "1 GiB"),
        ("offramp eval --threads 1 --model {model} --data {folder}", "Annotations/a.xml", "16 MiB"),
        ("offramp eval --threads 1 --model {model} --data {folder}", "annotations.json", "1 GiB"),
        ("offrampctl status --fleet {file}", "fleet.yaml", "16 MiB"),
        ("offrampctl models put second {file} --node http://127.0.0.1:0", "model.onnx", "2 GiB"),
    ],
)
def test_the_size_of_a_file(command, name, limit, tmp_path):
    onnx.save(squares.detector(), model := tmp_path / "model.onnx")
    for part in ("Annotations", "JPEGImages"):
        (tmp_path / "data" / part).mkdir(parents=True)
    (tmp_path / "data/JPEGImages/a.jpg").write_bytes(SAMPLE.read_bytes())
    (file := tmp_path / "data" / name).write_text('{"images": [], "annotations": [], "categories": [')
    os.truncate(file, 3 << 30)
    words = [word.format(file=file, model=model, folder=tmp_path / "data") for word in command.split()]
    assert limit in refusal(*words)
