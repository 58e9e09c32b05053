"""These need PyTorch but no download: the trunk is random."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

pytest.importorskip("torch")

import onnxruntime
import torch
from safetensors.torch import save_file
from torchvision.models import resnet50

from offramp_train.export import TRUNK_FILE, Detector, export
from offramp_train.frames import Batch
from offramp_train.heads import Cells, Heads
from offramp_train.loss import detection_loss, eligible_cells
from offramp_train.train import Trainer
from offramp_train.trunk import TAP_CHANNELS, TENSOR_PREFIX, load_trunk


@pytest.fixture(autouse=True)
def seeded() -> None:
    torch.manual_seed(0)


def test_onnx_runtime_agrees_at_every_exit_on_odd_maps(tmp_path: Path) -> None:
    trunk = tmp_path / TRUNK_FILE
    tensors = resnet50(zero_init_residual=True).state_dict()
    for name, tensor in tensors.items():
        if name.endswith("bn3.weight"):
            tensor.fill_(0.2)
    save_file({TENSOR_PREFIX + name: tensor for name, tensor in tensors.items()}, trunk)
    heads = Heads().eval().requires_grad_(False)
    for module in heads.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.running_mean.normal_(std=0.2)
            module.running_var.uniform_(0.5, 2)
    model = tmp_path / "model.onnx"
    export(heads, trunk, model)
    onnx.checker.check_model(model, full_check=True)

    session = onnxruntime.InferenceSession(model)
    exits = json.loads(session.get_modelmeta().custom_metadata_map["offramp.model"])["exits"]
    names = [level[kind] for item in exits for level in item["levels"] for kind in ("scores", "boxes")]
    images = torch.randn(1, 3, 80, 144)
    wanted = [
        output for item in Detector(load_trunk(trunk), heads)(images) for level in item for output in level
    ]
    for got, want in zip(session.run(names, {"images": images.numpy()}), wanted, strict=True):
        np.testing.assert_allclose(got, want, atol=5e-3)


def test_steps_lower_every_loss_and_a_resumed_trainer_goes_on_alike(tmp_path: Path) -> None:
    sides = {"layer2": 8, "layer3.1": 4, "layer3": 4, "layer4": 2}
    taps = {name: torch.rand(2, TAP_CHANNELS[name], side, side) for name, side in sides.items()}
    boxes = np.array([[[4, 8, 40, 60]], [[30, 2, 62, 30]]], np.float32)
    batch = Batch(np.zeros((2, 64, 64, 3), np.uint8), boxes, np.array([[3], [14]]))

    def losses_of_steps(trainer: Trainer, count: int) -> list[list[float]]:
        losses = []
        for _ in range(count):
            losses.append(trainer.accumulate(batch, taps))
            trainer.step()
        return losses

    first, resumed = (Trainer(Heads(), torch.device("cpu")) for _ in range(2))
    losses = losses_of_steps(first, 12)
    assert np.less(losses[-1], losses[0]).all()
    first.save(tmp_path / "run.pt")
    resumed.resume(tmp_path / "run.pt")
    assert losses_of_steps(resumed, 2) == losses_of_steps(first, 2)


def test_collapsed_boxes_and_an_empty_image_give_a_finite_gradient() -> None:
    distances = torch.full((2, 1, 4), -1.0, requires_grad=True)
    logits = torch.zeros(2, 1, 20, requires_grad=True)
    cells = Cells(logits, distances, centres=torch.tensor([[4.0, 4.0]]), strides=torch.tensor([8.0]))
    boxes, classes = torch.tensor([[[0.0, 0, 8, 8]], [[0, 0, 0, 0]]]), torch.tensor([[2], [-1]])
    detection_loss(cells, boxes, classes, eligible_cells(cells, boxes, classes)).backward()
    assert logits.grad.isfinite().all()
    assert distances.grad.isfinite().all()
