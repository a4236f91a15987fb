import itertools
import os
import signal
import unittest

import sbxrun
from support import Nap, eventually


class Batch(unittest.TestCase):
    def test_each_request_gets_its_result(self):
        results = list(sbxrun.batch([
            ["echo", "a"],
            "echo $((6 * 7))",
            {"id": "x", "lang": "python", "code": "print(input())", "stdin": "b"},
            {"command": "echo $V", "env": {"V": "c"}},
            {"command": ["true"], "net": "host"},
        ], keep_order=True))
        self.assertEqual([(result.id, result.stdout) for result in results],
                         [(0, "a\n"), (1, "42\n"), ("x", "b\n"), (3, "c\n"), (4, "")])
        self.assertEqual(results[4].status, "invalid_policy")

    def test_more_than_the_pipes_hold(self):
        text = "x" * 50_000
        results = list(sbxrun.batch(({"command": ["cat"], "stdin": text} for _ in range(100)),
                                    jobs=3))
        self.assertEqual(sorted(result.id for result in results), list(range(100)))
        self.assertEqual({result.stdout for result in results}, {text})

    def test_no_requests(self):
        self.assertEqual(list(sbxrun.batch([])), [])

    def test_closing_ends_an_endless_batch(self):
        nap = Nap()
        results = sbxrun.batch(itertools.chain([nap.line], itertools.repeat(["true"])), jobs=2)
        self.assertTrue(next(results).success)
        eventually(nap.running)
        results.close()
        self.assertFalse(nap.running())

    def test_a_bad_policy_raises(self):
        with self.assertRaisesRegex(sbxrun.SbxrunError, "memory"):
            list(sbxrun.batch([["true"]], memory="lots"))

    def test_an_error_among_the_requests_comes_after_the_earlier_results(self):
        def requests():
            yield ["true"]
            raise KeyError

        results = sbxrun.batch(requests())
        self.assertTrue(next(results).success)
        self.assertRaises(KeyError, next, results)

    def test_lost_results_raise(self):
        nap = Nap()
        results = sbxrun.batch([["true"], nap.line])
        next(results)
        os.kill(nap.supervisor(), signal.SIGKILL)
        self.assertRaisesRegex(sbxrun.SbxrunError, "signal 9", next, results)
