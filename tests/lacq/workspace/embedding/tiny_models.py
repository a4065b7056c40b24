"""Models of the default architectures, with a few random weights."""

import torch
import transformers

WORDS = ["<pad>", "<eos>", "<unk>", "a", "photo", "of", "car", "bus", "horse", "helmet", "red", "thing", "dog", "tree"]


def write_image_model(folder, dimensions=8):
    return _saved(folder, transformers.ViTModel, transformers.ViTConfig(**_sizes(dimensions), **_IMAGE))


def write_text_model(folder, dimensions=16):
    text = {**_sizes(dimensions), "vocab_size": len(WORDS), "max_position_embeddings": 12, "eos_token_id": 1}
    text["bos_token_id"] = 1
    config = transformers.SiglipConfig(text_config=text, vision_config=_sizes(dimensions) | _IMAGE)
    vocabulary = {word: index for index, word in enumerate(WORDS)}
    transformers.BertTokenizer(vocab=vocabulary, unk_token="<unk>", pad_token="<pad>", **_ENDS).save_pretrained(folder)
    return _saved(folder, transformers.SiglipModel, config)


_IMAGE = {"image_size": 16, "patch_size": 8}
_ENDS = dict.fromkeys(("cls_token", "sep_token", "mask_token"), "<eos>")


def _sizes(dimensions):
    return {"hidden_size": dimensions, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}


def _saved(folder, kind, config):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = kind(config)
        if hasattr(model, "logit_scale"):
            model.logit_scale.data.fill_(4.7)  # as SigLIP 2's
        model.save_pretrained(folder)
    return str(folder)
