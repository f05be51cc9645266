"""Models made of submodels (the `comp` package), flattened by libsbml once that is known to be safe."""

import os
from pathlib import Path
from typing import Any

import libsbml

from odeleap.errors import ModelError
from odeleap.model.readers.files import read_text
from odeleap.model.readers.sbml.document import describe, errors_of, parse_document
from odeleap.model.readers.sbml.refusals import unsupported
from odeleap.model.validation import CALL_DEPTH, FLATTENED_ELEMENTS


def flatten(document: Any, name: str, folder: Path) -> None:
    """Replace the document's model by one without submodels."""
    if document.getPlugin("comp") is None:
        return
    document.setLocationURI(_location(folder / name))
    _Survey(name).size(document, document.getModel(), ())

    options = libsbml.ConversionProperties()
    options.addOption("flatten comp", True)
    options.addOption("performValidation", False)  # slow, and it rejects sound models
    options.addOption("abortIfUnflattenable", "none")  # packages that matter were refused already
    document.getErrorLog().clearLog()
    if document.convert(options) != libsbml.LIBSBML_OPERATION_SUCCESS:
        causes = " ".join(describe(error) for error in errors_of(document)[:2])
        raise ModelError(f"The submodels of {name} cannot be joined. {causes}")


def _location(path: Path) -> str:
    """libsbml takes only valid text, and a path may hold bytes that are none."""
    return f"file:{path.as_posix()}".encode(errors="xmlcharrefreplace").decode()


class _Survey:
    """Follows submodels as libsbml will, which itself would never stop at a loop or an explosion."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._documents: dict[str, Any] = {}
        self._sizes: dict[tuple[str, str], int] = {}

    def size(self, document: Any, definition: Any, within: tuple[tuple[str, str], ...]) -> int:
        """Count the elements that a model, or a reference to one in another file, will expand to."""
        key = (os.path.realpath(document.getLocationURI().removeprefix("file:")), definition.getId())
        if key in within:
            raise ModelError(f"{self._name}: the model '{definition.getId()}' includes itself. Remove that submodel.")
        CALL_DEPTH.enforce(len(within), self._name)
        if key not in self._sizes:
            if isinstance(definition, libsbml.ExternalModelDefinition):
                size, document = 0, self._included(document, definition)
                references = [definition.getModelRef() or document.getModel().getId()]
            else:
                self._refuse_empty_laws(definition)
                plugin = definition.getPlugin("comp")
                size = 1 + definition.getListOfAllElements().getSize()
                references = [submodel.getModelRef() for submodel in plugin.getListOfSubmodels()] if plugin else []
            size += sum(self.size(document, self._find(document, one), (*within, key)) for one in references)
            FLATTENED_ELEMENTS.enforce(size, self._name)
            self._sizes[key] = size
        return self._sizes[key]

    def _refuse_empty_laws(self, model: Any) -> None:
        """libsbml crashes when it converts the time units of one."""
        for reaction in model.getListOfReactions():
            if reaction.isSetKineticLaw() and not reaction.getKineticLaw().isSetMath():
                raise ModelError(f"{self._name}: the kinetic law of '{reaction.getId()}' is empty. Give it a formula.")

    def _find(self, document: Any, reference: str) -> Any:
        if document.getModel().getId() == reference:
            return document.getModel()
        plugin = document.getPlugin("comp")
        found = plugin and (plugin.getModelDefinition(reference) or plugin.getExternalModelDefinition(reference))
        if found is None:
            raise ModelError(f"{self._name} has a submodel of the model '{reference}', which is not defined.")
        return found

    def _included(self, document: Any, external: Any) -> Any:
        source = external.getSource()
        if libsbml.SBMLUri(source).getScheme() != "file" or source.startswith(("//", "\\\\", "urn:")):
            remedy = "Save that model beside this one, and name the file as its source."
            raise unsupported(self._name, f"the address {source}", f"external model '{external.getId()}'", remedy)
        uri = libsbml.SBMLFileResolver().resolveUri(source, document.getLocationURI())
        if uri is None or not os.path.isfile(uri.getPath()):
            raise ModelError(f"{self._name} includes the file '{source}', which is missing. Put it beside the model.")
        path = Path(uri.getPath())
        if str(path) not in self._documents:
            self._documents[str(path)] = included = parse_document(read_text(path), path.name)
            included.setLocationURI(_location(path))
        return self._documents[str(path)]
