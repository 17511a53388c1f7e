"""The `text` settings: where word vectors and title embeddings come from. Imports no TensorFlow."""

from pydantic import NonNegativeInt, PositiveInt

from models.settings import Settings

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class TextSettings(Settings):
    # A model on the hub (`org/name` or `org/name@revision`), a folder, a GloVe file or `none`.
    # None means `none` on demo data, and the default encoder on a user's data.
    pretrained: str | None = None
    # How many of the pretrained source's commonest words are added to the words of train.
    common_words: NonNegativeInt = 30_000
    # Every other word shares one of this many random vectors.
    buckets: PositiveInt = 20_000
