"""These need PyTorch but no download: the trunks are random."""

import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import numpy_helper
from PIL import Image
from safetensors.torch import save_file
from torchvision.models import resnet50
from torchvision.models.detection._utils import BoxCoder
from torchvision.ops import box_convert

from offramp_train import cli
from offramp_train.export import export, start_from
from offramp_train.frozen import normalise, openvino_runner
from offramp_train.loss import detection_loss, eligible_cells
from offramp_train.networks import multibox
from offramp_train.networks.default import TENSOR_PREFIX, TRUNK_FILE, Default
from offramp_train.networks.ssd300 import Ssd300
from offramp_train.networks.tiny import Tiny
from offramp_train.offramp_cli import offramp
from offramp_train.pyramid import Cells
from offramp_train.trainer import Trainer

LABELS = [f"class {number}" for number in range(20)]
TABLE_2 = [(28.46, 18.16), (29.31, 20.52), (30.17, 22.88), (31.02, 25.24), (31.40, 26.29)]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def disturbed(network):
    for module in network.heads.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.running_mean.normal_(std=0.2)
            module.running_var.uniform_(0.5, 2)
            module.weight.data.add_(0.1)
    return network.eval().requires_grad_(False)


def flat(exits):
    return [output for levels in exits for level in levels for output in level]


def assert_onnx_runtime_agrees(network, model, images):
    export(network, model)
    onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(model)
    exits = json.loads(session.get_modelmeta().custom_metadata_map["offramp.model"])["exits"]
    names = [level[kind] for item in exits for level in item["levels"] for kind in ("scores", "boxes")]
    for got, want in zip(session.run(names, {"images": images.numpy()}), flat(network(images)), strict=True):
        np.testing.assert_allclose(got, want, atol=5e-3 * max(1, want.abs().max()))


def test_onnx_runtime_agrees_with_the_default_on_odd_maps(tmp_path):
    tensors = resnet50().state_dict()
    for name, tensor in tensors.items():
        if name.endswith("bn3.weight"):
            tensor.fill_(0.2)
    tensors = {TENSOR_PREFIX + name: tensor for name, tensor in tensors.items()}
    save_file(tensors | {"model.input_projection.weight": torch.randn(256, 2048)}, tmp_path / TRUNK_FILE)
    network = Default(LABELS, None)
    network.load_pretrained(tmp_path / TRUNK_FILE)
    assert_onnx_runtime_agrees(disturbed(network), tmp_path / "model.onnx", torch.randn(1, 3, 80, 144))


def test_openvino_gives_a_frozen_trunks_maps():
    trunk = Tiny(LABELS, None).trunk.eval().requires_grad_(False)
    pixels = np.random.default_rng(0).integers(0, 256, (2, 48, 80, 3), np.uint8)
    got, wanted = openvino_runner(trunk, [], 1)(pixels), trunk(normalise(torch.from_numpy(pixels)))
    assert got.keys() == wanted.keys()
    for name, want in wanted.items():
        assert (got[name] - want).norm() < 0.05 * want.norm()


def test_onnx_runtime_agrees_with_the_earliest_ssd_exits(tmp_path):
    network = disturbed(Ssd300(LABELS, [1, 2, 5, 11]))
    assert_onnx_runtime_agrees(network, tmp_path / "ssd.onnx", torch.randn(1, 3, 300, 300))


def test_the_ssd_has_the_costs_of_table_2(tmp_path):
    export(Ssd300(LABELS, None), tmp_path / "ssd.onnx")
    report = json.loads(offramp("inspect", "--model", tmp_path / "ssd.onnx", "--json"))
    costs = [
        (path["gmacs"], path["parameters"] / 1e6) for path in report["paths"] if path["precision"] == "fp32"
    ]
    np.testing.assert_allclose(costs, TABLE_2, rtol=0.01)
    assert report["parameters"] == pytest.approx(39.7e6, rel=0.01)


def test_torchvision_decodes_the_multibox_targets_to_the_boxes():
    priors = multibox.all_priors()
    boxes = torch.tensor([[[30.0, 40, 200, 150], [250, 250, 253, 254], [0, 0, 0, 0]]])
    targets, offsets = (values[0] for values in multibox.match(priors, boxes, torch.tensor([[4, 9, -1]])))
    decoded = BoxCoder((10, 10, 5, 5)).decode_single(offsets, box_convert(priors, "cxcywh", "xyxy"))
    assert len(priors) == 8732
    assert (targets.unique().tolist(), (targets == 10).sum()) == ([0, 5, 10], 1)
    for target, box in ((5, boxes[0, 0]), (10, boxes[0, 1])):
        assert (decoded[targets == target] - box).abs().max() < 1e-3


def test_a_node_finds_the_box_that_an_ssd_has_learned(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (1, 300, 300, 3), np.uint8)
    pixels[0, 40:220, 150:260] //= 4
    Image.fromarray(pixels[0]).save(tmp_path / "photo.png")
    network = Ssd300(LABELS, [16]).requires_grad_(False)
    head, maps = network.heads["exit16"], []
    hooks = [layer.register_forward_pre_hook(lambda _, x: maps.append(x[0])) for layer in head.scores]
    network(normalise(torch.from_numpy(pixels)))
    for hook in hooks:
        hook.remove()
    optimiser = torch.optim.Adam(head.requires_grad_().parameters(), 1e-4)
    for _ in range(40):
        levels = [
            (scores(x), boxes(x)) for x, scores, boxes in zip(maps, head.scores, head.boxes, strict=True)
        ]
        network.losses([levels], torch.tensor([[[150.0, 40, 260, 220]]]), torch.tensor([[7]])).backward()
        optimiser.step()
        optimiser.zero_grad()
    export(network, tmp_path / "ssd.onnx")
    reply = json.loads(offramp("detect", "--model", tmp_path / "ssd.onnx", "--json", tmp_path / "photo.png"))
    best = reply["detections"][0]
    assert best["class_id"] == 7
    assert list(best["box"].values()) == pytest.approx([150, 40, 260, 220], abs=10)


def test_an_export_gives_back_the_same_network(tmp_path):
    first, second = disturbed(Tiny(LABELS, None)), Tiny(LABELS, None).eval()
    export(first, tmp_path / "tiny.onnx")
    assert start_from(second, tmp_path / "tiny.onnx")
    images = torch.randn(1, 3, 64, 96)
    torch.testing.assert_close(flat(second(images)), flat(first(images)), atol=0.02, rtol=0.01)
    assert not start_from(Tiny(LABELS, [2]), tmp_path / "tiny.onnx")
    with pytest.raises(ValueError, match="another network"):
        start_from(Tiny(LABELS[:3], None), tmp_path / "tiny.onnx")


def test_steps_lower_every_loss_and_a_resumed_trainer_goes_on_alike(tmp_path):
    images = torch.randn(2, 3, 64, 64)
    boxes, classes = torch.tensor([[[4.0, 8, 40, 60]], [[30, 2, 62, 30]]]), torch.tensor([[3], [14]])

    def losses_of_steps(trainer, count):
        network = trainer.parts
        return [trainer.step(lambda: network.losses(network(images), boxes, classes)) for _ in range(count)]

    first, resumed = (Trainer(Tiny(LABELS, None), replace(Tiny.RECIPE, batches_per_step=1)) for _ in range(2))
    losses = losses_of_steps(first, 12)
    assert np.less(losses[-1], losses[0]).all()
    first.save(tmp_path / "run.pt")
    resumed.resume(tmp_path / "run.pt")
    assert losses_of_steps(resumed, 2) == losses_of_steps(first, 2)


def test_algorithm_1_keeps_pruned_weights_zero_and_the_full_path_frozen(voc_folder, tmp_path, capsys):
    data = ["tiny", "--data", str(voc_folder), "--holdout", "4"]

    def weights_after(name, minutes, exit_minutes):
        model = tmp_path / f"{name}.onnx"
        places = ["--run", str(tmp_path / "run"), "--output", str(model)]
        cli.main(["train", *data, *places, "--prune", "--minutes", minutes, "--exit-minutes", exit_minutes])
        stored = onnx.load(model).graph.initializer
        return {tensor.name: numpy_helper.to_array(tensor) for tensor in stored if len(tensor.dims) == 4}

    # The last run finds the full path's checkpoint finished.
    pruned, full, whole = (
        weights_after(*stage) for stage in (("a", "0", "0"), ("b", "0.01", "0"), ("c", "0.01", "0.01"))
    )
    zeros = np.concatenate([weight.ravel() == 0 for weight in pruned.values()])
    assert zeros.mean() == pytest.approx(0.3, abs=0.04)
    early = {name for name in pruned if name.startswith("heads.exit1")}
    for before, after, trained in ((pruned, full, set(pruned) - early), (full, whole, early)):
        changed = {name for name in pruned if not np.array_equal(before[name], after[name])}
        assert changed <= trained
        assert len(changed) > len(trained) / 2
    # A layer whose gain starts at 0 is exported as all zeros until it is trained.
    assert not any(whole[name][pruned[name] == 0].any() for name in pruned if pruned[name].any())

    trial = ["--from", str(tmp_path / "c.onnx"), "--run", str(tmp_path / "trial"), "--minutes", "0.01"]
    cli.main(["choose-exits", *data, *trial, "--count", "1"])
    assert capsys.readouterr().out.endswith("--exits 4\n")


def test_collapsed_boxes_and_an_empty_image_give_a_finite_gradient():
    distances = torch.full((2, 1, 4), -1.0, requires_grad=True)
    logits = torch.zeros(2, 1, 20, requires_grad=True)
    cells = Cells(logits, distances, centres=torch.tensor([[4.0, 4.0]]), strides=torch.tensor([8.0]))
    boxes, classes = torch.tensor([[[0.0, 0, 8, 8]], [[0, 0, 0, 0]]]), torch.tensor([[2], [-1]])
    detection_loss(cells, boxes, classes, eligible_cells(cells, boxes, classes)).backward()
    assert logits.grad.isfinite().all()
    assert distances.grad.isfinite().all()
