"""Measures the size of an export with a catalog and a vocabulary as large as MIND-large's.

The model is untrained and the articles are generated: only their number and length matter here.
"""

import argparse
import math
import tempfile
from pathlib import Path
from unittest.mock import patch

from benchmarks import workload
from benchmarks.generated_logs import peak_gib
from models.runtime import start_tensorflow
from serving.files import size_of


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.export_size", description=__doc__)
    parser.add_argument("--model", default="sfi")
    parser.add_argument("--articles", type=int, default=161_000)
    parser.add_argument("--words", type=int, default=120_000)
    parser.add_argument("--word-size", type=int, default=384, help="384 is the default encoder's")
    arguments = parser.parse_args()
    start_tensorflow()
    with (
        tempfile.TemporaryDirectory() as scratch,
        patch.multiple(workload, WORDS=arguments.words, WORD_SIZE=arguments.word_size),
    ):
        articles = workload.articles(arguments.articles)
        # As by default with pretrained vectors. A trained table is stored at twice the size.
        workload.export_model(Path(scratch), arguments.model, articles, train_word_vectors=False)
        _describe(Path(scratch))


def _describe(folder: Path) -> None:
    import tensorflow as tf

    stored = tf.train.load_checkpoint(str(folder / "variables" / "variables"))
    types = stored.get_variable_to_dtype_map()
    for name, shape in sorted(stored.get_variable_to_shape_map().items()):
        if (size := math.prod(shape) * types[name].size) > 1e7 and types[name] != tf.string:
            print(f"{size / 1e9:6.3f} GB  {name.partition('/.')[0]} {types[name].name} {shape}")
    size = size_of(folder)
    print(f"{size / 1e9:6.3f} GB  in all, with a peak memory of {peak_gib():.2f} GiB")


if __name__ == "__main__":
    main()
