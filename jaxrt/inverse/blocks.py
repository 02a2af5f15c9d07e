"""The pixels of all views in one array, of shape (blocks, pixels, channels). Blocks are squares."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from scipy import ndimage

BLOCK = 8
REGIONS = 6  # across a photograph
FEWEST_VIEWS = 3  # for their spread to say anything


class Blocks:
    def __init__(self, sizes: Sequence[tuple[int, ...]]) -> None:
        """Each view's height and width."""
        self.sizes, self.grids = sizes, [(-(-height // BLOCK), -(-width // BLOCK)) for height, width in sizes]

    def pack(self, images: Sequence[np.ndarray]) -> np.ndarray:
        depth = images[0].shape[2]

        def blocks(image: np.ndarray) -> np.ndarray:
            if any(padding := (-image.shape[0] % BLOCK, -image.shape[1] % BLOCK)):
                image = np.pad(image, [(0, padding[0]), (0, padding[1]), (0, 0)])
            return (
                image.reshape(-1, BLOCK, image.shape[1] // BLOCK, BLOCK * depth)
                .swapaxes(1, 2)
                .reshape(-1, BLOCK**2, depth)
            )

        return np.concatenate([blocks(image) for image in images])

    def unpack(self, packed: np.ndarray) -> list[np.ndarray]:
        parts = np.split(packed, list(accumulate(rows * columns for rows, columns in self.grids[:-1])))
        return [
            part.reshape(rows, columns, BLOCK, -1)
            .swapaxes(1, 2)
            .reshape(rows * BLOCK, columns * BLOCK, -1)[:height, :width]
            for part, (rows, columns), (height, width) in zip(parts, self.grids, self.sizes, strict=True)
        ]

    def blur(self, packed: np.ndarray, sigma: float) -> np.ndarray:
        return self.pack(
            [ndimage.gaussian_filter(image, (sigma, sigma, 0), truncate=3) for image in self.unpack(packed)]
        )

    def groupings(self, broad: bool) -> list[np.ndarray]:
        """Ways to number the blocks so that errors may be shared within a number.

        A photograph's errors, from its depth map and its lens, are `broad`: alike over whole regions and views.
        """
        blocks = np.arange(sum(rows * columns for rows, columns in self.grids))
        if not broad:
            return [blocks]
        regions, views = [], []
        for number, (rows, columns) in enumerate(self.grids):
            side = max(round(max(rows, columns) / REGIONS), 1)
            y, x = np.mgrid[:rows, :columns] // side
            regions.append(number * len(blocks) + (y * columns + x).ravel())
            views.append(np.full(rows * columns, number))
        chosen = [regions, views] if len(views) >= FEWEST_VIEWS else [regions]
        return [blocks, *(np.unique(np.concatenate(labels), return_inverse=True)[1] for labels in chosen)]
