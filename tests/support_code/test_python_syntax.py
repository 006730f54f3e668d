import gc
import time
from concurrent.futures import ThreadPoolExecutor

from fixvote.support.python_syntax import python_tree, read_literal


def test_code_and_records_can_be_parsed_in_two_threads_at_once():
    record = {"collected": 3, "more": [[[1]]] * 300}

    def switch_threads(*_):  # the collector runs while a tree is being built
        time.sleep(1e-4)

    gc.callbacks.append(switch_threads)
    try:
        with ThreadPoolExecutor(1) as lane:
            records = lane.map(read_literal, [repr(record)] * 4)
            trees = [python_tree("x = f(g(h(1)))\n" * 300) for _ in range(4)]
    finally:
        gc.callbacks.remove(switch_threads)
    assert all(trees) and list(records) == [record] * 4
