"""The Trainer's input artifacts, made once from small generated logs."""

import pytest

DEMO = {"impressions": 700, "articles": 200, "history": 8, "candidates": 8}


@pytest.fixture(scope="session")
def training_inputs(tmp_path_factory):
    # Imported late, since most tests do not need Beam, which takes seconds to import.
    from components.data.demo import generate
    from components.data.settings import DemoSettings
    from components.data.text.settings import TextSettings
    from components.example_gen import example_gen
    from components.support.settings import BeamOptions
    from components.text_embedder import text_embedder
    from components.transform import transform

    raw, train, transformed, text = (tmp_path_factory.mktemp("step") for _ in range(4))
    generate(raw, DemoSettings(**DEMO))
    example_gen(source=raw / "train", beam=BeamOptions(), out=train)
    transform(train=train, validation_share=0.2, beam=BeamOptions(), out=transformed)
    text_embedder(transformed=transformed, settings=TextSettings(buckets=50), out=text)
    return {"train": train, "transformed": transformed, "text": text}
