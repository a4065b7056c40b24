"""Generated classes whose appearance partly reflects a description, in the layout of Animals with Attributes."""

import numpy as np

from kgstore.readers import read_dataset
from lacq.bench.awa_split import AwaData


def write_menagerie(folder, *, anchors=20, targets=5, images=60, apart=0.5, seed=0):
    random = np.random.default_rng(seed)
    count, dimensions, traits = anchors + targets, 24, 4
    descriptions = random.normal(size=(count, traits))
    centres = descriptions @ random.normal(size=(traits, dimensions)) / traits**0.5
    centres = apart * (centres + 0.3 * random.normal(size=centres.shape))
    labels = np.repeat(np.arange(count), images)
    names = [f"kind{index:03}" for index in range(count)]
    folder.mkdir(parents=True, exist_ok=True)
    features = centres[labels] + random.normal(size=(len(labels), dimensions))
    np.savez(folder / "features.npz", features=features.astype(np.float32), labels=labels + 1)
    (folder / "classes.txt").write_text("".join(f"{index}\t{name}\n" for index, name in enumerate(names, start=1)))
    (folder / "trainclasses.txt").write_text("\n".join(names[:anchors]))
    (folder / "testclasses.txt").write_text("\n".join(names[anchors:]))
    np.savetxt(folder / "predicate-matrix-continuous.txt", descriptions + 10)
    return folder


def menagerie(folder, **options):
    return AwaData.of(read_dataset(write_menagerie(folder, **options)), folder)
