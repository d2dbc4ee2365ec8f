"""Finds which plug-ins an experiment binds, since repeating its run takes the same ones."""

from pathlib import Path
from typing import TYPE_CHECKING

from ...dsl import tree
from ...dsl.experiment import Experiment

if TYPE_CHECKING:
    from ...mechanisms.plugins import Loaded


def plugin_files(experiment: Experiment) -> list[Path]:
    """Those that another process needs as `--plugin`."""
    from ...mechanisms import plugins

    paths = {each.path for each in _bound(experiment)}
    return sorted((path for path in plugins.files() if path in paths), key=lambda path: path.name)


def plugin_versions(experiment: Experiment) -> dict[str, str]:
    """Of the others, which are installed or were registered by a script."""
    files = plugin_files(experiment)
    return {
        f"mechanism {each.name}": each.package or "registered by a script"
        for each in _bound(experiment)
        if each.path not in files
    }


def _bound(experiment: Experiment) -> "list[Loaded]":
    from ...mechanisms import plugins

    nodes = tree.walk(*experiment.document.declarations)
    names = {node.mechanism.text for node in nodes if isinstance(node, tree.Gamma)}
    return [each for each in plugins.loaded() if each.name in names]
