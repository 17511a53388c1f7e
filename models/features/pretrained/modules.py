"""The files in which sentence-transformers lists an encoder's modules and their options."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, Field, PositiveInt

from models.errors import InputError
from models.features.pretrained.files import read_json, read_optional_json, unsupported
from models.features.pretrained.pooling import Dense, Normalize, PoolingConfig

_AFTER_POOLING: dict[str, type[Dense | Normalize]] = {"Dense": Dense, "Normalize": Normalize}
_Empty = Annotated[dict[str, Any], Field(max_length=0)]


class _Module(BaseModel):
    type: str
    path: str

    @property
    def name(self) -> str:
        """The module's type, without its package if it is sentence-transformers' own."""
        return re.sub(r"^sentence_transformers\..*\.", "", self.type)


class _TextModality(BaseModel, extra="forbid"):
    method: Literal["forward"]
    method_output_name: Literal["last_hidden_state"]


class TransformerOptions(BaseModel, extra="forbid"):
    """`sentence_bert_config.json`."""

    max_seq_length: PositiveInt | None = None
    do_lower_case: bool = False
    transformer_task: Literal["feature-extraction"] = "feature-extraction"
    modality_config: dict[Literal["text"], _TextModality] = {}
    module_output_name: Literal["token_embeddings"] = "token_embeddings"
    processing_kwargs: _Empty = {}
    model_args: _Empty = {}
    tokenizer_args: _Empty = {}
    config_args: _Empty = {}
    # These do not affect a plain `encode`.
    unpad_inputs: bool | None = None
    query_length: int | None = None
    document_length: int | None = None


class EncoderOptions(BaseModel):
    """`config_sentence_transformers.json`."""

    model_type: Literal["SentenceTransformer"] = "SentenceTransformer"
    prompts: dict[str, str | None] = {}
    default_prompt_name: str | None = None
    truncate_dim: PositiveInt | None = None


class Modules(NamedTuple):
    """What an encoder's folder says about its parts."""

    transformer_folder: Path
    transformer_options: TransformerOptions
    pooling: PoolingConfig
    # Each module's class and folder, in order.
    after_pooling: list[tuple[type[Dense | Normalize], Path]]
    # What is put before every text.
    prompt: str = ""
    truncate_dim: int | None = None


def read_modules(folder: Path) -> Modules:
    """Read which modules the encoder in `folder` has, and their options.

    A plain Hugging Face model, with no files of sentence-transformers, gets mean pooling.
    """
    path = folder / "modules.json"
    if not path.exists() and not [*folder.glob("*sentence_*.json"), *folder.glob("*_Pooling")]:
        return Modules(folder, TransformerOptions(), PoolingConfig(), [])
    modules = read_json(path, list[_Module])
    names = [module.name for module in modules]
    if names[:2] != ["Transformer", "Pooling"] or set(names[2:]) - set(_AFTER_POOLING):
        raise InputError(
            f"{path}: the modules {', '.join(names)} are not supported. They must be Transformer,"
            " Pooling, and then any of Dense and Normalize."
        )
    for module in modules:
        if Path(module.path).is_absolute() or ".." in Path(module.path).parts:
            raise unsupported(path, f"a module outside the folder, {module.path!r},")
    transformer, pooling, *others = (folder / module.path for module in modules)
    # The oldest models name this file after their family.
    options_file = min(transformer.glob("sentence_*_config.json"), default=None)
    path = folder / "config_sentence_transformers.json"
    options = read_optional_json(path, EncoderOptions)
    if options.default_prompt_name not in (None, "query", "document", *options.prompts):
        raise InputError(f"{path}: prompts has no {options.default_prompt_name!r}, the default.")
    return Modules(
        transformer,
        read_json(options_file, TransformerOptions) if options_file else TransformerOptions(),
        read_json(pooling / "config.json", PoolingConfig),
        [(_AFTER_POOLING[name], place) for name, place in zip(names[2:], others, strict=True)],
        options.prompts.get(options.default_prompt_name or "") or "",
        options.truncate_dim,
    )
