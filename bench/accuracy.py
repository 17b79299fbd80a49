"""Figures that cases report beside their error."""

import torch
from torch import Tensor


def cosine(actual: Tensor, expected: Tensor) -> float:
    return float(torch.cosine_similarity(actual.double().flatten(), expected.double().flatten(), dim=0))


def exact_rows(actual: Tensor, expected: Tensor) -> float:
    """The share of rows in which every element matches."""
    return float((actual.float() == expected.float()).all(-1).double().mean())
