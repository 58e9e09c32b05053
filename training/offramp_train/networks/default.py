"""The default model: pyramids on the frozen ResNet-50 of facebook/detr-resnet-50."""

from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from safetensors import safe_open
from torch import nn
from torchvision.models import resnet50
from torchvision.models.feature_extraction import create_feature_extractor

from ..data import Sample
from ..devices import fastest_dtype
from ..frames import Views, served_frame
from ..frozen import TrunkRunner, openvino_runner
from ..pyramid import Exit, Level
from ..safetensors_index import external_tensors
from ..trainer import Recipe, muon
from .network import Network

TRUNK_FILE = "detr-resnet-50.safetensors"
TENSOR_PREFIX = "model.backbone.conv_encoder.model."
TAP_CHANNELS = {"layer2": 512, "layer3.1": 1024, "layer3": 1024, "layer4": 2048}
CALIBRATION_IMAGES = 48

# Width costs 16 times as much at stride 8 as at stride 32, so the capacity sits in the coarse levels.
EARLY_FINEST = Level("layer2", 48, 0, 1, 32)
EARLY_COARSE = (Level(None, 128, 1, 1, 32), Level(None, 96, 0, 1, 32))
PYRAMIDS = (
    (EARLY_FINEST, Level(None, 96, 2, 1, 32), *EARLY_COARSE),
    (EARLY_FINEST, Level("layer3.1", 96, 1, 1, 32), *EARLY_COARSE),
    (EARLY_FINEST, Level("layer3", 96, 1, 1, 32), *EARLY_COARSE),
    (
        Level("layer2", 64, 0, 2, 32),
        Level("layer3", 128, 0, 2, 64),
        Level("layer4", 256, 1, 2, 64, has_context=True),
        Level(None, 192, 0, 2, 48),
    ),
)


class Default(Network):
    CANDIDATES = len(PYRAMIDS)
    USUAL_EXITS = (1, 2, 3, 4)
    # Large frames are rare because their cost grows with the square.
    VIEWS = Views({128: 0.5, 160: 1.5, 208: 5, 272: 2, 352: 3, 448: 3, 528: 2.5, 640: 1})
    RECIPE = Recipe(muon())
    TUNING_RECIPE = Recipe(muon(1.2e-3), freeze_statistics_from=0, average_decay=0.99)
    SIZES = (128, 160, 208, 272, 352, 448, 640)
    USUAL_SIZE = 352
    TRAINS_TRUNK = False

    def create_trunk(self) -> nn.Module:
        trunk: nn.Module = create_feature_extractor(resnet50(), list(TAP_CHANNELS))
        return trunk

    def create_head(self, candidate: int) -> nn.Module:
        return Exit(PYRAMIDS[candidate - 1], TAP_CHANNELS, len(self.labels))

    @torch.no_grad()
    def load_pretrained(self, weights: Path | None) -> None:
        if not weights:
            raise ValueError(f"this network needs --trunk, the file {TRUNK_FILE}")
        self.weights = weights
        with safe_open(weights, "pt") as file:
            for name, tensor in self.trunk.state_dict().items():
                if tensor.is_floating_point():
                    tensor.copy_(file.get_tensor(TENSOR_PREFIX + name))
            # DETR's own 2048 -> 256 layer: all that its transformer sees of the trunk.
            projection = file.get_tensor("model.input_projection.weight").flatten(1)
        # Normalisation cancels the scale, so a large one only makes the pretrained layer change slowly.
        self.get_parameter("heads.exit4.stride32.entry.matrix").copy_(projection * 0.1 / projection.std())

    def external_weights(self) -> dict[str, onnx.TensorProto]:
        tensors = external_tensors(self.weights, TRUNK_FILE)
        return {name.replace(TENSOR_PREFIX, "trunk."): tensor for name, tensor in tensors.items()}

    def frozen_trunk(self, device: torch.device, threads: int, samples: Sequence[Sample]) -> TrunkRunner:
        if device.type != "cpu":
            return super().frozen_trunk(device, threads, samples)
        # An int8 trunk is faster, and shows the heads the rounding noise that they will meet on a node.
        frames = [
            served_frame(sample, self.USUAL_SIZE, self.VIEWS) for sample in samples[:CALIBRATION_IMAGES]
        ]
        return openvino_runner(self.trunk, frames, threads, fastest_dtype(device))
