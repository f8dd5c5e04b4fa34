"""Between boxes and maps, with exact fractional coverage, so that a coarse grid serves small boxes.

A box's coverage of the grid is the outer product of its coverage of the rows and of the columns. Painting and pooling
are therefore matrix products. The arrays may be NumPy's or JAX's.
"""

from typing import NamedTuple

import numpy as np

from stpp_jax.checkpoints.model import Array


class Coverage(NamedTuple):
    """The share of each row (B, K, H) and of each column (B, K, W) that lies within each of K boxes."""

    rows: Array
    columns: Array

    @property
    def area(self) -> Array:
        """(B, K), in cells."""
        return self.rows.sum(axis=-1) * self.columns.sum(axis=-1)


def cover(boxes: Array, height: int, width: int) -> Coverage:
    """For (B, K, 4) boxes as fractions of the image. A box of zeros, as used for padding, covers nothing."""

    def along(start: Array, stop: Array, cells: int) -> Array:
        edges = np.arange(cells, dtype=np.float32)
        starts, stops = (start[..., None] * cells).clip(min=edges), (stop[..., None] * cells).clip(max=edges + 1)
        return (stops - starts).clip(min=0)

    return Coverage(along(boxes[..., 1], boxes[..., 3], height), along(boxes[..., 0], boxes[..., 2], width))


def paint(coverage: Coverage, values: Array) -> Array:
    """(B, H, W, C): the sum over boxes of their (B, K, C) values, each weighted by its share of the cell."""
    stripes = coverage.columns[..., None] * values[..., None, :]
    return _einsum("bkh,bkwc->bhwc", coverage.rows, stripes)


def mask(coverage: Coverage, values: Array) -> Array:
    """The paper's binary map, where a pixel inside several boxes counts once: `paint`, capped at 1."""
    return paint(coverage, values).clip(max=1.0)


def pool(coverage: Coverage, maps: Array) -> Array:
    """(B, K, C): the mean of (B, H, W, C) maps over the part of each box that is inside the image."""
    stripes = _einsum("bkh,bhwc->bkwc", coverage.rows, maps)
    return _einsum("bkw,bkwc->bkc", coverage.columns, stripes) / coverage.area.clip(min=1e-9)[..., None]


def carry(maps: Array, warp: Array) -> Array:
    """(B, H, W, C) maps after a (B, 3) warp of the camera: a zoom about the corner, then x and y as fractions."""

    def along(shift: Array, cells: int) -> Array:
        centres = np.arange(cells, dtype=np.float32) + 0.5
        origins = (centres - shift[:, None] * cells) / warp[:, :1]
        return (1 - abs(origins[..., None] - centres)).clip(min=0)

    rows, columns = along(warp[:, 2], maps.shape[1]), along(warp[:, 1], maps.shape[2])
    return _einsum("bxw,bywc->byxc", columns, _einsum("byh,bhwc->bywc", rows, maps))


def unit_warps(warps: np.ndarray, width: float, height: float) -> np.ndarray:
    """(..., 2) complex warps as `carry` takes them. A roll is too small to matter to the grid."""
    zoom, centre = abs(warps[..., 0]), complex(width, height) / 2
    shift = warps @ [centre, 1] - zoom * centre
    return np.stack([zoom, shift.real / width, shift.imag / height], axis=-1).astype(np.float32)


def _einsum(subscripts: str, *operands: Array) -> Array:
    """By JAX, if any of the operands is its own."""
    owner = next((operand for operand in operands if not isinstance(operand, np.ndarray)), operands[0])
    return owner.__array_namespace__().einsum(subscripts, *operands, optimize=True)
