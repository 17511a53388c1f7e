"""Tiny sentence encoders with random weights, in Hugging Face's layout."""

import io
import json

import numpy as np
import sentencepiece
from safetensors.numpy import save_file

SIZE, HEADS = 32, 2


def write_word_piece_encoder(folder, pieces):
    """Like the English MiniLM: uncased, with embeddings of length 1."""
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *pieces]
    _write_bert(folder, len(vocabulary), ["Transformer", "Pooling", "Normalize"])
    (folder / "vocab.txt").write_text("\n".join(vocabulary) + "\n", encoding="utf-8")
    return folder


def write_sentence_piece_encoder(folder, texts, pieces=200, model_type="unigram"):
    """Like the multilingual MiniLM, with pieces learned from `texts`."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=model,
        vocab_size=pieces,
        model_type=model_type,
        hard_vocab_limit=False,
        character_coverage=1,
        num_threads=1,
        minloglevel=2,
    )
    _write_bert(folder, pieces + 2, ["Transformer", "Pooling"])
    (folder / "sentencepiece.bpe.model").write_bytes(model.getvalue())
    return folder


def _write_bert(folder, tokens, modules):
    random = np.random.default_rng(0)
    weights = {
        "embeddings.word_embeddings.weight": random.normal(0, 1, (tokens, SIZE)),
        "embeddings.position_embeddings.weight": random.normal(0, 0.1, (128, SIZE)),
        "embeddings.token_type_embeddings.weight": random.normal(0, 0.1, (2, SIZE)),
    }
    dense = ["attention.self.query", "attention.self.key", "attention.self.value"]
    dense += ["attention.output.dense", "intermediate.dense", "output.dense"]
    for name in ["pooler.dense", *(f"encoder.layer.0.{name}" for name in dense)]:
        weights[f"{name}.weight"] = random.normal(0, 0.15, (SIZE, SIZE))
        weights[f"{name}.bias"] = random.normal(0, 0.1, SIZE)
    for name in ("embeddings", "encoder.layer.0.attention.output", "encoder.layer.0.output"):
        weights[f"{name}.LayerNorm.weight"] = random.normal(1, 0.1, SIZE)
        weights[f"{name}.LayerNorm.bias"] = random.normal(0, 0.1, SIZE)
    config = {
        "architectures": ["BertModel"],
        "model_type": "bert",
        "vocab_size": tokens,
        "num_hidden_layers": 1,
        "num_attention_heads": HEADS,
        "hidden_size": SIZE,
        "intermediate_size": SIZE,
        "max_position_embeddings": 128,
    }
    files = {
        "config.json": config,
        "tokenizer_config.json": {"do_lower_case": True},
        "modules.json": [{"type": f"sentence_transformers.models.{name}"} for name in modules],
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, contents in files.items():
        (folder / name).write_text(json.dumps(contents))
    save_file({k: v.astype(np.float32) for k, v in weights.items()}, folder / "model.safetensors")
