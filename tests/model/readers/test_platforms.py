"""Reading models without `antimony`, on a busy machine, and from paths that libsbml cannot open."""

import os
import sys

import pytest
from sbml_text import DECAY, body, composed, document, parameter, rate, sbml, submodels

from odeleap import Model
from odeleap.errors import ModelError, UnsupportedModelError
from odeleap.model.readers import antimony
from odeleap.model.readers.sources import EXAMPLES, read_model

PART = sbml(*DECAY, version=1)


@pytest.fixture
def start_translator_with(tmp_path, monkeypatch):
    """Run some code first in each Python that is started."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    return (tmp_path / "sitecustomize.py").write_text


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_loads_as_its_antimony_says(name):
    written = Model.load(EXAMPLES[name]).to_data() | {"name": name}
    assert Model.load(name).to_data() == written, "run `python -m odeleap.model.examples`"


def test_without_antimony_only_antimony_is_refused(start_translator_with):
    start_translator_with("import sys; sys.modules['antimony'] = None")
    with pytest.raises(ModelError, match=r"`antimony`, which is not installed.*Linux on ARM.*as SBML"):
        read_model("x' = -x; x = 1")
    assert [read_model(name).name for name in EXAMPLES] == ["cyanobacteria-as-printed", "cyanobacteria", "egfr"]
    assert read_model(PART).columns == ("x",)


def test_only_cpu_time_counts_against_antimony(start_translator_with, monkeypatch):
    monkeypatch.setattr(antimony, "SECONDS", 1)
    delayed = (
        "import time, antimony\nload = antimony.loadAntimonyString\n"
        "def delayed(text):\n    {}\n    return load(text)\nantimony.loadAntimonyString = delayed"
    )
    start_translator_with(delayed.format("time.sleep(1.5)"))
    assert read_model("x' = -x; x = 1").columns == ("x",)
    start_translator_with(delayed.format("while time.process_time() < 5: pass"))
    with pytest.raises(ModelError, match="past the limit of 1 s of CPU time"):
        read_model("x' = -x; x = 1")


def including(folder, source, part=PART):
    folder.mkdir(exist_ok=True)
    (folder / "part.xml").write_text(part)
    (folder / "top.xml").write_text(composed(submodels(A="e"), externals={"e": source}), encoding="utf-8")
    return folder / "top.xml"


@pytest.mark.parametrize(
    "folder", ["モデル", *([os.fsdecode(b"mod\xe8les"), "why?"] if sys.platform == "linux" else [])]
)
def test_a_file_is_included_from_any_folder(tmp_path, folder):
    """libsbml cannot open the first on Windows, nor the others on Linux."""
    assert read_model(including(tmp_path / folder, "part.xml")).columns == ("A__x",)


@pytest.mark.parametrize("source", ["file:part.xml", "file://part.xml", ".\\part.xml", "{path}", "{uri}"])
def test_a_source_is_a_path_or_a_file_uri(tmp_path, source):
    part = tmp_path / "part.xml"
    assert read_model(including(tmp_path, source.format(path=part, uri=part.as_uri()))).columns == ("A__x",)


@pytest.mark.parametrize("source", ["//{}", "\\\\{}", "file:////{}", "urn:{}"])
def test_what_is_written_as_a_share_or_a_urn_is_refused(tmp_path, source):
    source = source.format((tmp_path / "part.xml").as_posix().lstrip("/"))
    with pytest.raises(UnsupportedModelError, match="the address"):
        read_model(including(tmp_path, source))


def test_a_file_in_another_version_of_sbml_is_refused(tmp_path):
    with pytest.raises(
        ModelError, match=r"Level 3 Version 1, and includes 'part\.xml', which is SBML Level 2 Version 4"
    ):
        read_model(including(tmp_path, "part.xml", document('<model id="old"/>', level=2, version=4)))


def test_models_of_one_id_in_several_files_stay_apart(tmp_path):
    for state in "yz":
        (tmp_path / f"{state}.xml").write_text(sbml(parameter(state, 1), rate(state, "1"), version=1))
    main = submodels(A="one", B="other", C="m_included_0", D="one")
    text = composed(main, {"m_included_0": body(*DECAY)}, {"one": "y.xml", "other": "z.xml"})
    (tmp_path / "top.xml").write_text(text)
    assert read_model(tmp_path / "top.xml").columns == ("A__y", "B__z", "C__x", "D__y")


def test_a_prefix_that_would_crash_libsbml_is_refused():
    text = composed(submodels(A="d"), {"d": body(*DECAY)}).replace("comp:", "c:").replace("xmlns:comp", "xmlns:c")
    with pytest.raises(ModelError, match="the XML prefix 'c'"):
        read_model(text)
