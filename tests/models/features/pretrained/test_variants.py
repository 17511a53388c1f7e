"""An encoder either equals sentence-transformers, or is refused with the reason."""

import json
import re
import shutil

import numpy as np
import pytest
import tensorflow as tf
from safetensors.numpy import load_file, save_file

from models.errors import InputError
from models.features.sentence_encoder import SentenceEncoder
from tests.encoders import update_json, write_modules
from tests.models.features.pretrained.variants import REFERENCE, TEXTS, VARIANTS, fingerprint

GENERIC, UNIGRAM = "tokenizer.json of the generic class", "bert with a generic unigram tokenizer"


@pytest.fixture(autouse=True)
def without_tracing():
    """Tracing would take most of the time. `test_sentence_encoder.py` covers the graph."""
    tf.config.run_functions_eagerly(True)
    yield
    tf.config.run_functions_eagerly(False)


def assert_refused(folder, *reasons):
    with pytest.raises(InputError, match=".*".join(map(re.escape, [str(folder), *reasons]))):
        SentenceEncoder(folder)


@pytest.mark.parametrize("variant", VARIANTS)
def test_an_encoder_equals_its_reference(tmp_path, variant):
    VARIANTS[variant](tmp_path)
    expected = json.loads(REFERENCE.read_text())[variant]
    encoder = SentenceEncoder(tmp_path)
    assert encoder.size == expected["size"]
    found = fingerprint(encoder(tf.constant(TEXTS)))
    np.testing.assert_allclose(found, expected["fingerprint"], atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize(
    ("variant", "file", "values", "reason"),
    [
        ("dense", "config", {"model_type": "t5"}, "model_type = 't5'"),
        ("dense", "config", {"hidden_act": "mish"}, "hidden_act = 'mish'"),
        ("dense", "config", {"position_embedding_type": "relative_key"}, "relative_key"),
        ("dense", "config", {"is_decoder": True}, "is_decoder"),
        ("dense", "config", {"auto_map": {"AutoModel": "own.Model"}}, "auto_map"),
        ("dense", "config", {"intermediate_size": 7}, "has the shape [32, 32]"),
        ("dense", "config", {"num_hidden_layers": 3}, "have no encoder.layer.2"),
        ("dense", "adapter_config", {}, "adapter"),
        ("dense", "1_Pooling/config", {"pooling_mode": "median"}, "pooling_mode = 'median'"),
        ("dense", "1_Pooling/config", {"temperature": 2}, "temperature = 2"),
        ("dense", "2_Dense/config", {"activation_function": "own.Tanh"}, "own.Tanh"),
        ("dense", "2_Dense/config", {"in_features": 5}, "in_features = 5"),
        ("dense", "3_Normalize/config", {"module_input_name": "token_embeddings"}, "token_emb"),
        ("dense", "sentence_bert_config", {"tokenizer_args": {"a": 1}}, "tokenizer_args"),
        ("dense", "sentence_bert_config", {"transformer_task": "fill-mask"}, "fill-mask"),
        ("dense", "config_sentence_transformers", {"model_type": "SparseEncoder"}, "Sparse"),
        ("dense", "config_sentence_transformers", {"default_prompt_name": "x"}, "has no 'x'"),
        ("dense", "tokenizer_config", {"tokenizer_class": "BertJapaneseTokenizer"}, "Japanese"),
        ("dense", "tokenizer_config", {"truncation_side": "left"}, "truncation_side"),
        ("dense", "tokenizer_config", {"padding_side": "left"}, "padding_side"),
        ("dense", "tokenizer_config", {"cls_token": "[START]"}, "has no [START]"),
        ("dense", "added_tokens", {"covid": 999}, "has 1,000 tokens"),
        ("xlm-roberta", "added_tokens", {"covid": 85}, "'covid'"),
        (GENERIC, "tokenizer", {"model": {"type": "BPE", "vocab": {}}}, "'BPE'"),
        (GENERIC, "tokenizer", {"normalizer": {"type": "NFKC"}}, "NFKC"),
        (GENERIC, "tokenizer", {"post_processor": None}, "post_processor"),
        (GENERIC, "tokenizer", {"added_tokens": [{"content": "a", "single_word": True}]}, "single"),
        (UNIGRAM, "tokenizer", {"pre_tokenizer": {"type": "ByteLevel"}}, "ByteLevel"),
        (UNIGRAM, "tokenizer_config", {"tokenizer_class": "BertTokenizer"}, "kind of vocabulary"),
    ],
)
def test_an_option_that_would_change_the_result_is_refused(tmp_path, variant, file, values, reason):
    VARIANTS[variant](tmp_path)
    update_json(tmp_path / f"{file}.json", **values)
    assert_refused(tmp_path, reason)


@pytest.mark.parametrize("modules", [[], ["Pooling", "LayerNorm"], ["Dense", "Pooling"]])
def test_other_modules_are_refused(tmp_path, modules):
    write_modules(tmp_path, modules)
    assert_refused(tmp_path, ", ".join(["Transformer", *modules]), "not supported")


def test_integer_weights_are_refused(tmp_path):
    VARIANTS["mpnet"](tmp_path)
    weights = load_file(path := tmp_path / "model.safetensors")
    save_file({name: values.astype(np.int8) for name, values in weights.items()}, path)
    assert_refused(tmp_path, "the type I8")


@pytest.mark.parametrize("variant", ["dense", "sharded half precision", "xlm-roberta"])
def test_a_missing_or_cut_file_is_named(tmp_path, variant):
    VARIANTS[variant](whole := tmp_path / "whole")
    files = [file.relative_to(whole) for file in whole.rglob("*.*")]
    assert len(files) >= 7
    for number, file in enumerate(files):
        folder = shutil.copytree(whole, tmp_path / str(number))
        # A list of words has no end to look for.
        if file.name != "vocab.txt":
            (folder / file).write_bytes((whole / file).read_bytes()[:-1])
            assert_refused(folder, str(file), "damaged")
        if file.name != "sentence_bert_config.json":
            (folder / file).unlink()
            assert_refused(folder, file.name.removesuffix(".index.json"), "incomplete")
