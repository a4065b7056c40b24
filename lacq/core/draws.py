"""The seeded draws of a simulation. Each has its own stream, so that none shifts another."""

import zlib

import numpy as np

from kgstore.graph import Mask, Rows, Snapshot

ORACLE_SHARE = 0.3


def generator(seed: int, *purpose: str) -> np.random.Generator:
    return np.random.default_rng([seed, *(zlib.crc32(word.encode()) for word in purpose)])


def image_lots(snapshot: Snapshot, seed: int) -> np.ndarray:
    """Shaped (images,): a random permutation scaled to [0, 1), so any range of it selects that share of the images."""
    count = len(snapshot.nameless.image_ids)
    return (generator(seed, "images").permutation(count) + 0.5) / count


def oracle_images(snapshot: Snapshot, seed: int) -> Mask:
    """The images that the synthetic oracle answers from. Examples are drawn, and quality is scored, on the others."""
    return image_lots(snapshot, seed) < ORACLE_SHARE


def part_of(snapshot: Snapshot, images: Mask) -> Snapshot:
    graph, rows = snapshot.nameless.of_images(images)
    return Snapshot(snapshot.version, graph, snapshot.names, snapshot.name_of[rows])


def draw_examples(eligible: Rows, image_of: Rows, count: int, seed: int, name: str) -> Rows:
    """Up to `count` of the eligible rows, from as many different images as there are."""
    shuffled = generator(seed, "examples", name).permutation(eligible)
    is_first_in_image = np.zeros(len(shuffled), dtype=bool)
    is_first_in_image[np.unique(image_of[shuffled], return_index=True)[1]] = True
    return np.sort(shuffled[np.argsort(~is_first_in_image, kind="stable")[:count]])
