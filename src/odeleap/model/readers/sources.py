"""From what a user names to a model: a file, a model's text, or a built-in example."""

import os
import re
from pathlib import Path

from odeleap.errors import InputError, ModelError, did_you_mean
from odeleap.model.equations import Equations
from odeleap.model.readers.antimony import antimony_to_sbml
from odeleap.model.readers.files import read_text
from odeleap.model.validation import FILE_SIZE
lazy from odeleap.model.readers.sbml import read_sbml  # libsbml is slow to import, and a saved surrogate never needs it

EXAMPLES = {path.stem: path for path in sorted((Path(__file__).parents[1] / "examples").glob("*.ant"))}

# A line break, a statement's end, a tag, a reaction's arrow, or a rule.
_MODEL_TEXT = re.compile(r"[\n;<]|[-=]>|[':] ?=")


def read_model(source: str | os.PathLike[str]) -> Equations:
    """Read SBML or Antimony from a file or from a string, or the built-in example of that name."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A model is a path, a model's text or an example's name, not {type(source).__name__}.")
    given = os.fspath(source)
    path = Path(given)
    if os.path.isfile(given):  # unlike Path.is_file, it accepts text that is too long to be a path
        return _read(read_text(path), path.name, path.absolute().parent)
    if given in EXAMPLES:
        return _read(read_text(EXAMPLES[given].with_suffix(".xml")), given, EXAMPLES[given].parent)
    if isinstance(source, str) and _MODEL_TEXT.search(given):
        FILE_SIZE.enforce(len(given), "The model's text")
        return _read(given.removeprefix("\ufeff"), "model", Path.cwd())
    if os.path.isdir(given):
        raise ModelError(f"{given} is a folder. Name the SBML or Antimony file in it.")
    raise ModelError(
        f"There is no model file '{given}'.{did_you_mean(path.stem, EXAMPLES)} "
        f"The built-in examples are {', '.join(EXAMPLES)}."
    )


def _read(text: str, name: str, folder: Path) -> Equations:
    if not text.strip():
        raise ModelError(f"{name} is empty. It should hold an SBML or Antimony model.")
    if "\0" in text and name.lower().endswith(".leap"):
        raise ModelError(f"{name} is a surrogate, not a model. Use `odeleap verify`, or `Surrogate.load(...).model`.")
    if "\0" in text:
        raise ModelError(f"{name} is not UTF-8 text. Unpack it if it is an archive, or save the model as UTF-8.")
    sbml = text if text.lstrip().startswith("<") else antimony_to_sbml(text, name, folder)
    return read_sbml(sbml, name, folder)
