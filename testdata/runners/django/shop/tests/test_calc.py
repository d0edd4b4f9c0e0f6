from unittest import skip
from django.test import TestCase
from shop.calc import add, double


class CalcTest(TestCase):
    def test_Double(self):
        self.assertEqual(double(2), 4)

    def test_Add(self):
        """One and two."""
        self.assertEqual(add(1, 2), 3, "the sum is wrong")

    @skip("later")
    def test_Later(self):
        pass
