"""The ops that the stock TF Serving can run. `tests/fixtures.py` checks each export against them.

The server links all of TensorFlow's own kernels and tensorflow-text's `ops_lib`, but no Python,
and of ICU's data only what is compiled into ICU itself. See `model_servers/BUILD` and
`third_party/icu/BUILD` in its source.
"""

import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

# The ops of tensorflow-text that exports may use, with the library in the wheel that holds each.
TEXT_OPS = {
    "NormalizeUTF8": "_normalize_ops.so",
    "RegexSplitWithOffsets": "_regex_split_ops.so",
    "FastWordpieceTokenizeWithOffsets": "_fast_wordpiece_tokenizer.so",
    "SentencepieceOp": "_sentencepiece_tokenizer.so",
    "SentencepieceTokenizeOp": "_sentencepiece_tokenizer.so",
}
# Linked with `xla_gpu_jit`, and run only with `--xla_gpu_compilation_enabled`.
XLA_OPS = {"XlaCallModule"}
NEED_PYTHON = {"PyFunc", "PyFuncStateless", "EagerPyFunc"}
# Other values need ICU's data file.
ATTRIBUTES = {
    "normalization_form": {"NFC", "NFD"},
    "input_encoding": {"UTF-8"},
    "output_encoding": {"UTF-8"},
}


def unsupported_ops(folder):
    """The ops, and ops with an attribute, that the export in `folder` must not have."""
    (meta_graph,) = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs
    graph = meta_graph.graph_def
    functions = graph.library.function
    allowed = {
        *dir(tf.raw_ops),
        *TEXT_OPS,
        *XLA_OPS,
        *(f.signature.name for f in functions),
    } - NEED_PYTHON
    found = set()
    for node in [*graph.node, *(node for function in functions for node in function.node_def)]:
        if node.op not in allowed:
            found.add(node.op)
        for name in ATTRIBUTES.keys() & node.attr.keys():
            if (value := node.attr[name].s.decode()) not in ATTRIBUTES[name]:
                found.add(f"{node.op} with {name}={value}")
    return found
