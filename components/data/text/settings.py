"""Where word vectors come from. Imports no TensorFlow."""

from pydantic import NonNegativeInt, PositiveInt

from models.settings import Settings

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class TextSettings(Settings):
    # None stands for `none` on demo data and for the default encoder on a user's.
    pretrained: str | None = None
    # How many of the source's own commonest words join the words of train.
    common_words: NonNegativeInt = 30_000
    # Every other word shares one of this many random vectors.
    buckets: PositiveInt = 20_000
