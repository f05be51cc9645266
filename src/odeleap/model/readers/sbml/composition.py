"""Models made of submodels (the `comp` package), flattened by libsbml once that is known to be safe.

libsbml opens no file here. It would pass a UTF-8 path to `ifstream`, which on Windows reads it in the local code page.
So each model of another file is read here, and copied into the document as one more definition.
"""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import libsbml

from odeleap.errors import ModelError
from odeleap.model.readers.files import read_text
from odeleap.model.readers.sbml.document import describe, errors_of, parse_document
from odeleap.model.readers.sbml.refusals import unsupported
from odeleap.model.validation import CALL_DEPTH, FLATTENED_ELEMENTS

_FILE_SCHEME = re.compile(r"\Afile:(//)?(/(?=[a-z]:))?", re.IGNORECASE)  # with the slash before a drive's letter


def flatten(document: Any, name: str, folder: Path) -> None:
    """Replace the document's model by one without submodels."""
    if document.getPlugin("comp") is None:
        return
    _Gathering(document, name).gather(folder / name)

    options = libsbml.ConversionProperties()
    options.addOption("flatten comp", True)
    options.addOption("performValidation", False)  # slow, and it rejects sound models
    options.addOption("abortIfUnflattenable", "none")  # packages that matter were refused already
    document.getErrorLog().clearLog()
    if document.convert(options) != libsbml.LIBSBML_OPERATION_SUCCESS:
        causes = " ".join(describe(error) for error in errors_of(document)[:2])
        raise ModelError(f"The submodels of {name} cannot be joined. {causes}")


class _File(NamedTuple):
    path: Path
    document: Any


class _Definition(NamedTuple):
    id: str  # in the document that is flattened
    elements: int  # with its submodels expanded


type _Key = tuple[str, str]  # a file's real path, and the id of a model in it


class _Gathering:
    """Follows submodels as libsbml will, which itself would never stop at a loop or an explosion."""

    def __init__(self, document: Any, name: str) -> None:
        self._document, self._name = document, name
        self._files: dict[Path, _File] = {}
        self._definitions: dict[_Key, _Definition] = {}
        self._copies: list[Any] = []

    def gather(self, path: Path) -> None:
        """Make every submodel refer to a definition in the document itself."""
        self._follow(_File(path, self._document), self._document.getModel(), ())
        for copy in self._copies:  # only now, so that none can stand in for a definition that is missing
            self._document.getPlugin("comp").getListOfModelDefinitions().append(copy)

    def _follow(self, file: _File, model: Any, within: tuple[_Key, ...]) -> _Definition:
        key = (os.path.realpath(file.path), model.getId())
        if key in within:
            raise ModelError(f"{self._name}: the model '{model.getId()}' includes itself. Remove that submodel.")
        CALL_DEPTH.enforce(len(within), self._name)
        if key not in self._definitions:
            if isinstance(model, libsbml.ExternalModelDefinition):
                file = self._included(file, model)
                reference = model.getModelRef() or file.document.getModel().getId()
                self._definitions[key] = self._follow(file, self._find(file, reference), (*within, key))
            else:
                self._definitions[key] = self._define(file, model, (*within, key))
        return self._definitions[key]

    def _define(self, file: _File, model: Any, within: tuple[_Key, ...]) -> _Definition:
        self._refuse_empty_laws(model)
        elements, plugin = 1 + model.getListOfAllElements().getSize(), model.getPlugin("comp")
        if plugin and plugin.getPrefix() != "comp":  # libsbml looks the package up by its prefix, and crashes
            raise ModelError(f"{file.path.name} gives `comp` the XML prefix '{plugin.getPrefix()}'. Make it 'comp'.")
        for submodel in plugin.getListOfSubmodels() if plugin else ():
            inner = self._follow(file, self._find(file, submodel.getModelRef()), within)
            submodel.setModelRef(inner.id)
            elements += inner.elements
        FLATTENED_ELEMENTS.enforce(elements, self._name)
        return _Definition(model.getId() if file.document is self._document else self._copy(model), elements)

    def _copy(self, model: Any) -> str:
        copy = libsbml.ModelDefinition(model)
        copy.setId(f"{model.getId()}_included_{len(self._copies)}")
        while self._document.getPlugin("comp").getModel(copy.getId()) is not None:
            copy.setId(f"{copy.getId()}_")
        self._copies.append(copy)
        return copy.getId()

    def _refuse_empty_laws(self, model: Any) -> None:
        """libsbml crashes when it converts the time units of one."""
        for reaction in model.getListOfReactions():
            if reaction.isSetKineticLaw() and not reaction.getKineticLaw().isSetMath():
                raise ModelError(f"{self._name}: the kinetic law of '{reaction.getId()}' is empty. Give it a formula.")

    def _find(self, file: _File, reference: str) -> Any:
        if file.document.getModel().getId() == reference:
            return file.document.getModel()
        plugin = file.document.getPlugin("comp")
        found = plugin and (plugin.getModelDefinition(reference) or plugin.getExternalModelDefinition(reference))
        if found is None:
            raise ModelError(f"{self._name} has a submodel of the model '{reference}', which is not defined.")
        return found

    def _included(self, file: _File, external: Any) -> _File:
        source = external.getSource()
        local = _FILE_SCHEME.sub("", source.replace("\\", "/"))
        if libsbml.SBMLUri(source).getScheme() != "file" or local.startswith("//"):
            remedy = "Save that model beside this one, and name the file as its source."
            raise unsupported(self._name, f"the address {source}", f"external model '{external.getId()}'", remedy)
        path = file.path.parent / local
        if not os.path.isfile(path):
            raise ModelError(f"{self._name} includes the file '{source}', which is missing. Put it beside the model.")
        if path not in self._files:
            document = parse_document(read_text(path), path.name)
            if _edition(document) != _edition(self._document):
                raise ModelError(
                    f"{self._name} is {_edition(self._document)}, and includes '{source}', which is "
                    f"{_edition(document)}. Save both in the same version of Level 3."
                )
            self._files[path] = _File(path, document)
        return self._files[path]


def _edition(document: Any) -> str:
    return f"SBML Level {document.getLevel()} Version {document.getVersion()}"
