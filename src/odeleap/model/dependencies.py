"""Questions about which names read which."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

type Reads = Mapping[str, Iterable[str]]  # for each name, those that its definition reads


def needed_by(names: Iterable[str], reads: Reads) -> set[str]:
    """Return the names, and all that they read through any chain."""
    found = set(names)
    pending = list(found)
    while pending:
        new = set(reads.get(pending.pop(), ())) - found
        found |= new
        pending.extend(new)
    return found


def depending_on(names: Iterable[str], reads: Reads) -> set[str]:
    """Return the names, and all that read them through any chain."""
    readers = defaultdict(list)
    for reader, read in reads.items():
        for name in read:
            readers[name].append(reader)
    return needed_by(names, readers)
