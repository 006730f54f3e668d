"""Python imports this at start-up. It loads fixvote's plugin, then the sitecustomize that it hides."""

import os
import sys

if sys.version_info >= (3, 8):
    import importlib.machinery
    import importlib.util

    import fixvote_plugin  # noqa: F401

    _others = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    _spec = importlib.machinery.PathFinder.find_spec("sitecustomize", _others)
    # The hidden one may be the plugin of another fixvote, which would look for this one in turn.
    if (
        _spec
        and _spec.loader
        and not os.path.exists(os.path.dirname(_spec.origin or "") + "/fixvote_plugin.py")
    ):
        sys.modules["sitecustomize"] = importlib.util.module_from_spec(_spec)
        _spec.loader.exec_module(sys.modules["sitecustomize"])
