from tests.support.harness import quick_pytest, start

__all__ = ["quick_pytest", "start"]
