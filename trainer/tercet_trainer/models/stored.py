"""Files of a saved model. They hold TFLite, XGBoost's own format or plain arrays: nothing is pickled."""

import hashlib
import io
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PrivateAttr, SerializationInfo, ValidationInfo, model_serializer, model_validator

from tercet.errors import TercetError
from tercet_trainer.settings import Settings


class Blob(Settings):
    """A file's name and checksum. With a folder as the context, dumping writes the file and parsing reads it."""

    file: Annotated[str, Field(pattern=r"^[\w-]+\.\w+$")]
    sha256: str
    _content: bytes = PrivateAttr(b"")

    @classmethod
    def of(cls, file: str, content: bytes) -> "Blob":
        blob = cls(file=file, sha256=hashlib.sha256(content).hexdigest())
        blob._content = content
        return blob

    @classmethod
    def of_arrays(cls, name: str, **arrays: Any) -> "Blob":
        content = io.BytesIO()
        np.savez_compressed(content, **arrays)
        return cls.of(f"{name}.npz", content.getvalue())

    @property
    def content(self) -> bytes:
        return self._content

    def arrays(self) -> dict[str, NDArray[Any]]:
        return dict(np.load(io.BytesIO(self._content), allow_pickle=False))

    @model_serializer
    def _write(self, info: SerializationInfo) -> dict[str, str]:
        if isinstance(info.context, Path):
            (info.context / self.file).write_bytes(self._content)
        return {"file": self.file, "sha256": self.sha256}

    @model_validator(mode="after")
    def _read(self, info: ValidationInfo) -> "Blob":
        if isinstance(info.context, Path):
            self._content = (info.context / self.file).read_bytes()
            if hashlib.sha256(self._content).hexdigest() != self.sha256:
                raise TercetError(f"{info.context / self.file}: damaged: its checksum is not the one in model.json")
        return self
