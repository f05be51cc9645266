"""Valid SBML that is not simulated. Formulas and events that are refused say so as they are read."""

from typing import Any

import libsbml

from odeleap.errors import UnsupportedModelError

# `distrib` also annotates uncertainties; its random draws are refused where a formula uses one.
_READ_OR_IGNORED = {"comp", "distrib", "groups", "layout", "render", "l3v2extendedmath"}


def unsupported(name: str, construct: str, element: str, remedy: str) -> UnsupportedModelError:
    return UnsupportedModelError(f"{name} uses {construct} in {element}, which odeleap does not simulate. {remedy}")


def refuse_packages(document: Any, name: str) -> None:
    if document.getLevel() < 3:
        return
    namespaces = document.getNamespaces()
    for uri in map(namespaces.getURI, range(namespaces.getLength())):
        plugin = document.getPlugin(uri)
        package = plugin.getPackageName() if plugin else namespaces.getPrefix(uri)
        if package not in _READ_OR_IGNORED and document.getPackageRequired(uri):
            raise unsupported(name, f"the SBML package '{package}'", "its <sbml> element", "Export it as core SBML.")

    model = document.getModel()
    flux_balance = model and model.getPlugin("fbc")
    # The package is also used only to note chemical formulas in a kinetic model.
    if flux_balance and (flux_balance.getNumObjectives() or flux_balance.getNumFluxBounds() or _lacks_laws(model)):
        construct = "flux balance (the SBML package 'fbc')"
        raise unsupported(name, construct, f"model '{model.getId()}'", "Give every reaction a kinetic law instead.")


def refuse_constructs(model: Any, name: str) -> None:
    for rule in model.getListOfRules():
        if rule.isAlgebraic() and rule.isSetMath():
            element = f"'0 = {libsbml.formulaToL3String(rule.getMath()):.80}'"
            raise unsupported(name, "an algebraic rule", element, "Solve it for one value, as an assignment rule.")
    for reaction in model.getListOfReactions():
        if reaction.getFast():
            raise unsupported(name, "a fast reaction", f"'{reaction.getId()}'", "Give it large rate constants instead.")


def _lacks_laws(model: Any) -> bool:
    return not all(reaction.isSetKineticLaw() for reaction in model.getListOfReactions())
