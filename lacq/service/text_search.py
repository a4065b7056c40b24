"""Words as vectors beside the features, where an image-text model made those."""

from functools import lru_cache
from threading import Lock

from kgstore.graph import Floats
from kgstore.progress import Progress
from lacq.core.maths import unit
from lacq.workspace.embedding import provenance
from lacq.workspace.embedding.recipe import Recipe
from lacq.workspace.embedding.text import encode_texts, prompt_for, text_model_of
from lacq.workspace.features import features_version
from lacq.workspace.workspace import Workspace


class TextSearch:
    def __init__(self, workspace: Workspace, progress: Progress) -> None:
        self._workspace, self._progress = workspace, progress
        self._lock = Lock()  # so that the model is loaded once, however fast someone types
        self._recipe_of = lru_cache(maxsize=1)(lambda *versions: text_model_of(workspace))
        self._vector_of = lru_cache(maxsize=1024)(self._encode)

    def recipe(self) -> Recipe | None:
        """None where words cannot be compared with the features. The caller holds the store."""
        return self._recipe_of(features_version(self._workspace), provenance.recorded_recipe(self._workspace))

    def vector(self, recipe: Recipe, words: str) -> Floats:
        with self._lock:
            return self._vector_of(recipe, prompt_for(words))

    def _encode(self, recipe: Recipe, prompt: str) -> Floats:
        return unit(encode_texts(recipe, [prompt], self._progress)[0])
