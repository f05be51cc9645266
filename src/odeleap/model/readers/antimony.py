"""Antimony text to SBML text.

libAntimony keeps global state, crashes on deep formulas and expands modules without bound. In a process of
its own, none of that can reach the caller.
"""

import subprocess
import sys
from pathlib import Path

from odeleap.errors import ModelError

# Of processor time, so that a busy machine refuses nothing.
SECONDS = 10
CHARACTERS_PER_EXTRA_SECOND = 5_000

_REJECTED, _NOT_INSTALLED, _OUT_OF_TIME = 65, 66, 67  # exit codes that neither Python nor a crash gives
_NOT_ASCII = (
    "a character that is not ASCII, such as a no-break space, a curly quote, a Greek letter, or the byte-order mark "
    "of an imported file. Retype it, or save that file without the mark."
)
_TRANSLATOR = f"""
import os, sys, threading, time
try:
    import antimony
except ModuleNotFoundError:
    sys.exit({_NOT_INSTALLED})

def keep_time():  # Windows has no RLIMIT_CPU
    while time.process_time() < float(sys.argv[1]):
        time.sleep(0.1)
    os._exit({_OUT_OF_TIME})

threading.Thread(target=keep_time, daemon=True).start()
loaded = antimony.loadAntimonyString(sys.stdin.read() + "\\n") >= 0
sbml = loaded and antimony.getCompSBMLString(antimony.getMainModuleName())
try:
    print(sbml or antimony.getLastError())
except UnicodeDecodeError as error:  # the library's message quotes one byte of a character
    print(error.object.decode(errors="replace").partition(" unknown character")[0], {_NOT_ASCII!r})
sys.exit(0 if sbml else {_REJECTED})
"""


def antimony_to_sbml(text: str, name: str, folder: Path) -> str:
    """Translate a model. Files that it imports are looked for in `folder`."""
    seconds = SECONDS + len(text) // CHARACTERS_PER_EXTRA_SECOND
    command = [sys.executable, "-P", "-X", "utf8", "-c", _TRANSLATOR, str(seconds)]  # -P: no Python from that folder
    result = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", errors="replace", cwd=folder)
    if result.returncode == _NOT_INSTALLED:
        raise ModelError(
            f"{name} is not SBML, and reading Antimony needs the package `antimony`, which is not installed. It has no "
            "current build for Linux on ARM, nor for macOS before 14. Give the model as a Python function, or as SBML, "
            "which `antimony.getSBMLString` writes on another machine."
        )
    if result.returncode == _OUT_OF_TIME:
        raise ModelError(f"{name} is past the limit of {seconds} s of CPU time for reading Antimony. Give it as SBML.")
    if result.returncode == _REJECTED:
        raise ModelError(f"{name} is neither SBML nor valid Antimony. {' '.join(result.stdout.split()):.500}")
    if result.returncode:
        cause = (
            result.stderr.strip().rpartition("\n")[2] or "Look for very deep nesting, or a file that imports itself."
        )
        raise ModelError(f"The Antimony library failed on {name}. {cause}")
    return result.stdout
