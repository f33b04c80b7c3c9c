"""The `lns` engine's `--set` keys."""

from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec

from svmgate.models.settings import Positive


@dataclass(frozen=True)
class Settings:
    """`mac=lns` sums in LNS as the paper does, and `input=lns` takes LNS words from the host."""

    mac: Literal["linear", "lns"] = "linear"
    input: Literal["integer", "lns"] = "integer"
    kernel: Literal["linear", "rbf", "poly", "sigmoid"] | None = None
    C: Positive | None = None
    gamma: Positive | None = None
    degree: Annotated[int, msgspec.Meta(ge=1, le=10)] | None = None
    coef0: Annotated[float, msgspec.Meta(ge=-1e12, le=1e12)] | None = None
    nu: Annotated[float, msgspec.Meta(gt=0, le=1)] | None = None
    fraction_bits: Annotated[int, msgspec.Meta(ge=1, le=22)] | None = None
    product_bits: Annotated[int, msgspec.Meta(ge=3, le=40)] | None = None
