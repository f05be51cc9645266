"""After a change to an example, `python -m odeleap.model.examples` translates them all again."""

from odeleap.model.readers.antimony import antimony_to_sbml
from odeleap.model.readers.files import read_text
from odeleap.model.readers.sources import EXAMPLES

for source in EXAMPLES.values():
    declaration, _, sbml = antimony_to_sbml(read_text(source), source.name, source.parent).partition("\n")
    notice = f"<!-- Translated from {source.name} by `python -m odeleap.model.examples`. Edit that file, not this. -->"
    source.with_suffix(".xml").write_text(f"{declaration}\n{notice}\n{sbml.strip()}\n", encoding="utf-8", newline="\n")
