"""Checked reading of the values in config.json."""

from typing import Any

import numpy as np

from tokentrie.errors import ModelError

MAX_DIMENSION = 1 << 21


class Settings(dict[str, Any]):
    def updated(self, stated: dict[str, Any]) -> "Settings":
        """These settings with `stated` over them. A null leaves the setting as it was."""
        return Settings(self | {key: value for key, value in stated.items() if value is not None})

    def size(self, key: str, default: int | None = None, limit: int = MAX_DIMENSION) -> int:
        value = self.get(key, default)
        if type(value) is not int or not 0 < value <= limit:
            raise ValueError(f"{key} must be an integer from 1 to {limit}")
        return value

    def positive(self, key: str, default: float | None = None) -> float:
        value = self.get(key, default)
        if not isinstance(value, int | float) or not 0 < value <= float(np.finfo(np.float32).max):
            raise ValueError(f"{key} must be a positive number")
        return float(value)

    def require(self, **supported: object) -> None:
        """Refuses a setting that is stated and has another value."""
        for key, value in supported.items():
            if self.get(key, value) != value:
                raise ModelError(f"the setting {key}={self[key]!r:.100} is not supported")
