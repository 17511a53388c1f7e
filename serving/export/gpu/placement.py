"""What stays on the host in a GPU export: ids, text, and the variables that they are looked up in.

Left to itself, TensorFlow puts every op that has a GPU kernel on the GPU, and a request's small
look-ups would be copied back and forth between them.
"""

import re
from pathlib import Path

from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from serving.export.encoded_catalog import LISTING

HOST = "/device:CPU:0"


def keep_listing_on_host(folder: Path) -> None:
    """Edit a SavedModel so that its look-up variables stay on the CPU.

    The options for saving can only pin all variables or none.
    """
    path = folder / "saved_model.pb"
    model = SavedModel.FromString(path.read_bytes())
    for node in model.meta_graphs[0].graph_def.node:
        if node.op == "VarHandleOp" and re.fullmatch(rf"{LISTING}(_\d+)?", node.name):
            node.device = HOST
    path.write_bytes(model.SerializeToString(deterministic=True))
