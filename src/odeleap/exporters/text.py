"""Filling in templates, and turning what users wrote into C that says the same and does nothing."""

import re
import string
from typing import Any

import jinja2

from odeleap.compiler.printers.c import constant_array, literal
from odeleap.errors import InputError

_PLAIN = frozenset((string.ascii_letters + string.digits + " _.,:;+-=()[]<>'").encode())
_IDENTIFIER = re.compile("[A-Za-z][A-Za-z0-9_]{0,63}")
# A header of one of these names would hide the system's own, once its folder is on the include path.
_SYSTEM_HEADERS = frozenset(
    "alloca assert complex ctype endian errno features fenv float immintrin inttypes limits locale malloc math memory "
    "omp pthread sched setjmp signal stdarg stdbool stddef stdint stdio stdlib string strings threads time unistd "
    "wchar wctype".split()
)


def quoted(text: str) -> str:
    """A string literal. Escaping all but a few signs rules out quotes, comments, trigraphs and line breaks."""
    data = text.encode(errors="replace")
    return '"' + "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in data) + '"'


def identifier_from(model_name: str) -> str:
    stem = re.sub(r"\.(xml|sbml|ant|antimony|txt)(\.gz)?$", "", model_name, flags=re.IGNORECASE)
    name = "_".join(re.findall("[A-Za-z0-9]+", stem))[:48].rstrip("_")
    return name if _is_usable(name) else f"model_{name}".rstrip("_")


def checked_identifier(name: str) -> str:
    if not (isinstance(name, str) and _is_usable(name)):
        raise InputError(
            f"{name!r:.80} cannot name C files and functions. Use up to 64 letters, digits and underscores, a letter "
            f"first, and not the name of a system header: {identifier_from(str(name))!r} would do."
        )
    return name


def _is_usable(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(name)) and name.lower() not in _SYSTEM_HEADERS


def render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("odeleap.exporters"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"quoted": quoted, "double": lambda number: literal(number, "f64")}
    return environment.get_template(f"{template}.jinja").render(constant_array=constant_array, **values)
