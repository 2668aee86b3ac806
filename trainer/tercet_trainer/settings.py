"""The base of everything read from a recipe or a saved model, and the wording of what is wrong with it."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from tercet.errors import TercetError

Count = Annotated[int, Field(gt=0)]
Share = Annotated[float, Field(ge=0, lt=1)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$", max_length=64)]  # fit to name a file

T = TypeVar("T")


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


def parse(kind: TypeAdapter[T], value: Any, where: str, context: Any = None) -> T:
    try:
        return kind.validate_python(value, context=context)
    except ValidationError as invalid:
        errors = invalid.errors()
    # A misspelt key also leaves the right one missing; the misspelling is the cause.
    error = next((error for error in errors if error["type"] == "extra_forbidden"), errors[0])
    place = ".".join(str(part) for part in error["loc"] if "[" not in str(part))
    problem = "unknown setting" if error["type"] == "extra_forbidden" else error["msg"].removeprefix("Value error, ")
    raise TercetError(": ".join(filter(None, (where, place, problem))))
