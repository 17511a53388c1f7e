"""`python -m ...worker JSON`: trains the toy ranker in a process of its own."""

import json
import os
import signal
import sys
from pathlib import Path

from models.runtime import start_tensorflow


def main(folders, keys, devices=1, die_at_step=None):
    start_tensorflow()
    import tensorflow as tf

    from components.trainer import cluster, tensorboard
    from components.trainer.step import trainer
    from tests.components.trainer.toy import toy

    if devices > 1:
        (cpu,) = tf.config.list_physical_devices("CPU")
        parts = [tf.config.LogicalDeviceConfiguration()] * devices
        tf.config.set_logical_device_configuration(cpu, parts)
        mirrored = tf.distribute.MirroredStrategy(tf.config.list_logical_devices("CPU"))
        cluster.strategy = lambda: mirrored
    print("replicas", cluster.strategy().num_replicas_in_sync)

    report = tensorboard.TensorBoardWriter.step

    def report_or_die(self, number, *rest):
        report(self, number, *rest)
        if number == die_at_step:
            self.writer.flush()
            os.kill(os.getpid(), signal.SIGKILL)

    tensorboard.TensorBoardWriter.step = report_or_die
    trainer(**{name: Path(path) for name, path in folders.items()}, model=toy(**keys), seed=0)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
