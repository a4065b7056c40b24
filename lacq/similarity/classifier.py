"""Reading a saved model of the kind `similarity`."""

from pathlib import Path

from lacq.core.strategies import load_classifier
from lacq.core.strategy import Predictor


class SimilarityClassifier:
    @staticmethod
    def load(folder: Path) -> Predictor:
        """From one of a saved model's numbered folders, of any format. It needs no store."""
        return load_classifier(Path(folder))
