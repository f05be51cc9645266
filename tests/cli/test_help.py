import subprocess
import sys

SCRIPT = """
import sys
from odeleap.cli import app
for words in [[], *([command.callback.__name__] for command in app.registered_commands)]:
    app([*words, "--help"], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""


def test_help_loads_nothing_slow():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    assert done.stdout.count("Usage:") > 1
    assert not {"llvmlite", "matplotlib", "numpy", "rich", "torch"} & set(done.stderr.split())
