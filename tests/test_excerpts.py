"""What G2 keeps of a failure, on the output of real compilers and test runners set in the middle of a long build."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.talk import Talk, output

RUSTUP = {"RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))}
NODE_TEST = "const test = require('node:test'), assert = require('node:assert');\n"
PYTHON_TAX = "def total(price):\n    return price\n\n\n"

# Files, a command, and what the excerpt has to keep.
CASES = {
    "pytest": (
        {"test_cart.py": PYTHON_TAX + "def test_adds_the_tax():\n    assert total(100) == 107\n"},
        [sys.executable, "-m", "pytest", "-p", "no:cacheprovider"],
        ["test_adds_the_tax", "assert 100 == 107", "test_cart.py:6", "1 failed"],
    ),
    "unittest": (
        {
            "test_cart.py": f"import unittest\n{PYTHON_TAX}class Cart(unittest.TestCase):\n"
            "    def test_tax(self):\n        self.assertEqual([total(100)], [107])\n"
        },
        [sys.executable, "-m", "unittest"],
        ["FAIL: test_tax", 'test_cart.py", line 8', "- [100]", "+ [107]", "Ran 1 test"],
    ),
    "traceback": (
        {"cart.py": "import json\ndef load(text):\n    return json.loads(text)\nload('{')\n"},
        [sys.executable, "cart.py"],
        ['cart.py", line 3, in load', "return json.loads(text)", "JSONDecodeError: Expecting"],
    ),
    "node": (
        {"cart.test.js": NODE_TEST + "test('adds the tax', () => assert.strictEqual(100, 107));\n"},
        ["node", "--test", "--test-reporter=tap"],
        ["not ok 1 - adds the tax", "expected: 107", "actual: 100", "cart.test.js:2", "# fail 1"],
    ),
    "gcc": (
        {"tax.c": "int tax(int price);\nint main(void) {\n    return tax(1, 2);\n}\n"},
        ["gcc", "-c", "tax.c"],
        ["tax.c:3:12: error: too many arguments", "return tax(1, 2);", "tax.c:1:5: note"],
    ),
    "rustc": (
        {"tax.rs": "fn main() {\n    let rate: f64 = 0.07;\n    let _tax: u32 = rate;\n}\n"},
        ["rustc", "tax.rs"],
        ["error[E0308]: mismatched types", "--> tax.rs:3:21", "expected `u32`, found `f64`"],
    ),
    "javac": (
        {"Tax.java": "class Tax {\n    int total() {\n        return rate;\n    }\n}\n"},
        ["javac", "Tax.java"],
        ["Tax.java:3: error: cannot find symbol", "return rate;", "variable rate"],
    ),
    "java": (
        {"Tax.java": 'class Tax {\n  public static void main(String[] a) {\n    Integer.parseInt("7%");\n  }\n}\n'},
        ["java", "Tax.java"],
        ["NumberFormatException", "Tax.main(Tax.java:3)"],
    ),
}


def excerpt_of(bench, text):
    bench, talk = bench(), Talk()
    bench.send(talk)
    sent = bench.send(talk.bash(text)).results[-1]
    assert len(sent) < 4000
    return sent


@pytest.mark.parametrize("name", CASES)
def test_a_failure_keeps_what_where_expected_and_got(bench, workspace, name):
    files, command, kept = CASES[name]
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    for file, content in files.items():
        (workspace / file).write_text(content, "utf-8")
    environment = os.environ | RUSTUP | {"LC_ALL": "C.UTF-8", "LANGUAGE": "en"}
    done = subprocess.run(command, cwd=workspace, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    sent = excerpt_of(bench, f"{output(250)}\n{done.stdout.decode()}{output(250, 'b')}\n[exit code: 1]")
    assert [each for each in kept if each not in sent] == [], sent


def test_of_many_failures_the_first_are_explained(bench, workspace):
    tests = "".join(f"def test_{name}():\n    assert len('{name}') == 0\n" for name in ("x" * n for n in range(1, 60)))
    (workspace / "test_many.py").write_text(tests)
    done = subprocess.run(CASES["pytest"][1], cwd=workspace, capture_output=True, text=True)
    sent = excerpt_of(bench, f"{output(250)}\n{done.stdout}")
    assert "assert 1 == 0" in sent
    assert "test_many.py:2" in sent
    assert "59 failed" in sent


def test_a_green_summary_stays_when_an_error_stream_follows_it(bench):
    warnings = "\n".join(f"warning: option {n} is deprecated" for n in range(200))
    assert "All 412 checks fine" in excerpt_of(bench, f"{output(500)}\nAll 412 checks fine\n[stderr]\n{warnings}")
