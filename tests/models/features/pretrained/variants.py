"""Tiny encoders that together use every supported option, and the texts to try them on.

`reference.json` holds what sentence-transformers makes of them. After changing this file, run
`python -m tests.models.features.pretrained.variants` where sentence-transformers is installed.
"""

import base64
import json
import string
import tempfile
from functools import cache, partial
from pathlib import Path

import ml_dtypes
import numpy as np
import sentencepiece
from safetensors.numpy import load_file, save_file
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from tests.encoders import SIZE, update_json, write_model

REFERENCE = Path(__file__).with_name("reference.json")
TEXTS = [
    "Storm closes the Café's harbours, ΟΔΟΣ!",
    "股市 up: ﬁn ½ Ｆｕｌｌ soft\u00adhyphen\u2028😀😀 ",
    "a[SEP]b <s>c</s> <pad> [MASK] <mask> [E1] [e1] precovid COVID-19",
    "",
    f"{'σ' * 60} {'a' * 101} the storm",
    "the storm closes " * 60,
]
_WORDS = ["the", "storm", "Storm", "close", "harbour", "cafe", "café", "Café", "title"]
_LETTERS = string.ascii_letters + "σςοδΟΣé股市12"
_PIECES = [*_WORDS, *_LETTERS, *"',!:-[]<>/", *(f"##{letter}" for letter in _LETTERS)]
_BERT_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *_PIECES]
_MPNET_TOKENS = ["<s>", "<pad>", "</s>", "<unk>", "[UNK]", *_PIECES, "<mask>"]
_ROOM = 2  # Rows of the embedding table for added tokens.


def fingerprint(embeddings):
    """Three numbers for each embedding, which depend on all of its own."""
    embeddings = np.asarray(embeddings)
    size = embeddings.shape[1]
    return embeddings @ np.cos(np.outer(np.arange(1, size + 1), [1, 2, 3])) / size**0.5


def bert(folder, modules=("Pooling",), tokens=_BERT_TOKENS, model_type="bert", **files):
    """`files` are keys to set in JSON files, such as `config={...}`. `pooling` is Pooling's."""
    write_model(folder, len(tokens) + _ROOM, modules, model_type, layers=2)
    (folder / "vocab.txt").write_text("\n".join(tokens) + "\n", encoding="utf-8")
    _update(folder, files)


def unigram(folder, model_type="xlm-roberta", as_json=False, **files):
    pieces = ["▁", *(f"▁{word}" for word in _WORDS), *_LETTERS, *"',!:-<>"]
    scores = [(piece, -3 - number**0.5 / 7) for number, piece in enumerate(pieces)]
    write_model(folder, len(pieces) + 5 + _ROOM, ["Pooling"], model_type, layers=2)
    update_json(folder / "sentence_bert_config.json", max_seq_length=126)
    if as_json:
        special = ["<s>", "<pad>", "</s>", "<unk>"]
        vocabulary = [*((token, 0) for token in special), *scores, ("<mask>", 0)]
        table = {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(_nfkc()).decode()}
        splitters = [{"type": "WhitespaceSplit"}, {"type": "Metaspace", "replacement": "▁"}]
        update_json(
            folder / "tokenizer.json",
            added_tokens=[_added(token, number) for number, token in enumerate(special)],
            normalizer=table,
            pre_tokenizer={"type": "Sequence", "pretokenizers": splitters},
            post_processor={"type": "BertProcessing", "cls": ["<s>", 0], "sep": ["</s>", 2]},
            model={"type": "Unigram", "unk_id": 3, "vocab": vocabulary},
        )
    else:
        model = ModelProto()
        model.normalizer_spec.precompiled_charsmap = _nfkc()
        for piece, kind in (("<unk>", "UNKNOWN"), ("<s>", "CONTROL"), ("</s>", "CONTROL")):
            model.pieces.add(piece=piece, type=kind)
        for piece, score in scores:
            model.pieces.add(piece=piece, score=score)
        (folder / "sentencepiece.bpe.model").write_bytes(model.SerializeToString())
    _update(folder, files)


def bert_as_json(folder, **files):
    """With `tokenizer.json` and no `vocab.txt`. The JSON keeps capitals and strips accents."""
    bert(folder)
    (folder / "vocab.txt").unlink()
    count = len(_BERT_TOKENS)
    options = {"clean_text": True, "handle_chinese_chars": False, "strip_accents": True}
    template = [
        {"SpecialToken": {"id": "[CLS]", "type_id": 0}},
        {"Sequence": {"id": "A", "type_id": 0}},
        {"SpecialToken": {"id": "[SEP]", "type_id": 0}},
    ]
    update_json(
        folder / "tokenizer.json",
        added_tokens=[
            *(_added(token, number) for number, token in enumerate(_BERT_TOKENS[:5])),
            _added("[E1]", count),
            _added("Covid", count + 1, special=False),
        ],
        normalizer={"type": "BertNormalizer", "lowercase": False, **options},
        pre_tokenizer={"type": "BertPreTokenizer"},
        post_processor={
            "type": "TemplateProcessing",
            "single": template,
            "pair": template,
            "special_tokens": {
                token: {"id": token, "ids": [number], "tokens": [token]}
                for token, number in (("[CLS]", 2), ("[SEP]", 3))
            },
        },
        model={
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {token: number for number, token in enumerate(_BERT_TOKENS)},
        },
    )
    _update(folder, files)


def dense(folder):
    bert(folder, ["Pooling", "Dense", "Normalize", "Dense", "Dense"])
    random = np.random.default_rng(1)
    identity = {"activation_function": "torch.nn.modules.linear.Identity", "bias": False}
    relu = {"activation_function": "torch.nn.modules.activation.ReLU", "use_residual": True}
    for number, inputs, outputs, options in (
        (2, SIZE, 9, {}),
        (4, 9, 7, identity),
        (5, 7, 6, relu),
    ):
        module = folder / f"{number}_Dense"
        update_json(module / "config.json", in_features=inputs, out_features=outputs, **options)
        shapes = {"linear.weight": (outputs, inputs)}
        shapes |= {} if options is identity else {"linear.bias": outputs}
        shapes |= {"residual.weight": (outputs, inputs)} if options is relu else {}
        weights = {
            name: random.normal(0, 0.3, shape).astype("f4") for name, shape in shapes.items()
        }
        save_file(weights, module / "model.safetensors")


def sharded(folder):
    """One shard in each 16-bit type, with the weight names of the first BERT checkpoints."""
    bert(folder, config={"dtype": "float32"})
    weights = load_file(folder / "model.safetensors")
    (folder / "model.safetensors").unlink()
    index = {}
    for number, dtype in enumerate([np.float16, ml_dtypes.bfloat16]):
        shard = {
            "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): (
                weights[name].astype(dtype)
            )
            for name in sorted(weights)[number::2]
        }
        save_file(shard, folder / (file := f"model-0000{number + 1}-of-00002.safetensors"))
        index |= dict.fromkeys(shard, file)
    update_json(folder / "model.safetensors.index.json", metadata={}, weight_map=index)


def without_modules(folder):
    bert(folder, tokenizer_config={"model_max_length": 11})
    (folder / "modules.json").unlink()
    (folder / "1_Pooling" / "config.json").unlink()
    (folder / "1_Pooling").rmdir()


def in_a_subfolder(folder):
    bert(folder, sentence_bert_config={"max_seq_length": 9})
    (folder / "0_Transformer").mkdir()
    for file in [each for each in folder.iterdir() if each.is_file() and each.stem != "modules"]:
        file.rename(folder / "0_Transformer" / file.name)
    first, *others = json.loads((folder / "modules.json").read_text())
    (folder / "modules.json").write_text(json.dumps([first | {"path": "0_Transformer"}, *others]))


def _update(folder, files):
    for name, values in files.items():
        name = "1_Pooling/config" if name == "pooling" else name
        update_json(folder / f"{name}.json", **values)


def _added(content, number, special=True):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip"], False)
    return {
        "id": number,
        "content": content,
        "special": special,
        "normalized": not special,
        **flags,
    }


@cache
def _nfkc():
    """SentencePiece's default normalization table."""
    normalizer = sentencepiece.SentencePieceNormalizer(rule_name="nmt_nfkc")
    model = ModelProto.FromString(normalizer.serialized_model_proto())
    return model.normalizer_spec.precompiled_charsmap


_MODES = ["lasttoken", "weightedmean", "max", "cls", "mean_sqrt_len_tokens", "mean"]
_FLAGS = ["cls_token", "max_tokens", "mean_tokens", "mean_sqrt_len_tokens", "weightedmean_tokens"]
_PROMPTS = {"prompts": {"query": "storm ", "title": "title: "}}
_GENERIC = {"tokenizer_class": "PreTrainedTokenizerFast"}
VARIANTS = {
    "cls pooling, truncated after normalizing, with unused prompts": partial(
        bert,
        modules=["Pooling", "Normalize"],
        pooling={"pooling_mode": "cls"},
        config_sentence_transformers={"truncate_dim": 5, **_PROMPTS},
    ),
    "every pooling mode, without the prompt": partial(
        bert,
        pooling={"pooling_mode": _MODES, "include_prompt": False},
        config_sentence_transformers={"default_prompt_name": "title", **_PROMPTS},
    ),
    "every pooling flag, with the prompt": partial(
        bert,
        pooling={f"pooling_mode_{flag}": True for flag in [*_FLAGS, "lasttoken"]},
        config_sentence_transformers={"default_prompt_name": "title", **_PROMPTS},
    ),
    "dense": dense,
    "cased, relu, epsilon": partial(
        bert,
        config={"hidden_act": "relu", "layer_norm_eps": 0.01},
        tokenizer_config={"do_lower_case": False, "tokenize_chinese_chars": False},
    ),
    "accents kept, approximate gelu": partial(
        bert, config={"hidden_act": "gelu_new"}, tokenizer_config={"strip_accents": False}
    ),
    "lowered by sentence-transformers, silu": partial(
        bert,
        config={"hidden_act": "silu"},
        tokenizer_config={"do_lower_case": False, "model_max_length": 8},
        sentence_bert_config={"do_lower_case": True, "max_seq_length": 16},
    ),
    "added_tokens.json": partial(
        bert,
        added_tokens={"[E1]": len(_BERT_TOKENS), "covid": len(_BERT_TOKENS) + 1},
        special_tokens_map={"additional_special_tokens": ["[E1]"]},
    ),
    "added_tokens_decoder": partial(
        bert,
        tokenizer_config={
            "added_tokens_decoder": {
                len(_BERT_TOKENS): {"content": "COVID-19", "normalized": True, "special": False}
            }
        },
    ),
    "tokenizer.json of a named class": bert_as_json,
    "tokenizer.json of the generic class": partial(
        bert_as_json, tokenizer_config={"pad_token": "[PAD]", **_GENERIC}
    ),
    "sharded half precision": sharded,
    "without modules": without_modules,
    "in a subfolder": in_a_subfolder,
    "mpnet": partial(
        bert, tokens=_MPNET_TOKENS, model_type="mpnet", sentence_bert_config={"max_seq_length": 126}
    ),
    "xlm-roberta": unigram,
    "xlm-roberta from tokenizer.json, lowered": partial(
        unigram, as_json=True, sentence_bert_config={"do_lower_case": True}
    ),
    "bert with a generic unigram tokenizer": partial(
        unigram,
        model_type="bert",
        as_json=True,
        tokenizer_config={"pad_token": "<pad>", **_GENERIC},
    ),
}


def write_reference():
    from sentence_transformers import SentenceTransformer

    lines = []
    for name, write in VARIANTS.items():
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder))
            embeddings = SentenceTransformer(folder, local_files_only=True).encode(TEXTS)
        entry = {
            "size": embeddings.shape[1],
            "fingerprint": fingerprint(embeddings).round(6).tolist(),
        }
        lines.append(f"{json.dumps(name)}: {json.dumps(entry)}")
    REFERENCE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write_reference()
