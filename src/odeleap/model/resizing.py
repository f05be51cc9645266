"""Which values a change must also touch, if it resizes a compartment and the amounts in there are to stay."""

from collections.abc import Collection
from dataclasses import dataclass

from odeleap.model.dependencies import depending_on, needed_by
from odeleap.model.equations import Equations
from odeleap.model.formulas import names_in


@dataclass(frozen=True)
class Resizing:
    causes: tuple[str, ...]  # the changed values that a size depends on
    # Each species to rewrite, with the compartment that dilutes it. One without is a parameter that must only be kept
    # from following its default, such as an amount that the model gives as a concentration times the size.
    species: tuple[tuple[str, str | None], ...]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.species)


def resizing(equations: Equations, changed: Collection[str], given: Collection[str]) -> Resizing:
    """`given` are the parameters that have values of their own. The others follow their defaults."""
    reads = {rule.name: names_in(rule.formula) for rule in equations.rules}
    fixed = {*changed, *given}
    reads |= {one.name: names_in(one.default) for one in equations.parameters if one.name not in fixed}
    settable = [*equations.columns, *(parameter.name for parameter in equations.parameters)]
    # The two views of a species say where it lives: the one that is not the species itself reads the compartment.
    species = [name for name in settable if f"amount({name})" in reads]
    homes = {name: reads[f"amount({name})"][1:] for name in species}
    compartments = {one for name in species for one in (*homes[name], *reads.get(f"[{name}]", [])[1:])}

    links = reads | {name: [*reads.get(name, ()), *home] for name, home in homes.items()}
    resized = {one: needed_by([one], links) for one in compartments & depending_on(changed, links)}
    # A concentration that sets the size of its own compartment cannot also follow from it.
    diluted = {name: one for name in species for one in homes[name] if one in resized and name not in resized[one]}
    sizing = set().union(*resized.values())
    following = depending_on([*resized, *diluted], reads) - sizing - fixed
    return Resizing(
        tuple(name for name in changed if name in sizing),
        tuple((name, diluted.get(name)) for name in species if name in diluted or name in following),
    )
