"""Small SBML models, written as calls."""

import libsbml

COMP = 'xmlns:comp="http://www.sbml.org/sbml/level3/version1/comp/version1" comp:required="true"'
_LISTS = {
    "functionDefinition": "FunctionDefinitions",
    "unitDefinition": "UnitDefinitions",
    "compartment": "Compartments",
    "species": "Species",
    "parameter": "Parameters",
    "initialAssignment": "InitialAssignments",
    "assignmentRule": "Rules",
    "rateRule": "Rules",
    "algebraicRule": "Rules",
    "reaction": "Reactions",
    "event": "Events",
}


def tag(element, content="", /, **attributes):
    text = {key: str(value).lower() if isinstance(value, bool) else value for key, value in attributes.items()}
    written = "".join(f' {key}="{value}"' for key, value in text.items() if value is not None)
    return f"<{element}{written}>{content}</{element}>"


def math(formula):
    """MathML from infix text, or from the MathML inside <math>."""
    if formula.startswith("<"):
        return tag("math", formula, xmlns="http://www.w3.org/1998/Math/MathML")
    return libsbml.writeMathMLToString(libsbml.parseL3Formula(formula)).partition("?>")[2]


def body(*elements):
    lists = dict.fromkeys(_LISTS.values(), "")
    for element in elements:
        lists[_LISTS[element.rpartition("</")[2][:-1]]] += element
    return "".join(tag(f"listOf{title}", content) for title, content in lists.items() if content)


def document(content, level=3, version=2, packages=""):
    namespace = f"http://www.sbml.org/sbml/level{level}" + {1: "", 2: "/version4", 3: f"/version{version}/core"}[level]
    return f'<sbml xmlns="{namespace}" level="{level}" version="{version}" {packages}>{content}</sbml>'


def sbml(*elements, level=3, version=2, packages="", **attributes):
    return document(tag("model", body(*elements), id="m", **attributes), level, version, packages)


def compartment(name="c", size=1, dimensions=3):
    return tag("compartment", id=name, size=size, spatialDimensions=dimensions, constant=False)


def species(name, concentration=None, amount=None, *, as_amount=False, boundary=False, **attributes):
    values = {"initialConcentration": concentration, "initialAmount": amount, "constant": False, "compartment": "c"}
    return tag("species", id=name, hasOnlySubstanceUnits=as_amount, boundaryCondition=boundary, **values | attributes)


def parameter(name, value=None, **attributes):
    return tag("parameter", id=name, value=value, constant=False, **attributes)


def function(name, formula, annotation=""):
    return tag("functionDefinition", (annotation and tag("annotation", annotation)) + math(formula), id=name)


def initial(name, formula):
    return tag("initialAssignment", math(formula), symbol=name)


def rule(name, formula):
    return tag("assignmentRule", math(formula), variable=name)


def rate(name, formula):
    return tag("rateRule", math(formula), variable=name)


def reference(name, count=1, **attributes):
    return tag("speciesReference", species=name, stoichiometry=count, constant=False, **attributes)


def reaction(name, reactants, products, law, local=None, **attributes):
    content = ""
    for title, side in (("listOfReactants", reactants), ("listOfProducts", products)):
        if side:
            content += tag(title, "".join(one if one.startswith("<") else reference(one) for one in side))
    if law:
        values = "".join(tag("localParameter", id=key, value=value) for key, value in (local or {}).items())
        content += tag("kineticLaw", math(law) + (values and tag("listOfLocalParameters", values)))
    return tag("reaction", content, id=name, reversible=False, **attributes)


def event(name, trigger, assignments, *, delay=None, priority=None, at_start=True, persistent=True, early=True):
    content = tag("trigger", math(trigger), initialValue=at_start, persistent=persistent)
    content += (tag("delay", math(delay)) if delay else "") + (tag("priority", math(priority)) if priority else "")
    changes = "".join(tag("eventAssignment", math(formula), variable=key) for key, formula in assignments.items())
    return tag("event", content + tag("listOfEventAssignments", changes), id=name, useValuesFromTriggerTime=early)


def submodels(**references):
    listed = "".join(f'<comp:submodel comp:id="{key}" comp:modelRef="{one}"/>' for key, one in references.items())
    return tag("comp:listOfSubmodels", listed)


def composed(main, definitions=None, externals=None):
    """A `comp` document. `externals` maps an id to the source of another file's main model."""
    content = tag("model", main, id="m")
    if definitions:
        listed = "".join(tag("comp:modelDefinition", one, id=key) for key, one in definitions.items())
        content += tag("comp:listOfModelDefinitions", listed)
    if externals:
        listed = "".join(
            f'<comp:externalModelDefinition comp:id="{key}" comp:source="{one}"/>' for key, one in externals.items()
        )
        content += tag("comp:listOfExternalModelDefinitions", listed)
    return document(content, version=1, packages=COMP)


DECAY = (parameter("x", 1), parameter("k", 2), rate("x", "-k * x"))
