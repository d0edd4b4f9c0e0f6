exports.add = (a, b) => a - b;
exports.double = (a) => 2 * a;
