"""The base of everything that `yaml_files` reads: a config, a scenario, and their parts."""

from pydantic import BaseModel, BeforeValidator, ConfigDict

from flowfit.base.keys import key_of


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


class Shareable:
    """In `Annotated`, marks a key whose text `--anonymize` keeps. Other text is replaced."""


#: In `Annotated`, lets a list of one be written without its brackets.
ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value)


def version_of(settings: Section) -> str:
    """It names recordings, so a key that a later release adds must not change it."""
    return key_of(settings.model_dump(exclude_defaults=True))[:12]
