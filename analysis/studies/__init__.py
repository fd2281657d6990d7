"""The papers' studies. Each module or package here is one, and defines `STUDY`.

`framework`, and a name that starts with an underscore, is not a study.
"""

import pkgutil
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flowfit.analysis.studies.framework.study import Study


def names() -> list[str]:
    found = (module.name for module in pkgutil.iter_modules(__path__))
    return sorted(name for name in found if name[0] != "_" and name != "framework")


def load(name: str) -> "Study":
    study: Study = import_module(f"{__name__}.{name}").STUDY
    return study
