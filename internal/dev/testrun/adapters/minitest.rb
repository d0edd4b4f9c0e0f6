# Runs the minitest files among its arguments, and leaves the options to minitest.
require_relative "report"
require "minitest"

Minitest::CompositeReporter.prepend(Module.new do
  def record(result)
    file, line = result.source_location
    if result.passed? || result.skipped?
      PosternReport.write(result.passed? ? "passed" : "skipped", file)
    else
      messages = result.failures.map do |failure|
        error = failure.error
        [error.is_a?(Minitest::Assertion) ? error.message : "#{error.class}: #{error.message}", *PosternReport.frames(error)]
      end
      PosternReport.write("failed", file, line, "#{result.klass}##{result.name}", messages.join("\n"))
    end
    super
  end
end)

$LOAD_PATH.concat(%w[lib test].map { |dir| File.expand_path(dir) } - $LOAD_PATH)
files, options = ARGV.partition { |argument| argument.start_with?("./") }
ARGV.replace(options)
files.each { |file| require File.expand_path(file) }
require "minitest/autorun"
