require "minitest/autorun"
require "calc"


class CalcTest < Minitest::Test
  def test_Double = assert_equal(4, double_of(2))

  def test_Add
    assert_equal 3, add(1, 2), "the sum is wrong"
  end

  def test_Later = skip("later")
end
