"""The input pipeline: shards of impressions in, batches of clicks out."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from components.data.article_table import ArticleTable
from components.data.negative_sampling import Clicks, sample_clicks
from components.data.splits import Split
from components.trainer import cluster
from components.trainer.padding import pad_batch
from models.encoded import Tensor
from models.fitting.settings import TrainSettings
from models.ranker import Batch

_COLUMNS = ("user", "history", "candidates", "labels")
_OPEN_SHARDS = 4
_MAX_SHARD_RECORDS = 2**16


class ReplicaBatch(NamedTuple):
    """One device's part of a step."""

    batch: Batch
    mask: Tensor  # [clicks], 1 for a click and 0 for padding
    step_clicks: Tensor  # [], the number of clicks on all devices together


class Batches:
    """Streams epochs that depend only on the seed and the epoch's number.

    A shard's clicks are sorted by the length of their history and cut into batches, which are then
    shuffled: a batch is only as wide as its longest history. Devices share each batch between
    them, so the number of devices does not change what a step learns from.
    """

    def __init__(
        self, splits: Sequence[Split], table: ArticleTable, settings: TrainSettings, seed: int
    ) -> None:
        self.shards = [str(shard) for split in splits for shard in split.shards]
        self.clicks = sum(split.summary.clicks for split in splits)
        self.table = table
        self.settings = settings
        self.seed = seed

    def epoch(self, number: int, skip: int = 0) -> tf.distribute.DistributedDataset:
        """A `ReplicaBatch` for each device at each step, without the first `skip` steps."""
        return cluster.strategy().distribute_datasets_from_function(
            lambda context: self._dataset(
                tf.constant(number, tf.int64),
                tf.constant(skip, tf.int64),
                context.input_pipeline_id,
                context.num_input_pipelines,
                context.num_replicas_in_sync,
            ).prefetch(4)
        )

    @tf.function(autograph=False)  # Traced once, rather than for each epoch.
    def _dataset(
        self, epoch: Tensor, skip: Tensor, worker: int, workers: int, devices: int
    ) -> tf.data.Dataset:
        """Build one worker's dataset for an epoch: a `ReplicaBatch` a step and local device."""
        seeds = tf.random.split(tf.stack([self.seed, epoch]), len(self.shards) + 1)
        order = _permutation(len(self.shards), seeds[-1])
        shards = tf.data.Dataset.from_tensor_slices((tf.gather(self.shards, order), seeds[:-1]))
        steps = shards.interleave(self._steps, cycle_length=_OPEN_SHARDS).skip(skip)
        local = devices // workers
        parts = tf.data.Dataset.range(worker * local, (worker + 1) * local, output_type=tf.int32)
        return steps.flat_map(
            lambda clicks: parts.map(lambda part: self._replica_batch(clicks, part, devices))
        )

    def _steps(self, shard: Tensor, seed: Tensor) -> tf.data.Dataset:
        """Sample one shard's clicks, and return each step's `Clicks` in random order."""
        sample_seed, order_seed = tf.unstack(tf.random.split(seed))
        columns = dict.fromkeys(_COLUMNS, tf.io.FixedLenFeature([], tf.string))

        def cut(records: Tensor) -> tf.data.Dataset:
            """Sample the clicks of serialized impressions, and cut them into shuffled batches."""
            impressions = tf.io.parse_example(records, columns)
            clicks = sample_clicks(impressions, self.table, self.settings.negatives, sample_seed)
            count = tf.size(clicks.impression, tf.int64)
            steps = -(-count // self.settings.batch_size)

            def step(number: Tensor) -> Clicks:
                """The clicks of batch `number`."""
                span = slice(number * count // steps, (number + 1) * count // steps)
                return clicks._replace(
                    impression=clicks.impression[span], candidates=clicks.candidates[span]
                )

            order = tf.cast(_permutation(steps, order_seed), tf.int64)
            return tf.data.Dataset.from_tensor_slices(order).map(step)

        return tf.data.TFRecordDataset(shard).batch(_MAX_SHARD_RECORDS).flat_map(cut)

    def _replica_batch(self, clicks: Clicks, part: Tensor, parts: int) -> ReplicaBatch:
        """Build share number `part` of a step's clicks, padded to the size of the others."""
        count = tf.size(clicks.impression)
        size = -(-(self.settings.batch_size if self.settings.xla else count) // parts)
        places = part * size + tf.range(size)
        chosen = tf.minimum(places, count - 1)
        impressions, readers = tf.unique(tf.gather(clicks.impression, chosen))
        batch = self.table.batch(
            history=tf.gather(clicks.history, impressions),
            users=tf.gather(clicks.users, impressions),
            candidates=tf.ensure_shape(
                tf.gather(clicks.candidates, chosen), [None, 1 + self.settings.negatives]
            ),
            readers=readers,
        )
        return ReplicaBatch(
            batch=pad_batch(batch) if self.settings.xla else batch,
            mask=tf.cast(places < count, tf.float32),
            step_clicks=tf.cast(count, tf.float32),
        )


def _permutation(size: Tensor, seed: Tensor) -> Tensor:
    return tf.argsort(tf.random.stateless_uniform([size], seed))
