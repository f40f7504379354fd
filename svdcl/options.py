"""The base of all typed settings: the protocol's, each rule's and each memory's."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, ValidationInfo, field_validator

from svdcl.budget import parse_bytes
from svdcl.errors import InputError

Bytes = Annotated[int, BeforeValidator(parse_bytes)]


class Options(BaseModel):
    """Subclass this with typed fields; users set them as `method:field=value`."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_stray_booleans(cls, value: object, info: ValidationInfo) -> object:
        # YAML reads `yes` and `on` as true, which would otherwise pass for the number 1.
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation is not bool:
            raise ValueError("true and false have no meaning here")
        return value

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
    reason = problem["msg"].removeprefix("Value error, ")
    if not problem["loc"]:
        return reason
    return f"{flag(str(problem['loc'][0]))}={problem['input']}: {reason[0].lower()}{reason[1:]}"


def flag(field: str) -> str:
    return field.replace("_", "-")
