"""The reader of SBML, levels 1 to 3."""

from pathlib import Path

from odeleap.model.equations import Equations
from odeleap.model.readers.sbml.building import build_equations
from odeleap.model.readers.sbml.composition import flatten
from odeleap.model.readers.sbml.document import parse_document
from odeleap.model.readers.sbml.refusals import refuse_constructs


def read_sbml(text: str, name: str, folder: Path) -> Equations:
    """Read a model. Files that it includes are looked for in `folder`."""
    document = parse_document(text, name)
    flatten(document, name, folder)
    refuse_constructs(document.getModel(), name)
    return build_equations(document.getModel(), name)
