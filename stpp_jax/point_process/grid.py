"""Between boxes and maps, with exact fractional coverage, so that a coarse grid serves small boxes.

A box's coverage of the grid is the outer product of its coverage of the rows and of the columns. Painting and pooling
are therefore matrix products.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp


class Coverage(NamedTuple):
    """The share of each row (B, K, H) and of each column (B, K, W) that lies within each of K boxes."""

    rows: jax.Array
    columns: jax.Array

    @property
    def area(self) -> jax.Array:
        """(B, K), in cells."""
        return self.rows.sum(axis=-1) * self.columns.sum(axis=-1)


def cover(boxes: jax.Array, height: int, width: int) -> Coverage:
    """For (B, K, 4) boxes as fractions of the image. A box of zeros, as used for padding, covers nothing."""

    def along(start: jax.Array, stop: jax.Array, cells: int) -> jax.Array:
        edges = jnp.arange(cells)
        return jnp.maximum(
            jnp.minimum(stop[..., None] * cells, edges + 1) - jnp.maximum(start[..., None] * cells, edges), 0
        )

    return Coverage(along(boxes[..., 1], boxes[..., 3], height), along(boxes[..., 0], boxes[..., 2], width))


def paint(coverage: Coverage, values: jax.Array) -> jax.Array:
    """(B, H, W, C): the sum over boxes of their (B, K, C) values, each weighted by its share of the cell."""
    stripes = coverage.columns[..., None] * values[..., None, :]
    return jnp.einsum("bkh,bkwc->bhwc", coverage.rows, stripes)


def mask(coverage: Coverage, values: jax.Array) -> jax.Array:
    """The paper's binary map, where a pixel inside several boxes counts once: `paint`, capped at 1."""
    return jnp.minimum(paint(coverage, values), 1.0)


def pool(coverage: Coverage, maps: jax.Array) -> jax.Array:
    """(B, K, C): the mean of (B, H, W, C) maps over the part of each box that is inside the image."""
    stripes = jnp.einsum("bkh,bhwc->bkwc", coverage.rows, maps)
    return jnp.einsum("bkw,bkwc->bkc", coverage.columns, stripes) / jnp.maximum(coverage.area, 1e-9)[..., None]


def carry(maps: jax.Array, warp: jax.Array) -> jax.Array:
    """(B, H, W, C) maps after a (B, 3) warp of the camera: a zoom about the corner, then x and y as fractions."""

    def along(shift: jax.Array, cells: int) -> jax.Array:
        centres = jnp.arange(cells) + 0.5
        origins = (centres - shift[:, None] * cells) / warp[:, :1]
        return jnp.maximum(1 - abs(origins[..., None] - centres), 0)

    rows, columns = along(warp[:, 2], maps.shape[1]), along(warp[:, 1], maps.shape[2])
    return jnp.einsum("bxw,bywc->byxc", columns, jnp.einsum("byh,bhwc->bywc", rows, maps))
