# Measures the project's lines with Ruby's own Coverage, and writes them as LCOV.
require "coverage"

Coverage.start(lines: true)
owner = Process.pid
at_exit do
  next unless Process.pid == owner

  lines = Coverage.peek_result.select { |file, _| file.start_with?("#{Dir.pwd}/") }.flat_map do |file, counts|
    ["SF:#{file}", *counts[:lines].each_with_index.map { |count, i| "DA:#{i + 1},#{count}" if count }.compact]
  end
  File.write(File.join(__dir__, "lcov.info"), lines.join("\n"))
rescue RuntimeError
  # The project's own tool has stopped the measurement.
end
