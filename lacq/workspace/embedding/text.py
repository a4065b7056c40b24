"""Vectors of class names, from the text side of the model that made a workspace's features."""

import re
from collections.abc import Mapping, Sequence

from kgstore.errors import InputError
from kgstore.features import Features
from kgstore.graph import Floats
from kgstore.progress import Progress, stage
from lacq.core.array_cache import kept_array
from lacq.core.looks import everyday_looks
from lacq.core.strategy import TextVectors
from lacq.workspace.embedding import provenance
from lacq.workspace.embedding.recipe import Recipe, recipe_for
from lacq.workspace.features import features_lock, load_features
from lacq.workspace.workspace import Workspace, digest


def prompt_for(words: str) -> str:
    """From a name such as `no-vest`, or a description such as "a bare head"."""
    words = re.sub(r"[-_\s]+", " ", words.lower()).strip(" .")
    return f"a photo of {'' if re.match('(an?|the|some) ', words) else 'a '}{words}."


def text_model_of(workspace: Workspace) -> Recipe | None:
    """None unless an image-text model made all of the workspace's features."""
    recorded = provenance.recorded_recipe(workspace)
    return provenance.recipe_of(workspace, load_features(workspace)) if recorded and recorded.reads_text else None


def text_vectors(workspace: Workspace, recipe: Recipe, words: Mapping[str, str], progress: Progress) -> TextVectors:
    """`words` are each class's name or description. The model is loaded only for what is not cached."""
    names = {name: _encoded(workspace, recipe, [own], progress)[0] for name, own in words.items()}
    return TextVectors.of(names, noun_vectors(workspace, recipe, progress), everyday_looks())


def noun_vectors(workspace: Workspace, recipe: Recipe, progress: Progress) -> Floats:
    """Shaped (everyday nouns, dimensions), times the model's temperature."""
    return _encoded(workspace, recipe, everyday_looks().nouns, progress)


def _encoded(workspace: Workspace, recipe: Recipe, texts: Sequence[str], progress: Progress) -> Floats:
    folder, prompts = workspace.cache_folder("text", recipe.checksum), [*map(prompt_for, texts)]
    return kept_array(folder, digest(prompts), lambda: encode_texts(recipe, prompts, progress))


def given_recipe(model: str) -> Recipe:
    """For features that were made elsewhere by this image-text model."""
    recipe = recipe_for(model)
    if not recipe.reads_text:
        raise InputError(f"{model} is no image-text model with a tokenizer, so naming it would change nothing")
    return recipe.as_given()


def record_given(workspace: Workspace, recipe: Recipe, progress: Progress) -> None:
    """Note that this model made the workspace's features."""
    with features_lock(workspace):
        features = load_features(workspace)
        if features is None:
            raise InputError("the workspace has no features whose model could be named; give --features too")
        _check_dimensions(features, noun_vectors(workspace, recipe, progress), recipe)
        provenance.record(workspace, recipe, features)


def _check_dimensions(features: Features, vocabulary: Floats, recipe: Recipe) -> None:
    if (own := features.vectors.shape[1]) < vocabulary.shape[1]:
        raise InputError(
            f"the features have {own} dimensions and {recipe.model} makes {vocabulary.shape[1]}, so it did not make "
            "them; they stay in the workspace, and class names are not used"
        )


def encode_texts(recipe: Recipe, prompts: Sequence[str], progress: Progress) -> Floats:
    with stage(progress, "Reading names"):
        from lacq.workspace.embedding.encoder import text_encoder_for

        return text_encoder_for(recipe)(prompts)
