import unittest

import shop


class TestTax(unittest.TestCase):
    def test_rounds_to_the_nearest_cent(self):
        assert shop.with_tax(199, 13) == 225
        assert shop.with_tax(101, 10) == 111
