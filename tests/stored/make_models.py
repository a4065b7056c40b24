"""Writes saved models of the current format with their predictions: `python -m tests.stored.make_models`.

A released sample is never made again. All of its data is generated.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np

import lacq
from lacq.api.saved_model import FORMAT
from lacq.workspace.demo_data import write_demo_data

HERE = Path(__file__).parent


def teach_with_features(workspace):
    lacq.learn_class(workspace, "car", "bus", examples=3, oracle="synthetic", budget=2)
    lacq.learn_class(workspace, "car", oracle="synthetic", questions="objects", budget=3)
    lacq.learn_relation(workspace, "in", examples=5, oracle="synthetic", budget=1)
    lacq.learn_class(workspace, "bike", examples=2, budget=0)
    lacq.add_rule(workspace, "bike(X) <- box_same_image(X,Y), car(Y)", "usually")


TEACHING = {
    "lacq": teach_with_features,
    "graph-alone": lambda workspace: lacq.learn_class(workspace, "cloud", examples=12, oracle="synthetic", budget=2),
    "similarity": lambda workspace: lacq.learn_class(
        workspace, "dog", "kite", examples=3, strategy="similarity", questions="similarity", oracle="synthetic"
    ),
    "paper": lambda workspace: lacq.learn_class(workspace, "chair", examples=3, strategy="paper", oracle="synthetic"),
}


def main():
    with tempfile.TemporaryDirectory() as scratch:
        sample = Path(scratch, "sample")
        files = write_demo_data(Path(scratch, "data"), images=60)
        new = write_demo_data(sample, images=12)  # the first twelve scenes, with other features
        with np.load(new.features) as stored:  # some objects have none
            np.savez(new.features, **{key: np.delete(stored[key], np.s_[::9], axis=0) for key in ("ids", "features")})
        for kind, teach in TEACHING.items():
            with lacq.Workspace(Path(scratch, kind)) as workspace:
                features = None if kind == "graph-alone" else files.features
                lacq.ingest(workspace, files.scenes, features=features, known=files.known)
                teach(workspace)
                lacq.save_model(workspace, to=sample / kind)
            model = lacq.load_model(sample / kind)
            lacq.predict(model, new.scenes, features=new.features, to=sample / f"{kind}.csv", min_probability=0)
        shutil.make_archive(str(HERE / f"models-{FORMAT}"), "zip", sample)


if __name__ == "__main__":
    main()
