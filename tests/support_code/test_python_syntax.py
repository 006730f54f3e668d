import gc
import time
from concurrent.futures import ThreadPoolExecutor

from fixvote.runners.reports import read_records
from fixvote.source.parsing import python_tree


def test_code_and_records_can_be_parsed_in_two_threads_at_once(tmp_path):
    (records := tmp_path / "records").write_text(f"{ {'collected': 3, 'more': [[[1]]] * 300} }\n" * 4)

    def switch_threads(*_):  # the collector runs while a tree is being built
        time.sleep(1e-4)

    gc.callbacks.append(switch_threads)
    try:
        with ThreadPoolExecutor(1) as lane:
            report = lane.submit(read_records, records)
            trees = [python_tree("x = f(g(h(1)))\n" * 300) for _ in range(4)]
    finally:
        gc.callbacks.remove(switch_threads)
    assert all(trees) and report.result().collected == 3
