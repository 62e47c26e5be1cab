"""JavaScript modules joined into the one string that works both served and in every notebook."""

import re
from pathlib import Path

_IMPORT = re.compile(r'^import \{[^}]*\} from "(\.[^"]+)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


def joined(entry: Path) -> str:
    """`entry` after all that it imports. They come to share one scope, so their names must differ."""
    sources: dict[Path, str] = {}

    def add(path: Path) -> None:
        if path not in sources:
            source = path.read_text(encoding="utf-8")
            for imported in _IMPORT.findall(source):
                add((path.parent / imported).resolve())
            sources[path] = _IMPORT.sub("", source)

    add(entry)
    *modules, last = sources.values()
    return "\n".join([*(_EXPORT.sub("", module) for module in modules), last])
