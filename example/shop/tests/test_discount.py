import unittest

import shop


class TestDiscount(unittest.TestCase):
    def test_starts_at_ten_items(self):
        assert shop.order_total(100, 10) == 900
        assert shop.order_total(100, 9) == 900
