"""Files, text and examples, good and bad."""

import os
import subprocess
import sys

import pytest
from sbml_text import DECAY, body, composed, document, sbml, submodels

from odeleap.errors import InputError, ModelError
from odeleap.model.readers import antimony
from odeleap.model.readers.sources import EXAMPLES, read_model

ANTIMONY = "x' = -k * x  # décroissance\nx = 1\nk = 2\n"


@pytest.mark.parametrize("text", [sbml(*DECAY), "\n  " + sbml(*DECAY), ANTIMONY, "x' = -2 * x; x = 1"])
def test_text_is_read_directly(text):
    assert read_model(text).columns == ("x",)


@pytest.mark.parametrize("text", ['<?xml version="1.0" encoding="UTF-8"?>\n' + sbml(*DECAY), ANTIMONY])
def test_a_windows_file_is_read_by_content_from_any_path(tmp_path, text):
    path = tmp_path / "mes modèles; k=1" / "déclin 1.txt"
    path.parent.mkdir()
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    for source in (path, str(path)):
        equations = read_model(source)
        assert (equations.name, equations.columns) == ("déclin 1.txt", ("x",))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"PK\x03\x04\x00\x00\xff", "not UTF-8 text"),
        (sbml(*DECAY).encode("utf-16"), "not UTF-8 text"),
        (sbml(*DECAY).encode()[:-20], "not well-formed XML"),
        (b"<html><body/></html>", "its root is <html>"),
        (document("").encode(), "no model in it"),
        (b"time,x\n0,1\n", "neither SBML nor valid Antimony.*line 1"),
        ("x' = 1\nx\xa0= 1".encode(), "line 2: a character that is not ASCII"),
        (b"# only a comment", "defines nothing"),
        (b'<!DOCTYPE sbml [<!ENTITY a "b">]>' + sbml(*DECAY).encode(), "XML entities"),
        (sbml(*DECAY).replace("<times/>", "<product/>").encode(), "not valid SBML"),
        (sbml(*DECAY).replace("<ci> x </ci>", "<cn> 3,5 </cn>").encode(), "3,5 ' is no number"),
        (sbml(*DECAY).replace("rateRule", "raterule").encode(), "not valid SBML"),
        (sbml(*DECAY).replace('value="2"', 'value="2,5"').encode(), "not valid SBML"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_named_with_its_fault(tmp_path, content, message):
    (tmp_path / "bad.xml").write_bytes(content)
    with pytest.raises(ModelError, match=f"^bad.xml.*{message}"):
        read_model(tmp_path / "bad.xml")


@pytest.mark.parametrize("encoding", ["windows-1252", "ISO-8859-1", "utf-16"])
def test_the_encoding_that_sbml_declares_changes_nothing(encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?>\n' + sbml(*DECAY).replace('id="x"', 'id="x" name="µ"')
    assert read_model(text).states[0].label == "µ"


def test_a_path_and_a_label_that_the_locale_cannot_spell_are_harmless(tmp_path):
    path = tmp_path / "modèle.ant"
    path.write_text(ANTIMONY + 'x is "été"', encoding="utf-8")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = subprocess.run([sys.executable, "-m", "odeleap", "inspect", path], env=ascii_only, capture_output=True)
    assert result.returncode == 0, result.stderr
    assert rb"\xe9t\xe9" in result.stdout


def test_what_is_no_file_is_explained(tmp_path):
    with pytest.raises(ModelError, match=r"no model file 'egrf'\. Did you mean 'egfr'"):
        read_model("egrf")
    with pytest.raises(ModelError, match="is a folder"):
        read_model(tmp_path)
    with pytest.raises(InputError, match="not NoneType"):
        read_model(None)


def test_errors_that_leave_the_mathematics_whole_are_passed_over():
    text = sbml(*DECAY, sboTerm="nonsense").replace(' constant="false"', "")
    assert read_model(text.replace("<listOfParameters>", "<notes>plain</notes><listOfParameters>")).columns == ("x",)


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_has_its_name_and_a_citation(name):
    assert read_model(name).name == name
    assert EXAMPLES[name].read_text().startswith("//")


def test_the_egfr_example_has_the_size_of_the_published_network():
    equations = read_model("egfr")
    assert len(equations.states) == 23
    assert sum(rule.kind == "reaction" for rule in equations.rules) == 25
    assert (equations.states[0].units, equations.time_units) == ("nmol/l", "s")


def test_included_files_are_found_beside_the_file_that_names_them(tmp_path):
    folder = tmp_path / "mes modèles"
    (folder / "parts").mkdir(parents=True)
    (folder / "parts" / "decay.xml").write_text(document(f'<model id="d">{body(*DECAY)}</model>', version=1))
    (folder / "parts" / "middle.xml").write_text(composed(submodels(inner="e"), externals={"e": "decay.xml"}))
    (folder / "top.xml").write_text(composed(submodels(outer="e"), externals={"e": "parts/middle.xml"}))
    assert read_model(folder / "top.xml").columns == ("outer__inner__x",)

    (folder / "decay.ant").write_text(f"model decay\n{ANTIMONY}end")
    (folder / "top.ant").write_text('import "decay.ant"\nmodel top\nA: decay()\nend')
    assert read_model(folder / "top.ant").columns == ("A__x",)


def test_antimony_that_expands_without_bound_is_stopped(monkeypatch):
    monkeypatch.setattr(antimony, "SECONDS", 1)
    modules = "".join(f"model m{level + 1}\nA: m{level}()\nB: m{level}()\nend\n" for level in range(30))
    with pytest.raises(ModelError, match="past the limit"):
        read_model(f"model m0\n{ANTIMONY}end\n{modules}")


def test_antimony_that_imports_itself_is_refused(tmp_path):
    (tmp_path / "loop.ant").write_text('import "loop.ant"\n' + ANTIMONY)
    with pytest.raises(ModelError, match=r"loop\.ant"):
        read_model(tmp_path / "loop.ant")
