def add(a, b)
  a - b
end

def double_of(a)
  2 * a
end
