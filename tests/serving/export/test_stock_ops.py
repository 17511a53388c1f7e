"""The check of an export's ops finds what the stock server cannot run."""

import tensorflow as tf
import tensorflow_text

from tests.serving.export.stock_ops import unsupported_ops


def test_it_looks_at_attributes_and_inside_nested_functions(tmp_path):
    def unsafe(texts):
        texts = tensorflow_text.case_fold_utf8(tensorflow_text.normalize_utf8(texts, "NFKC"))
        return tf.strings.unicode_transcode(texts, "windows-1252", "UTF-8")

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def serve(texts):
        safe = tensorflow_text.normalize_utf8(texts, "NFD")
        return tf.cond(tf.size(texts) > 1, lambda: unsafe(texts), lambda: safe)

    tf.saved_model.save(tf.Module(), str(tmp_path), serve)
    assert unsupported_ops(tmp_path) == {
        "CaseFoldUTF8",
        "NormalizeUTF8 with normalization_form=NFKC",
        "UnicodeTranscode with input_encoding=windows-1252",
    }
