"""A SavedModel that loads in a moment, for tests of the server that need no ranker."""

import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from serving.export.layout import WARMUP_FILE
from serving.protocol import predict_request

READER = {"user": ["U1"], "history": ["N1"], "candidates": ["N2"]}


def save_toy(folder, score, warm_up_user="U1"):
    """Gives every reader one candidate with `score`.

    The user "fails" breaks the graph, and for the user "endless" it never returns.
    """
    module = tf.Module()
    module.score = tf.Variable(float(score))

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)] * 3)
    def rank(user, history, candidates):
        tf.debugging.assert_none_equal(user, "fails")
        endless = tf.reduce_any(user == "endless")
        [ones] = tf.while_loop(
            lambda _: endless, lambda ones: [tf.abs(ones)], [tf.ones_like(user, tf.int32)]
        )
        return {
            "scores": module.score * tf.cast(ones[:, None], tf.float32),
            "known": ones[:, None] > 0,
            "count": ones,
            "error": tf.zeros_like(user),
        }

    tf.saved_model.save(module, str(folder), signatures={"serving_default": rank})
    request = predict_request("toy", "", READER | {"user": [warm_up_user]})
    (folder / WARMUP_FILE).parent.mkdir()
    with tf.io.TFRecordWriter(str(folder / WARMUP_FILE)) as writer:
        writer.write(PredictionLog(predict_log={"request": request}).SerializeToString())
    return folder
