import os
import tempfile
import unittest
from pathlib import Path

import sbxrun
from support import OUTSIDE


def summary(changes):
    return sorted((change.path, change.change) for change in changes)


class Layers(unittest.TestCase):
    def setUp(self):
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(tempfile.mkdtemp(dir="."))
        self.layer = sbxrun.Layer(tempfile.mkdtemp(dir=OUTSIDE))
        self.notes = Path("notes")
        self.notes.write_text("one\n")

    def test_dry_run(self):
        result = sbxrun.run(r"rm notes; touch $(printf '\377')", dry_run=True)
        self.assertEqual(summary(result.changes),
                         [("notes", "deleted"), (os.fsdecode(b"\xff"), "added")])
        self.assertFalse(result.changes.truncated)
        self.assertEqual(os.listdir(), ["notes"])

    def test_look_apply_discard(self):
        sbxrun.run("echo two >>notes; echo new >./-new", cow=self.layer).check()
        self.assertEqual(summary(self.layer.changes()), [("-new", "added"), ("notes", "modified")])
        self.assertIn(" one\n+two\n", self.layer.diff("notes"))
        self.assertEqual(summary(self.layer.apply("-new").applied), [("-new", "added")])
        self.assertEqual((Path("-new").read_text(), self.notes.read_text()), ("new\n", "one\n"))
        self.layer.discard()
        for action in (self.layer.changes, self.layer.diff, self.layer.apply, self.layer.discard):
            self.assertRaises(sbxrun.SbxrunError, action)

    def test_conflict(self):
        sbxrun.run("echo theirs >notes", cow=self.layer).check()
        self.notes.write_text("mine\n")
        refused = self.layer.apply()
        self.assertEqual((refused.status, summary(refused.conflicts), self.notes.read_text()),
                         ("conflict", [("notes", "modified")], "mine\n"))
        self.assertTrue(self.layer.apply(force=True).success)
        self.assertEqual(self.notes.read_text(), "theirs\n")

    def test_hooks_are_held_back(self):
        sbxrun.run("git init -q new", cow=self.layer).check()
        self.assertIn(("new/.git/config", "added"), summary(self.layer.apply().held_back))
        self.layer.apply(hooks=True)
        self.assertTrue(Path("new/.git/config").exists())

    def test_in_a_live_sandbox(self):
        with sbxrun.Sandbox(cow=self.layer) as box:
            box.run("echo two >>notes").check()
            self.assertEqual(summary(box.changes()), [("notes", "modified")])
            self.assertIn("+two\n", box.diff("notes"))
            self.assertRaises(sbxrun.SbxrunError, self.layer.apply)
        self.layer.apply()
        self.assertEqual(self.notes.read_text(), "one\ntwo\n")
