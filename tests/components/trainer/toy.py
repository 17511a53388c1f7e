"""A ranker that is quick to trace, and uses every feature of the Trainer."""

import keras
from keras import ops

from models.fitting.settings import ModelSpec, TrainSettings
from models.ranker import Ranker, Scored
from models.settings import RankerSettings


class ToySettings(RankerSettings):
    stages: int = 1
    penalty: float = 0.0


class Toy(Ranker):
    settings_type = ToySettings

    def __init__(self, settings, sizes, **kwargs):
        super().__init__(settings, sizes, **kwargs)
        self.project = keras.layers.Dense(8)

    def encode_articles(self, articles, training=False):
        title = articles["title"]
        words = self.project(self.words(title.words, training=training))
        placed = ops.take(words, ops.take(title.tokens, title.slots), axis=0)
        return {"vector": _mean(placed, title.slots > 0)}

    def encode_reader(self, history, mask, users, training=False):
        return {"vector": _mean(history["vector"], mask), "mask": mask}

    def score(self, reader, candidates, training=False):
        scores = ops.sum(reader["vector"][:, None] * candidates["vector"], axis=-1)
        if training and self.settings.penalty:
            self.add_loss(self.settings.penalty * ops.sum(ops.square(self.project.kernel)))
        diagnostics = {
            "mean": ops.mean(scores),
            "high": ops.where(scores > 0, scores, float("nan")),
        }
        weights = (
            ops.zeros_like(scores)[..., None] * ops.cast(reader["mask"], scores.dtype)[:, None]
        )
        return Scored(scores, weights, diagnostics)

    def learn(self, context):
        for variables in [self.trainable_variables, self.project.weights][: self.settings.stages]:
            context.descend(variables)


def _mean(vectors, mask):
    weights = ops.cast(mask, vectors.dtype)[..., None]
    return ops.sum(vectors * weights, axis=1) / ops.sum(weights, axis=1)


def toy(**keys):
    """A model's entry: its own keys and those of `train` together."""
    own = {name: keys.pop(name) for name in list(keys) if name in ToySettings.model_fields}
    train = TrainSettings(**{"epochs": 2, "batch_size": 40, "learning_rate": 0.01} | keys)
    return ModelSpec(architecture=f"{__name__}:Toy", settings=ToySettings(**own), train=train)
