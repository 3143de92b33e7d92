"""Layer strings such as 34x34x2-50-50-10 and 128x128x2-p4-16c5-p2-32c3-p2-512-11."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from terek.data import Shape
from terek_sim import TerekError

_NUMBER = r"([1-9]\d{0,8})"
_INPUT = re.compile(rf"{_NUMBER}(?:x{_NUMBER}(?:x{_NUMBER})?)?", re.A)
_DENSE = re.compile(_NUMBER, re.A)
_CONVOLUTION = re.compile(rf"{_NUMBER}c{_NUMBER}", re.A)
_POOL = re.compile(rf"p{_NUMBER}", re.A)


@dataclass(frozen=True)
class Layer:
    """Neurons are numbered by channel, then row, then column. A flat layer is (count, 1, 1)."""

    kind: Literal["dense", "convolution", "pool"]
    input_shape: Shape
    shape: Shape
    window: int = 1
    """The side of a convolution's kernel or of a pool's square."""

    @property
    def inputs(self) -> int:
        return math.prod(self.input_shape)

    @property
    def neurons(self) -> int:
        return math.prod(self.shape)

    @property
    def fan_in(self) -> int:
        """The inputs of one neuron, away from the image's edges."""
        if self.kind == "dense":
            return self.inputs
        return self.window**2 * (self.input_shape[0] if self.kind == "convolution" else 1)

    @property
    def weight_count(self) -> int:
        """Learned weights; a pool has none."""
        return 0 if self.kind == "pool" else self.fan_in * self.shape[0]

    def __str__(self) -> str:
        if self.kind == "pool":
            return f"p{self.window}"
        return f"{self.shape[0]}" + f"c{self.window}" * (self.kind == "convolution")


def parse_layers(text: str) -> tuple[Layer, ...]:
    """Read INPUT-LAYER-LAYER-...

    INPUT is a count, or HEIGHTxWIDTH[xCHANNELS]. A LAYER is `50` (dense), `16c5` (16 channels of
    5×5 convolution that keeps the size) or `p2` (2×2 pooling, rounding the size up).
    """
    first, *others = (part.strip() for part in text.lower().replace("×", "x").split("-"))
    sizes = _INPUT.fullmatch(first)
    if not sizes or not others:
        raise TerekError(
            f"The layers {text!r} must give the input and then each layer, such as 784-100-10 "
            "or 34x34x2-16c5-p2-10."
        )
    height, width, channels = (int(size or 1) for size in sizes.groups())
    shape = (channels, height, width) if sizes[2] else (height, 1, 1)
    layers = []
    for part in others:
        layers.append(_layer(part, shape, text))
        shape = layers[-1].shape
    return tuple(layers)


def input_text(shape: Shape) -> str:
    """How a layer string begins for inputs of this shape."""
    channels, height, width = shape
    return str(channels) if height == width == 1 else f"{height}x{width}x{channels}"


def _layer(part: str, below: Shape, text: str) -> Layer:
    channels, height, width = below
    if _DENSE.fullmatch(part):
        return Layer("dense", below, (int(part), 1, 1))
    if pool := _POOL.fullmatch(part):
        window = int(pool[1])
        shape = channels, math.ceil(height / window), math.ceil(width / window)
        layer = Layer("pool", below, shape, window)
    elif kernel := _CONVOLUTION.fullmatch(part):
        layer = Layer("convolution", below, (int(kernel[1]), height, width), int(kernel[2]))
    else:
        raise TerekError(
            f"In the layers {text!r}, {part!r} is not a layer. Write 50 for a dense layer, "
            "16c5 for a convolution or p2 for pooling."
        )
    if height == width == 1:
        raise TerekError(
            f"In the layers {text!r}, {part} needs an image below it. Give the input as "
            "HEIGHTxWIDTHxCHANNELS, and put dense layers last."
        )
    if layer.kind == "convolution" and layer.window % 2 == 0:
        raise TerekError(
            f"In the layers {text!r}, {part} has an even kernel, which cannot keep the image's "
            f"size. Use {layer.window - 1} or {layer.window + 1}."
        )
    return layer
