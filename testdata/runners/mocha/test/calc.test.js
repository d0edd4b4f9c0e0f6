const assert = require("node:assert");
const { add, double } = require("../calc.js");


it("Double", () => assert.equal(double(2), 4));

it("Add", () => {
  assert.equal(add(1, 2), 3, "the sum is wrong");
});

it.skip("Later", () => {});
