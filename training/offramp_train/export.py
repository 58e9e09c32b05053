"""A network as one ONNX file with Offramp's metadata, and back again."""

from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

from .frames import MEAN, STD
from .layers import NormalisedConv, UnitLength
from .model_file import load, metadata_for, save, settings_of
from .networks.network import Network
from .onnx_writer import IR_VERSION, OPSET, GraphWriter

INPUT = "images"


def description(network: Network, exits: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "head": network.HEAD,
        "labels": network.labels,
        "input": {
            "channels": "rgb",
            "mean": MEAN,
            "std": STD,
            "pad": network.VIEWS.pad,
            "multiple": network.VIEWS.multiple,
            "size": network.USUAL_SIZE,
        },
        "sizes": network.SIZES,
        "nms_iou": network.NMS_IOU,
        "box_voting": network.HEAD == "ltrb",
        "exits": exits,
    }


def export(network: Network, output: Path) -> None:
    writer = GraphWriter(network.external_weights())
    renamed = {}
    exits = []
    for number, pairs in enumerate(writer.module(network.eval(), [INPUT]), 1):
        levels = network.levels()
        for level, pair in zip(levels, pairs, strict=True):
            for kind, name in zip(("scores", "boxes"), pair, strict=True):
                level[kind] = renamed[name] = f"exit{number}.stride{level['stride']}.{kind}"
        exits.append({"levels": levels})
    for node in writer.nodes:
        node.output[0] = renamed.get(node.output[0], node.output[0])

    sides = (network.USUAL_SIZE,) * 2 if network.VIEWS.square else ("height", "width")
    images = helper.make_tensor_value_info(INPUT, onnx.TensorProto.FLOAT, (1, 3, *sides))
    outputs = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, (1, None, None, None))
        for name in renamed.values()
    ]
    title = type(network).__name__.lower()
    model = helper.make_model(
        helper.make_graph(writer.nodes, title, [images], outputs, list(writer.initializers.values())),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="offramp-train",
    )
    helper.set_model_props(model, metadata_for(description(network, exits)))
    save(model, output)


def labels_of(path: Path) -> list[str]:
    labels: list[str] = settings_of(load(path, load_external_data=False)).get("labels", [])
    if not labels:
        raise ValueError(f"{path} was not written by offramp-train")
    return labels


@torch.no_grad()
def start_from(network: Network, path: Path, early_exits: bool = True) -> bool:
    """Takes the weights of an earlier export, and returns whether it has all of the network's exits.

    If not, the early exits all start anew, because stored and new layers are not trained alike.
    """
    stored = {
        tensor.name.removesuffix(".fp16"): torch.tensor(numpy_helper.to_array(tensor)).float()
        for tensor in load(path, load_external_data=False).graph.initializer
        if tensor.name.endswith(".fp16")
    }
    heads = {name.split(".")[1] for name in stored if name.startswith("heads.")}
    last = list(network.heads)[-1]
    has_all_exits = early_exits and heads.issuperset(network.heads)
    if not has_all_exits:
        stored = {name: stored[name] for name in stored if name.startswith(("trunk.", f"heads.{last}."))}
    try:
        for name, module in network.named_modules():
            if isinstance(module, NormalisedConv) and f"{name}.weight" in stored:
                module.unfold(stored[f"{name}.weight"], stored[f"{name}.bias"])
            elif isinstance(module, nn.Conv2d | UnitLength):
                for field, value in module.named_parameters(name):
                    value.copy_(stored.get(field, value))
    except RuntimeError:
        heads.clear()
    if last not in heads:
        raise ValueError(f"{path} is another network, or has been packed")
    return has_all_exits
