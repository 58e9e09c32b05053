import json
import math

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import torchvision
from PIL import Image
from torch import nn

from offramp_train.cli import main
from offramp_train.flexdnn import search
from offramp_train.flexdnn.base import Base
from offramp_train.flexdnn.branch import Branch
from offramp_train.flexdnn.differentiable import Differentiable
from offramp_train.flexdnn.export import to_onnx
from offramp_train.flexdnn.features import Features, pool_side
from offramp_train.flexdnn.images import read_examples
from offramp_train.flexdnn.taps import convolution_taps
from offramp_train.offramp_cli import offramp

COLOURS = ["blue", "green", "red"]

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def exported(network, side, path):
    torch.onnx.export(network.eval(), torch.zeros(1, 3, side, side), path, dynamo=False, opset_version=17)
    return onnx.load(path)


def run_onnx(model, images):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(None, {session.get_inputs()[0].name: images.numpy()})


@pytest.fixture(scope="module")
def colour_classifier(tmp_path_factory):
    """It names no classes, and ends in a softmax."""
    torch.manual_seed(0)
    network = nn.Sequential(
        *(nn.Conv2d(3, 8, 3, 2, 1), nn.ReLU(), nn.Conv2d(8, 8, 3, 2, 1), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 3), nn.Softmax(1)),
    )
    optimiser = torch.optim.Adam(network.parameters(), 0.02)
    for _ in range(60):
        images = torch.randn(32, 3, 1, 1).expand(-1, -1, 16, 16)
        nn.functional.cross_entropy(network[:-1](images), 2 - images[..., 0, 0].argmax(1)).backward()
        optimiser.step()
        optimiser.zero_grad()
    path = tmp_path_factory.mktemp("base") / "colours.onnx"
    exported(network, 64, path)
    return path


@pytest.fixture(scope="module")
def colour_folders(tmp_path_factory):
    root, random = tmp_path_factory.mktemp("colours"), np.random.default_rng(0)
    for place, name in enumerate(COLOURS):
        (root / name).mkdir()
        for number in range(40):
            pixels = random.integers(40, 140, (40, 48, 3), np.uint8)
            pixels[..., 2 - place] += np.uint8(random.integers(60, 110))
            Image.fromarray(pixels).save(root / name / f"{number}.PNG")
    return root


def flexdnn(model, data, folder, *options):
    paths = (
        "--model",
        model,
        "--data",
        data,
        "--output",
        folder / "exits.onnx",
        "--held-out",
        folder / "held",
    )
    main(["flexdnn", *map(str, paths), "--threads", "1", *options])
    return folder / "exits.onnx"


def test_every_exit_of_the_written_model_classifies_unseen_images(
    colour_classifier, colour_folders, tmp_path
):
    model = flexdnn(colour_classifier, colour_folders, tmp_path, "--epochs", "24", "--tune-epochs", "2")
    onnx.checker.check_model(model)
    offramp(
        "profile", "--model", model, "--data", tmp_path / "held", "--output", model, "--precisions", "int8"
    )
    seen = json.loads(offramp("inspect", "--model", model, "--json"))
    assert seen["labels"] == COLOURS
    assert seen["data"] == "held, 24 images"
    assert {(row["exit"], row["size"]) for row in seen["paths"]} == {
        (n, s) for n in (1, 2, 3) for s in (32, 64)
    }
    assert min(row["accuracy"] for row in seen["paths"]) > 0.9
    before, after = (onnx.load(path).graph.initializer[0] for path in (colour_classifier, model))
    assert before.name == after.name
    assert before.raw_data != after.raw_data


def test_a_base_that_is_given_the_wrong_pixels_is_refused(colour_classifier, colour_folders, tmp_path):
    with pytest.raises(SystemExit, match="check --mean"):
        flexdnn(colour_classifier, colour_folders, tmp_path, "--mean", "0,255,255")


def test_folders_match_labels_as_the_profiler_matches_them(colour_folders):
    assert [example.label for example in read_examples(colour_folders, ["Red ", "BLUE"])] == [0] * 40 + [
        1
    ] * 40
    with pytest.raises(ValueError, match='no folder of images for the class "teal"'):
        read_examples(colour_folders, ["red", "teal"])


def test_a_residual_block_is_tapped_after_its_sum_and_can_be_differentiated(tmp_path):
    torch.manual_seed(0)
    network = torchvision.models.resnet18(num_classes=5)
    model = exported(network, 64, tmp_path / "resnet.onnx")
    taps = convolution_taps(model, 64, 64)
    producers = {node.output[0]: node.op_type for node in model.graph.node}
    assert [producers[tap.name] for tap in taps] == ["Relu"] * 17
    assert (taps[0].channels, taps[0].height, taps[0].macs) == (64, 32, 64 * 3 * 49 * 32 * 32)
    images = torch.randn(2, 3, 64, 64)
    (logits,) = Differentiable(model.graph, [model.graph.output[0].name])(images)
    torch.testing.assert_close(logits, network(images), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("depth", [0, 1, 3])
def test_onnx_runtime_gives_a_branch_the_logits_that_it_was_trained_to(colour_classifier, depth):
    torch.manual_seed(depth)
    model = onnx.load(colour_classifier)
    base = Base(model, COLOURS, [64], {}, convolution_taps(model, 64, 64))
    images = torch.randn(8, 3, 64, 64) + torch.randn(8, 3, 1, 1)
    (maps,) = Differentiable(model.graph, [base.taps[0].name])(images)
    pooled = nn.functional.avg_pool2d(maps.detach(), pool_side(base.taps[0]))
    branch = Branch(pooled, 3)
    while len(branch.layers) > depth:
        branch = branch.shallower()
    nn.init.normal_(branch.dense.weight)
    for _ in range(20):
        branch(pooled)
    early, last = run_onnx(to_onnx(base, {0: branch.eval()}), images[:1])
    expected = branch(pooled[:1]).detach().numpy()
    np.testing.assert_allclose(early, expected, atol=0.02 * np.abs(expected).max())
    np.testing.assert_allclose(torch.tensor(last).softmax(1), run_onnx(model, images[:1])[0], atol=1e-6)


def test_confidence_is_one_less_the_normalised_entropy():
    probabilities = torch.tensor([[1.0, 0, 0, 0], [0.25] * 4, [0.5, 0.5, 0, 0]])
    torch.testing.assert_close(search.confidence(probabilities.log()), torch.tensor([1, 0, 0.5]))


def test_the_joint_loss_sums_the_exits():
    assert search.joint_loss([torch.zeros(5, 4)] * 3, torch.zeros(5).long()) == pytest.approx(3 * math.log(4))


def test_the_search_keeps_only_the_layers_that_an_exit_rate_needs():
    """At tap 0 the class is in the channels' means. At tap 1 it is only in whether two channels agree."""
    torch.manual_seed(0)

    def features(count):
        labels = torch.arange(count) % 2
        plain = torch.randn(count, 3, 3, 16) * 0.1 + labels.view(-1, 1, 1, 1)
        signs = torch.randn(count, 3, 3).sign()
        return [Features([plain, torch.stack([signs, signs * (2 * labels - 1).view(-1, 1, 1)], -1)], labels)]

    training = features(480)
    branches = {tap: Branch(training[0].batch(tap, torch.arange(64)), 2) for tap in (0, 1)}
    search.train(branches, training, 12)
    rates = search.prune(branches, training, features(200), 24)
    assert [len(branch.layers) for branch in branches.values()] == [0, 1]
    assert min(rates.values()) > 0.98
