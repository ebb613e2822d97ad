"""What nbgrader_config.py calls, so that nbgrader's commands and Formgrader use our steps."""

import sys
from pathlib import Path

from traitlets.config import Config

# Everything else is imported inside `configure`'s try block, when first used.
lazy from clusterlab.core.course import format_database_url
lazy from clusterlab.nbgrader_adapter.installation import install_patches
lazy from clusterlab.nbgrader_adapter.options import GUARD_PREPROCESSORS

PLUGINS = "clusterlab.nbgrader_adapter.plugins"


def configure(config: Config, root: Path) -> None:
    """Apply clusterlab's settings, or exit: nbgrader logs an Exception and grades unconfined."""
    try:
        config.CourseDirectory.root = str(root)
        # nbgrader's default URL does not escape the path.
        database_url = format_database_url(root.absolute() / "gradebook.db")
        config.CourseDirectory.setdefault("db_url", database_url)
        config.CourseDirectory.solution_directory = "solutions"
        config.CourseDirectory.ignore = [".*", "*.pyc", "__pycache__", "feedback"]
        config.Exchange.root = str(root / "exchange")
        config.ExportApp.plugin_class = f"{PLUGINS}.Export"
        config.ExchangeFactory.release_feedback = f"{PLUGINS}.ExchangeReleaseFeedback"
        config.Autograde.sanitize_preprocessors = list(GUARD_PREPROCESSORS)
        # clusterlab's own commands load the config too, and start faster without nbgrader.
        if "nbgrader.apps" in sys.modules:
            install_patches()
            (root / "exchange").mkdir(exist_ok=True)
    except Exception as error:
        raise SystemExit(
            f"clusterlab could not configure nbgrader ({error!r}). Stopped, because nbgrader "
            "would run submissions unconfined. Reinstall clusterlab."
        ) from error
