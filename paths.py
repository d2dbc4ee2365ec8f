"""Where the files that ship with the package are."""

from pathlib import Path

ROOT = Path(__file__).parent
GRAMMAR = ROOT / "grammar.lark"
SPECS = ROOT / "specs"
LIBRARY = SPECS / "library"
TEMPLATES = SPECS / "templates"
EXPLANATIONS = ROOT / "docs" / "errors.md"
MECHANISMS = ROOT / "mechanisms"
