"""The schemas of a Hugging Face tokenizer's JSON files. A value that they reject is unsupported."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, Base64Bytes, BaseModel, BeforeValidator, Field


class AddedToken(BaseModel):
    content: str = Field(min_length=1)
    id: int | None = None
    special: bool = False
    # Whether it is matched in the normalized text, rather than in the raw one.
    normalized: bool = False
    single_word: Literal[False] = False


# A file may give a token as its text alone.
Token = Annotated[
    AddedToken, BeforeValidator(lambda each: {"content": each} if isinstance(each, str) else each)
]


class SpecialTokens(BaseModel):
    """`special_tokens_map.json`."""

    cls_token: Token | None = None
    sep_token: Token | None = None
    bos_token: Token | None = None
    eos_token: Token | None = None
    unk_token: Token | None = None
    pad_token: Token | None = None
    mask_token: Token | None = None
    additional_special_tokens: list[Token] | None = None
    extra_special_tokens: list[Token] | dict[str, Token] | None = None


class TokenizerConfig(SpecialTokens):
    """The keys of `tokenizer_config.json` that affect the tokens."""

    tokenizer_class: str | None = None
    model_max_length: float | None = Field(
        None, validation_alias=AliasChoices("model_max_length", "max_len")
    )
    do_lower_case: bool = True
    strip_accents: bool | None = None
    tokenize_chinese_chars: bool = True
    added_tokens_decoder: dict[int, AddedToken] | None = None
    add_prefix_space: bool | None = None
    add_bos_token: Literal[True] | None = None
    add_eos_token: Literal[True] | None = None
    split_special_tokens: Literal[False] = False
    padding_side: Literal["right"] = "right"
    truncation_side: Literal["right"] = "right"
    auto_map: None = None  # The tokenizer's own Python code.


class TokenizerPart(BaseModel):
    """A normalizer, a pre-tokenizer or a post-processor, with the keys of all supported types."""

    type: str
    # Sequence
    steps: list["TokenizerPart"] = Field(
        [], validation_alias=AliasChoices("normalizers", "pretokenizers", "processors")
    )
    # BertNormalizer
    clean_text: Literal[True] = True
    handle_chinese_chars: bool = True
    strip_accents: bool | None = None
    lowercase: bool = True
    # Precompiled
    precompiled_charsmap: Base64Bytes | None = None
    # Metaspace
    replacement: Literal["▁"] = "▁"
    add_prefix_space: bool = True
    prepend_scheme: str = "always"
    # TemplateProcessing
    single: list[dict[str, dict[str, Any]]] = []
    # BertProcessing and RobertaProcessing
    cls: tuple[str, int] | None = None
    sep: tuple[str, int] | None = None


def flatten(step: TokenizerPart | None) -> list[TokenizerPart]:
    """List a tokenizer step's parts in order, with nested sequences expanded."""
    if step is None:
        return []
    return [each for inner in step.steps for each in flatten(inner)] if step.steps else [step]


class _Model(BaseModel):
    # Older files do not say.
    type: Literal["WordPiece", "Unigram"] | None = None
    vocab: dict[str, int] | list[tuple[str, float]]
    merges: None = None
    unk_token: str | None = None
    unk_id: int | None = None
    continuing_subword_prefix: Literal["##"] = "##"
    max_input_chars_per_word: Literal[100] = 100
    byte_fallback: Literal[False] = False


class _Direction(BaseModel):
    direction: Literal["Right"] = "Right"


class TokenizerJson(BaseModel):
    """`tokenizer.json`."""

    model: _Model
    added_tokens: list[AddedToken] = []
    normalizer: TokenizerPart | None = None
    pre_tokenizer: TokenizerPart | None = None
    post_processor: TokenizerPart | None = None
    truncation: _Direction | None = None
    padding: _Direction | None = None
