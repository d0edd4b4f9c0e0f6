require "calc"

RSpec.describe "Calc" do

  it("Double") { expect(double_of(2)).to eq(4) }

  it "Add" do
    expect(add(1, 2)).to eq(3), "the sum is wrong"
  end

  xit("Later") {}
end
