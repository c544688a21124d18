"""Runs a small BERT with NumPy, straight from the weights that its makers publish.

That needs neither PyTorch nor somebody else's conversion. A test compares it with published figures.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

Floats = NDArray[np.float32]
Ends = NDArray[np.int_]  # where each text ends and the next begins

_WORDS = "embeddings.word_embeddings.weight"


class Bert:
    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        self.width: int = config["hidden_size"]
        self._layers: int = config["num_hidden_layers"]
        self._heads: int = config["num_attention_heads"]
        self._epsilon: float = config["layer_norm_eps"]
        self._file = cast(Any, safe_open(folder / "model.safetensors", "numpy"))  # its methods are untyped
        # The table of words is most of a multilingual model, so only the rows in use are read.
        names = {name.removeprefix("bert."): name for name in self._file.keys()}  # noqa: SIM118
        self._words = self._file.get_slice(names.pop(_WORDS))
        self._weights: dict[str, Floats] = {name: self._file.get_tensor(key) for name, key in names.items()}

    def encode(self, texts: Sequence[Sequence[int]]) -> Floats:
        """Return a vector of length 1 for each list of token ids."""
        ends = np.cumsum([len(text) for text in texts])[:-1]
        state = self._embed(texts)
        for number in range(self._layers):
            state = self._layer(number, state, ends, state, ends)
        means: Floats = np.stack([text.mean(axis=0) for text in np.split(state, ends)])
        means /= np.linalg.norm(means, axis=1, keepdims=True)
        return means

    def score(self, pairs: Sequence[Sequence[int]], first_length: int) -> Floats:
        """For a cross-encoder: return a logit for each pair of texts, whose first has that many tokens."""
        ends = np.cumsum([len(pair) for pair in pairs])[:-1]
        state = self._embed(pairs, first_length)
        for number in range(self._layers - 1):
            state = self._layer(number, state, ends, state, ends)
        # Only each pair's first token is read at the end, so the last layer works out no other.
        firsts = self._layer(self._layers - 1, state, ends, state[[0, *ends]], np.arange(1, len(pairs)))
        return self._linear(np.tanh(self._linear(firsts, "pooler.dense")), "classifier")[:, 0]

    def _embed(self, texts: Sequence[Sequence[int]], first_length: int | None = None) -> Floats:
        """The texts run side by side, unpadded."""
        positions = np.concatenate([np.arange(len(text)) for text in texts])
        state: Floats = np.concatenate([self._words[token : token + 1] for text in texts for token in text])
        state += self._weights["embeddings.position_embeddings.weight"][positions]
        kinds = 0 if first_length is None else (positions >= first_length).astype(int)
        state += self._weights["embeddings.token_type_embeddings.weight"][kinds]
        return self._normalise(state, "embeddings")

    def _layer(self, number: int, state: Floats, ends: Ends, wanted: Floats, wanted_ends: Ends) -> Floats:
        """Return the next state of the `wanted` tokens, each of which attends to all tokens of its text."""
        layer = f"encoder.layer.{number}"
        queries = np.split(self._linear(wanted, f"{layer}.attention.self.query"), wanted_ends)
        keys, values = (
            np.split(self._linear(state, f"{layer}.attention.self.{part}"), ends) for part in ("key", "value")
        )
        attended = np.concatenate([self._attend(*text) for text in zip(queries, keys, values, strict=True)])
        state = self._linear(attended, f"{layer}.attention.output.dense")
        state += wanted
        state = self._normalise(state, f"{layer}.attention.output")
        widened = _gelu(self._linear(state, f"{layer}.intermediate.dense"))
        state += self._linear(widened, f"{layer}.output.dense")
        return self._normalise(state, f"{layer}.output")

    def _linear(self, state: Floats, name: str) -> Floats:
        result = state @ self._weights[f"{name}.weight"].T
        result += self._weights[f"{name}.bias"]
        return result

    def _normalise(self, state: Floats, name: str) -> Floats:
        state -= state.mean(axis=1, keepdims=True)
        state /= np.sqrt(np.square(state).mean(axis=1, keepdims=True) + self._epsilon)
        state *= self._weights[f"{name}.LayerNorm.weight"]
        state += self._weights[f"{name}.LayerNorm.bias"]
        return state

    def _attend(self, query: Floats, key: Floats, value: Floats) -> Floats:
        def by_head(part: Floats) -> Floats:
            return part.reshape(len(part), self._heads, -1).transpose(1, 0, 2)

        scores = by_head(query) @ by_head(key).transpose(0, 2, 1) * (self.width / self._heads) ** -0.5
        weights = np.exp(scores - scores.max(axis=2, keepdims=True))
        weights /= weights.sum(axis=2, keepdims=True)
        attended: Floats = (weights @ by_head(value)).transpose(1, 0, 2).reshape(len(query), -1)
        return attended


def _gelu(state: Floats) -> Floats:
    """NumPy has no error function, so this is the usual approximation by tanh, done in place."""
    curve = np.square(state)
    curve *= 0.0356774
    curve += 0.7978846
    curve *= state
    np.tanh(curve, out=curve)
    curve += 1
    curve *= state
    curve *= 0.5
    return curve
