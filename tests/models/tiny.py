"""A Llama with random weights, small enough to make in a test, and a stand-in for the hub that serves it."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from gguf.vocab import bytes_to_unicode
from safetensors.numpy import save_file

TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def make_llama(folder, **changes):
    folder.mkdir(parents=True)
    special = ["<|im_start|>", "<|im_end|>"]
    tokens = [*special, *bytes_to_unicode().values(), "ab"]
    config = {
        "model_type": "llama",
        "hidden_size": 64,
        "intermediate_size": 64,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "max_position_embeddings": 8192,
        "rms_norm_eps": 1e-5,
        "vocab_size": len(tokens),
        "bos_token_id": 0,
        "eos_token_id": 1,
    }
    tokenizer = {
        "added_tokens": [{"id": id, "content": text, "special": True} for id, text in enumerate(special)],
        "pre_tokenizer": {"type": "ByteLevel"},
        "model": {"vocab": {text: id for id, text in enumerate(tokens)}, "merges": [["a", "b"]]},
    }
    files = {
        "config": config | changes,
        "tokenizer": tokenizer,
        "tokenizer_config": {"chat_template": TEMPLATE},
    }
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    layer = {f"self_attn.{name}_proj": (32 if name in "kv" else 64, 64) for name in "qkvo"}
    layer |= {f"mlp.{name}_proj": (64, 64) for name in ("gate", "up", "down")}
    layer |= {"input_layernorm": (64,), "post_attention_layernorm": (64,)}
    shapes = {
        "embed_tokens": (len(tokens), 64),
        "norm": (64,),
        **{f"layers.0.{k}": v for k, v in layer.items()},
    }
    random = np.random.default_rng(0)
    weights = {
        f"model.{name}.weight": random.normal(0, 0.3, shape).astype(np.float16)
        for name, shape in shapes.items()
    }
    save_file(weights, folder / "model.safetensors")
    return folder


@contextmanager
def hub(repositories):
    """Serves each folder under its name, and refuses any other. Yields its address, and the requests."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self)
            name = next((name for name in repositories if f"/{name}/" in self.path), None)
            if name is None:
                body = b"refused"
            elif self.path.startswith("/api/"):
                files = repositories[name].iterdir()
                body = json.dumps(
                    [{"type": "file", "path": f.name, "size": 1, "oid": "0"} for f in files]
                ).encode()
            else:
                body = (repositories[name] / self.path.rpartition("/")[2]).read_bytes()
            self.send_response(200 if name else 403)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", hashlib.sha1(body).hexdigest())
            self.send_header("X-Repo-Commit", "0" * 40)
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", seen
        server.shutdown()
