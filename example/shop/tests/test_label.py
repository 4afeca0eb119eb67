import unittest

import shop


class TestLabel(unittest.TestCase):
    def test_has_two_decimals(self):
        assert shop.label(305) == "3.05"
        assert shop.label(350) == "3.50"
