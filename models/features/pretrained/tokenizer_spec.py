"""Reads a tokenizer's files into a `TokenizerSpec`, by the rules of Hugging Face's Transformers.

A named class, such as `BertTokenizer`, takes its vocabulary from `tokenizer.json` and its options
from `tokenizer_config.json`. The generic class takes both from `tokenizer.json`.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path

from google.protobuf.message import DecodeError
from sentencepiece.sentencepiece_model_pb2 import ModelProto, TrainerSpec

from models.errors import InputError
from models.features.pretrained.files import read_json, read_optional_json, reading, unsupported
from models.features.pretrained.tokenizer_files import (
    AddedToken,
    SpecialTokens,
    TokenizerConfig,
    TokenizerJson,
    TokenizerPart,
    flatten,
)

_ROLES = ("cls_token", "sep_token", "unk_token", "pad_token", "mask_token")
_BERT, _MPNET, _XLM_ROBERTA = "BertTokenizer", "MPNetTokenizer", "XLMRobertaTokenizer"
# Each named class, with its default token for each of those roles.
_NAMED_CLASSES = {
    _BERT: ("[CLS]", "[SEP]", "[UNK]", "[PAD]", "[MASK]"),
    _MPNET: ("<s>", "</s>", "[UNK]", "<pad>", "<mask>"),
    _XLM_ROBERTA: ("<s>", "</s>", "<unk>", "<pad>", "<mask>"),
}
_GENERIC_CLASSES = ("PreTrainedTokenizer", "TokenizersBackend")
CLASS_BY_MODEL_TYPE = {"bert": _BERT, "mpnet": _MPNET, "xlm-roberta": _XLM_ROBERTA}


@dataclass(frozen=True)
class TokenizerSpec:
    """A WordPiece or unigram tokenizer, whichever files it came from."""

    vocabulary: dict[str, int]
    # The tokens that go before and after each text, and the one for what cannot be spelled.
    first: str
    last: str
    unknown: str
    lowercase: bool = False
    added: list[AddedToken] = field(default_factory=list)
    max_tokens: float | None = None
    # WordPiece only.
    strip_accents: bool = False
    split_chinese: bool = False
    # Unigram only: the pieces with their log probabilities, and SentencePiece's compiled
    # normalization table.
    scores: list[tuple[str, float]] | None = None
    charsmap: bytes = b""

    @property
    def ids(self) -> dict[str, int]:
        """The id of every piece and added token."""
        return self.vocabulary | {
            each.content: each.id for each in self.added if each.id is not None
        }


def read_tokenizer_spec(folder: Path, default_class: str) -> TokenizerSpec:
    """Read the tokenizer in `folder`. `default_class` is used if its files name no class."""
    path = folder / "tokenizer_config.json"
    config = read_json(path, TokenizerConfig)
    name = (config.tokenizer_class or default_class).removesuffix("Fast")
    if name not in (*_NAMED_CLASSES, *_GENERIC_CLASSES):
        raise unsupported(path, f"tokenizer_class = {name!r}")
    if name == _XLM_ROBERTA and config.add_prefix_space is False:
        raise unsupported(path, "add_prefix_space = False")
    special = dict(zip(_ROLES, _NAMED_CLASSES.get(name, ()), strict=False)) | _special_tokens(
        config
    )
    if config.added_tokens_decoder is None:
        path = folder / "special_tokens_map.json"
        special |= _special_tokens(read_optional_json(path, SpecialTokens))

    path = folder / "tokenizer.json"
    saved = read_json(path, TokenizerJson) if name in _GENERIC_CLASSES or path.exists() else None
    if saved and name in _GENERIC_CLASSES:
        spec = _generic_spec(path, saved)
    elif saved and isinstance(saved.model.vocab, list) != (name == _XLM_ROBERTA):
        raise unsupported(path, f"this kind of vocabulary in a {name}")
    elif name == _XLM_ROBERTA:
        spec = _xlm_roberta_spec(folder, special, saved)
    else:
        spec = _bert_spec(folder, config, special, saved)
    known = [text for text in special.values() if text in spec.vocabulary]
    added = [AddedToken(content=text, id=spec.vocabulary[text]) for text in known]
    added += spec.added + _added_tokens(folder, config, saved)
    added = list({token.content: token for token in added}.values())
    spec = replace(spec, added=added, max_tokens=config.model_max_length)

    if (
        missing := {spec.first, spec.last} - spec.ids.keys()
        | {spec.unknown} - spec.vocabulary.keys()
    ):
        raise InputError(f"{folder}: the tokenizer's vocabulary has no {min(missing)}.")
    if spec.scores and len(spec.scores) != len(spec.vocabulary):
        raise unsupported(folder, "a unigram vocabulary that repeats a piece")
    # SentencePiece normalizes inside its op, so there is no normalized text to search.
    if spec.scores and (words := [each for each in added if each.normalized and not each.special]):
        raise unsupported(folder, f"a word added to a unigram tokenizer, {words[0].content!r},")
    return spec


def _bert_spec(
    folder: Path, config: TokenizerConfig, special: dict[str, str], saved: TokenizerJson | None
) -> TokenizerSpec:
    """Build a WordPiece tokenizer's spec, from `tokenizer.json` (`saved`) or `vocab.txt`."""
    if saved:
        vocabulary = _numbered(saved.model.vocab)
    else:
        with reading(path := folder / "vocab.txt", UnicodeDecodeError):
            lines = path.read_text("utf-8").removesuffix("\n").split("\n")
        vocabulary = {line.rstrip(): number for number, line in enumerate(lines)}
    return TokenizerSpec(
        vocabulary,
        special["cls_token"],
        special["sep_token"],
        special["unk_token"],
        lowercase=config.do_lower_case,
        strip_accents=_strips_accents(config.strip_accents, config.do_lower_case),
        split_chinese=config.tokenize_chinese_chars,
    )


def _xlm_roberta_spec(
    folder: Path, special: dict[str, str], saved: TokenizerJson | None
) -> TokenizerSpec:
    """Build a unigram tokenizer's spec, from `tokenizer.json` (`saved`) or SentencePiece's file."""
    if saved and isinstance(saved.model.vocab, list):
        scores, charsmap = saved.model.vocab, _charsmap(flatten(saved.normalizer))
    else:
        with reading(path := folder / "sentencepiece.bpe.model", DecodeError):
            model = ModelProto.FromString(path.read_bytes())
            if not model.HasField("normalizer_spec"):
                raise DecodeError("it ends before its normalization table")
        if model.trainer_spec.model_type == TrainerSpec.BPE:
            raise unsupported(path, "a BPE model")
        # XLM-RoBERTa replaces SentencePiece's three special pieces with four, and appends a fifth.
        scores = [(piece, 0.0) for piece in ("<s>", "<pad>", "</s>", "<unk>")]
        scores += [(each.piece, each.score) for each in model.pieces[3:]] + [("<mask>", 0.0)]
        charsmap = model.normalizer_spec.precompiled_charsmap
    first, last = special.get("bos_token", "<s>"), special.get("eos_token", "</s>")
    return TokenizerSpec(
        _numbered(scores), first, last, special["unk_token"], scores=scores, charsmap=charsmap
    )


def _generic_spec(path: Path, saved: TokenizerJson) -> TokenizerSpec:
    """Build a tokenizer's spec from `tokenizer.json` alone.

    Accepts only the steps that `BertTokenizer` or `XLMRobertaTokenizer` would have.
    """
    model, normalizers = saved.model, flatten(saved.normalizer)
    lowercase = _types(normalizers)[:1] == ["Lowercase"]
    normalizers, splitters = normalizers[lowercase:], flatten(saved.pre_tokenizer)
    steps = _types(normalizers + splitters)
    first, last = _boundary_tokens(path, saved.post_processor)
    spec = TokenizerSpec(
        _numbered(model.vocab), first, last, model.unk_token or "", lowercase, saved.added_tokens
    )
    if isinstance(model.vocab, dict):
        if steps == ["BertNormalizer", "BertPreTokenizer"]:
            [bert] = normalizers
            return replace(
                spec,
                lowercase=lowercase or bert.lowercase,
                strip_accents=_strips_accents(bert.strip_accents, bert.lowercase),
                split_chinese=bert.handle_chinese_chars,
            )
    elif steps == ["Precompiled", "WhitespaceSplit", "Metaspace"]:
        if not splitters[-1].add_prefix_space or splitters[-1].prepend_scheme != "always":
            raise unsupported(path, "a Metaspace that does not mark every word")
        if model.unk_id not in range(len(model.vocab)):
            raise unsupported(path, f"unk_id = {model.unk_id}")
        unknown, _ = model.vocab[model.unk_id or 0]
        return replace(spec, unknown=unknown, scores=model.vocab, charsmap=_charsmap(normalizers))
    raise unsupported(path, f"a tokenizer with the steps {steps}")


def _boundary_tokens(path: Path, processor: TokenizerPart | None) -> tuple[str, str]:
    """The two tokens that the post-processor puts around a text."""
    if processor and processor.cls and processor.sep:
        return processor.cls[0], processor.sep[0]
    match processor.single if processor else None:
        case [
            {"SpecialToken": {"id": first, "type_id": 0}},
            {"Sequence": {"type_id": 0}},
            {"SpecialToken": {"id": last, "type_id": 0}},
        ]:
            return first, last
    raise unsupported(path, "a post_processor that does not put one token on each side of a text")


def _special_tokens(source: SpecialTokens) -> dict[str, str]:
    """The text of each special token by its role. A token that has no role is its own key."""
    special = {}
    for role in SpecialTokens.model_fields:
        match getattr(source, role):
            case AddedToken() as token:
                special[role] = token.content
            case list() | dict() as tokens:
                listed = tokens.values() if isinstance(tokens, dict) else tokens
                special |= {token.content: token.content for token in listed}
    return special


def _added_tokens(
    folder: Path, config: TokenizerConfig, saved: TokenizerJson | None
) -> list[AddedToken]:
    """The tokens that `tokenizer_config.json` lists, or else those in the other files."""
    if config.added_tokens_decoder is not None:
        listed = config.added_tokens_decoder.items()
        return [token.model_copy(update={"id": number}) for number, token in listed]
    path, special = folder / "added_tokens.json", _special_tokens(config).values()
    ids = read_json(path, dict[str, int]) if path.exists() else {}
    tokens = [
        AddedToken(content=text, id=ids[text], normalized=text not in special) for text in ids
    ]
    return tokens + (saved.added_tokens if saved else [])


def _numbered(vocabulary: dict[str, int] | list[tuple[str, float]]) -> dict[str, int]:
    """Map each piece of a vocabulary to its id, which in a list is its position."""
    if isinstance(vocabulary, dict):
        return vocabulary
    return {piece: number for number, (piece, _) in enumerate(vocabulary)}


def _strips_accents(option: bool | None, lowercase: bool) -> bool:
    """Whether to strip accents: as `option` says or, if it is unset, when lower-casing."""
    return lowercase if option is None else option


def _charsmap(normalizers: list[TokenizerPart]) -> bytes:
    """SentencePiece's normalization table from the first step that has one; else empty."""
    return next(filter(None, (step.precompiled_charsmap for step in normalizers)), b"")


def _types(steps: list[TokenizerPart]) -> list[str]:
    return [step.type for step in steps]
