"""Folders that hold real ONNX models of a few hundred bytes, whose outputs can be worked out by hand."""

import json

import numpy as np

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "cat", "dog", "tax", "query", "passage", ":"]
_FLOAT, _INT64 = 1, 7


def encoder(folder, window=16, **files):
    """Each token's vector has a 1 at its place in WORDS."""
    nodes = [_node("Gather", ["table", "input_ids"], "out")]
    return _save(folder, nodes, {"table": np.eye(len(WORDS), dtype="<f4")}, window, files)


def cross_encoder(folder, window=16):
    """The score is the number of times that "cat" is in the second text of the pair."""
    nodes = [
        _node("Gather", ["table", "input_ids"], "cats"),
        _node("Gather", ["second", "token_type_ids"], "counted"),
        _node("Mul", ["cats", "counted"], "each"),
        _node("ReduceSum", ["each", "axes"], "out"),
    ]
    weights = {
        "table": np.array([word == "cat" for word in WORDS], "<f4"),
        "second": np.array([0, 1], "<f4"),
        "axes": np.array([1], "<i8"),
    }
    return _save(folder, nodes, weights, window, {})


def _save(folder, nodes, weights, window, files):
    graph = [(1, node) for node in nodes] + [(2, "tiny"), (12, _value("out", _FLOAT))]
    graph += [(11, _value(name, _INT64)) for name in ("input_ids", "attention_mask", "token_type_ids")]
    for name, array in weights.items():
        kind = _FLOAT if array.dtype.kind == "f" else _INT64
        graph.append(
            (5, _message(*((1, n) for n in array.shape), (2, kind), (8, name), (9, array.tobytes())))
        )
    (folder / "1_Pooling").mkdir(parents=True)
    (folder / "model.onnx").write_bytes(_message((1, 8), (7, _message(*graph)), (8, _message((2, 13)))))
    tokenizer = {
        "version": "1.0",
        "truncation": {"direction": "Right", "max_length": 4, "strategy": "LongestFirst", "stride": 0},
        "padding": None,
        "added_tokens": [],
        "normalizer": None,
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "decoder": None,
        "model": {
            "type": "WordLevel",
            "vocab": {word: number for number, word in enumerate(WORDS)},
            "unk_token": "[UNK]",
        },
    }
    files = {"tokenizer.json": tokenizer, "config.json": {"max_position_embeddings": window}, **files}
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder


def _node(operator, inputs, output):
    return _message(*((1, name) for name in inputs), (2, output), (4, operator))


def _value(name, kind):
    return _message((1, name), (2, _message((1, _message((1, kind))))))


def _message(*fields):
    """Protocol Buffers' wire format, by the field numbers of onnx.proto."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += _varint(number << 3) + _varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            encoded += _varint(number << 3 | 2) + _varint(len(data)) + data
    return encoded


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
