"""How a sentence encoder makes one vector of its tokens', as sentence-transformers records it."""

import json
from pathlib import Path

from gguf import PoolingType

from tokentrie.errors import ModelError

_MODES = {
    "cls": PoolingType.CLS,
    "cls_token": PoolingType.CLS,
    "mean": PoolingType.MEAN,
    "mean_tokens": PoolingType.MEAN,
}
_FLAG = "pooling_mode_"


def read_pooling(folder: Path) -> PoolingType:
    if not (folder / "modules.json").exists():
        raise ModelError("this BERT model is not a sentence encoder: it has no modules.json")
    modules = json.loads((folder / "modules.json").read_bytes())
    kinds = [module["type"].rpartition(".")[2] for module in modules]
    # Whoever reads the vectors scales them.
    if [kind for kind in kinds if kind != "Normalize"] != ["Transformer", "Pooling"]:
        raise ModelError(f"the encoder's modules {kinds!s:.200} are not supported")
    pooling = json.loads((folder / "1_Pooling" / "config.json").read_bytes())
    modes = [key.removeprefix(_FLAG) for key in pooling if key.startswith(_FLAG) and pooling[key]]
    mode = str(pooling.get("pooling_mode") or " and ".join(modes))
    if mode not in _MODES:
        raise ModelError(f"the pooling {mode!r:.100} is not supported, only mean and cls")
    return _MODES[mode]
