import pytest

from components.data.text.language_check import check_encoder_reads, check_vectors_cover
from components.data.text.settings import DEFAULT_ENCODER, MULTILINGUAL_ENCODER, TextSettings
from models.errors import InputError
from models.features.sentence_encoder import SentenceEncoder
from tests.encoders import update_json, write_sentence_piece_encoder, write_word_piece_encoder


@pytest.fixture(scope="module")
def english(tmp_path_factory):
    pieces = ["because", "government", "people", "their", "would", "cafe", "de", "##s"]
    pieces += [f"{start}{letter}" for start in ("", "##") for letter in "abeilnoprtuяо"]
    folder = write_word_piece_encoder(tmp_path_factory.mktemp("english"), pieces)
    # A prompt must not count as a part of each word.
    options = {"prompts": {"title": "people "}, "default_prompt_name": "title"}
    update_json(folder / "config_sentence_transformers.json", **options)
    return SentenceEncoder(folder)


@pytest.mark.parametrize("word", ["бюджет", "оя", "я", "presupuestos", "东"])
def test_an_english_encoder_stops_at_text_that_it_can_only_spell(english, word):
    settings = TextSettings(pretrained=DEFAULT_ENCODER)
    check_encoder_reads(english, {"government": 50, "café": 0, word: 10}, settings)
    with pytest.raises(InputError, match=f"{word}.*text.pretrained to {MULTILINGUAL_ENCODER}"):
        check_encoder_reads(english, {"de": 20, "2025": 500, word: 100}, settings)


def test_other_models_stop_only_at_a_script_that_they_lack(tmp_path):
    texts = ["Правительство утвердило новый бюджет на следующий год"]
    multilingual = SentenceEncoder(write_sentence_piece_encoder(tmp_path, texts))
    settings = TextSettings(pretrained="model")
    check_encoder_reads(multilingual, {"новый": 1, "годовой": 1}, settings)
    check_vectors_cover({"rain"}, {"rain": 1, "drizzle": 9}, settings)
    with pytest.raises(InputError, match="0%"):
        check_encoder_reads(multilingual, {"მთავრობა": 1}, settings)
    for counts in ({"rain": 1, "дождь": 9}, {"drizzle": 1}):
        with pytest.raises(InputError, match="text.pretrained: model can read only"):
            check_vectors_cover({"rain"}, counts, settings)
