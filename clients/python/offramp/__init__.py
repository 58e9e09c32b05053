"""A client for Offramp, the object-detection server."""

from offramp.client import Client, OfframpError
from offramp.images import ImageLike
from offramp.messages import Box, Budget, Cost, Detection, FrameOptions, Path, Result

__all__ = [
    "Box",
    "Budget",
    "Client",
    "Cost",
    "Detection",
    "FrameOptions",
    "ImageLike",
    "OfframpError",
    "Path",
    "Result",
]
