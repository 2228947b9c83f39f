"""What the names of GGUF files say: the quantization, and which are not models."""

import re
from collections.abc import Iterable

from tokentrie.runtime.model_file import gguf_parts

PREFERRED_QUANTIZATIONS = ("Q8_0", "Q4_K_M", "Q4_0", "Q5_K_M", "Q5_0", "Q6_K", "F16", "BF16")
# Repositories keep vision projectors, importance matrices and draft heads beside the model.
# A whole model that includes its draft head has "-MTP-" in the middle of its name.
_ACCESSORY = re.compile(
    r"(?i:mmproj|imatrix[.]|(^|/)mtp[-_./]|(^|[-_./])(eagle3|dflash|dspark)[-_./])|[-_.]mtp-"
)


def is_model(file: str) -> bool:
    return file.lower().endswith(".gguf") and not _ACCESSORY.search(file)


def gguf_models(files: Iterable[str]) -> list[str]:
    """One name for each language model: the file, or the first of its parts."""
    return sorted({gguf_parts(file)[0] for file in files if is_model(file)})


def pick_gguf(models: list[str], quantization: str | None) -> str | None:
    """The model whose name has `quantization`; for None, the preferred or the only one."""
    for wanted in [quantization] if quantization else PREFERRED_QUANTIZATIONS:
        spelling = "FP?16" if wanted == "F16" else re.escape(wanted)
        pattern = re.compile(rf"(?:^|[-._/]){spelling}[-./]", re.IGNORECASE)
        if matches := [model for model in models if pattern.search(model)]:
            return min(matches, key=len)  # Variants and split copies have longer names.
    return models[0] if len(models) == 1 and not quantization else None
