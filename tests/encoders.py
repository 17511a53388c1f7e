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
    write_model(folder, len(vocabulary), ["Pooling", "Normalize"])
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
    write_model(folder, pieces + 2, ["Pooling"])
    update_json(folder / "tokenizer_config.json", tokenizer_class="XLMRobertaTokenizer")
    (folder / "sentencepiece.bpe.model").write_bytes(model.getvalue())
    return folder


def write_model(folder, tokens, modules, model_type="bert", layers=1):
    """Everything but the tokenizer's vocabulary. `modules` are those after the Transformer."""
    random = np.random.default_rng(0)
    weights = {
        "embeddings.word_embeddings.weight": random.normal(0, 1, (tokens, SIZE)),
        "embeddings.position_embeddings.weight": random.normal(0, 0.1, (128, SIZE)),
    }
    if model_type == "mpnet":
        weights["encoder.relative_attention_bias.weight"] = random.normal(0, 1, (32, HEADS))
        dense, norm = [f"attention.attn.{part}" for part in "qkvo"], "attention"
    else:
        weights["embeddings.token_type_embeddings.weight"] = random.normal(0, 0.1, (2, SIZE))
        dense = [f"attention.self.{part}" for part in ("query", "key", "value")]
        dense, norm = [*dense, "attention.output.dense"], "attention.output"

    def in_layers(*names):
        return [f"encoder.layer.{layer}.{name}" for layer in range(layers) for name in names]

    for name in ["pooler.dense", *in_layers(*dense, "intermediate.dense", "output.dense")]:
        weights[f"{name}.weight"] = random.normal(0, 0.15, (SIZE, SIZE))
        weights[f"{name}.bias"] = random.normal(0, 0.1, SIZE)
    for name in ["embeddings", *in_layers(norm, "output")]:
        weights[f"{name}.LayerNorm.weight"] = random.normal(1, 0.1, SIZE)
        weights[f"{name}.LayerNorm.bias"] = random.normal(0, 0.1, SIZE)
    update_json(
        folder / "config.json",
        model_type=model_type,
        vocab_size=tokens,
        num_hidden_layers=layers,
        num_attention_heads=HEADS,
        hidden_size=SIZE,
        intermediate_size=SIZE,
        max_position_embeddings=128,
    )
    save_file({k: v.astype(np.float32) for k, v in weights.items()}, folder / "model.safetensors")
    update_json(folder / "tokenizer_config.json")
    update_json(folder / "1_Pooling" / "config.json", word_embedding_dimension=SIZE)
    write_modules(folder, modules)


def write_modules(folder, modules):
    listed = [
        {
            "name": str(number),
            "path": f"{number}_{name}" if number else "",
            "type": f"sentence_transformers.models.{name}",
        }
        for number, name in enumerate(["Transformer", *modules])
    ]
    (folder / "modules.json").write_text(json.dumps(listed))


def update_json(path, **values):
    """Sets keys in a JSON file, which is made if it is missing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | values))
