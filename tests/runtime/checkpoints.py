"""Tiny Llama checkpoints, laid out as transformers saves them."""

import json

import numpy as np

from tests.tiny_models import BOS, CHATML, EOS, SPECIAL_TOKENS, UNKNOWN, vocabulary

WORDS = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "hidden_size": 64,
    "intermediate_size": 80,  # not a whole number of Q8_0 blocks
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "vocab_size": 576,
    "max_position_embeddings": 256,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500.0,
    "rope_scaling": None,
    "tie_word_embeddings": True,
}


def write_checkpoint(folder, *, dtype="BF16", shards=1, tokenizer="bpe", seed=0, **settings):
    """Returns the weights, which every dtype holds exactly."""
    folder.mkdir(parents=True, exist_ok=True)
    config = CONFIG | settings
    (folder / "config.json").write_text(json.dumps(config))
    write_tokenizer(folder, tokenizer)
    weights = _weights(config, np.random.default_rng(seed))
    if shards == 1:
        write_safetensors(folder / "model.safetensors", weights, dtype)
        return weights
    places = {name: f"model-{i % shards}.safetensors" for i, name in enumerate(weights)}
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    for file in set(places.values()):
        shard = {name: values for name, values in weights.items() if places[name] == file}
        write_safetensors(folder / file, shard, dtype)
    return weights


def write_safetensors(path, weights, dtype="BF16"):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in weights.items():
        if dtype == "BF16":
            raw = values.view(np.uint16)[..., 1::2].tobytes()
        else:
            raw = values.astype(f"float{dtype[1:]}").tobytes()
        offsets = [len(data), len(data) + len(raw)]
        header[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": offsets}
        data += raw
    encoded = json.dumps(header).encode()
    path.write_bytes(len(encoded).to_bytes(8, "little") + encoded + data)


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def write_tokenizer(folder, kind):
    ordinary, merges = vocabulary(kind)
    vocab = {token: id_ for id_, token in enumerate([*SPECIAL_TOKENS, *ordinary])}
    digits = {"type": "Digits", "individual_digits": True}
    metaspace = {"type": "Metaspace", "replacement": "\u2581", "prepend_scheme": "first"}
    tokenizer = {
        "added_tokens": [
            {"id": vocab[token], "content": token, "special": token in (BOS, EOS, UNKNOWN)}
            for token in SPECIAL_TOKENS
        ],
        "normalizer": None,
        "pre_tokenizer": {
            "bpe": {"type": "Sequence", "pretokenizers": [digits, WORDS]},
            "spm": metaspace | {"split": False},
        }[kind],
        "model": {
            "type": "BPE",
            "vocab": vocab,
            "merges": merges,
            "byte_fallback": kind == "spm",
            "unk_token": UNKNOWN,
        },
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    settings = {"bos_token": BOS, "eos_token": EOS, "chat_template": CHATML}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))


def _weights(config, random):
    width, inner = config["hidden_size"], config["intermediate_size"]
    queries = config["num_attention_heads"] * config["head_dim"]
    keys = config["num_key_value_heads"] * config["head_dim"]
    shapes = {"model.embed_tokens": (config["vocab_size"], width), "model.norm": (width,)}
    if not config["tie_word_embeddings"]:
        shapes["lm_head"] = (config["vocab_size"], width)
    for layer in range(config["num_hidden_layers"]):
        modules = {
            "input_layernorm": (width,),
            "post_attention_layernorm": (width,),
            "self_attn.q_proj": (queries, width),
            "self_attn.k_proj": (keys, width),
            "self_attn.v_proj": (keys, width),
            "self_attn.o_proj": (width, queries),
            "mlp.gate_proj": (inner, width),
            "mlp.up_proj": (inner, width),
            "mlp.down_proj": (width, inner),
        }
        shapes |= {f"model.layers.{layer}.{name}": shape for name, shape in modules.items()}
    weights = {}
    for name, shape in shapes.items():
        weights[f"{name}.weight"] = random.integers(-60, 61, shape) / 256 + (len(shape) == 1)
        if "_proj" in name and config.get("mlp_bias" if "mlp" in name else "attention_bias"):
            weights[f"{name}.bias"] = random.integers(-60, 61, shape[0]) / 256
    return {name: (np.round(v * 128) / 128).astype(np.float32) for name, v in weights.items()}
