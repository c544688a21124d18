"""The models for searching memory by meaning, from their makers' own repositories."""

from counsel.models.model import Model

MODELS = (
    Model(
        name="multilingual-minilm",
        purpose="recall",
        repository="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        revision="e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        files=("config.json", "sentencepiece.bpe.model", "model.safetensors"),
        megabytes=476,
        needs=("numpy", "safetensors", "sentencepiece"),
        loader="counsel.models.embedding:load_multilingual",
        is_default=True,
    ),
    Model(
        name="english-e5",
        purpose="recall",
        repository="intfloat/e5-small-v2",
        revision="ffb93f3bd4047442299a41ebb6fa998a38507c52",
        files=("config.json", "tokenizer.json", "model.safetensors"),
        megabytes=134,
        needs=("numpy", "safetensors", "tokenizers"),
        loader="counsel.models.embedding:load_english",
    ),
    Model(
        name="english-reranker",
        purpose="recall",
        repository="cross-encoder/ms-marco-MiniLM-L6-v2",
        revision="233902d25c440f23af6f7d6e94d2946bac0bee0a",
        files=("config.json", "tokenizer.json", "model.safetensors"),
        megabytes=92,
        needs=("numpy", "safetensors", "tokenizers"),
        loader="counsel.models.reranking:load",
        is_addition=True,
    ),
)
