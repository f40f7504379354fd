"""The base of all typed settings: the protocol's, each rule's and each memory's."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from svdcl.budget import parse_bytes
from svdcl.errors import InputError

Bytes = Annotated[int, BeforeValidator(parse_bytes)]


class Options(BaseModel):
    """Subclass this with typed fields; users set them as `method:field=value`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, values: Mapping[str, object]) -> Self:
        """Validate those of `values` that are fields here."""
        try:
            return cls.model_validate({key: values[key] for key in cls.model_fields if key in values})
        except ValidationError as error:
            raise InputError(explain(error)) from None

    def replace(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


def explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if not problem["loc"]:
        return reason
    return f"bad {flag(str(problem['loc'][0]))} '{problem['input']}': {reason}"


def flag(field: str) -> str:
    return field.replace("_", "-")
