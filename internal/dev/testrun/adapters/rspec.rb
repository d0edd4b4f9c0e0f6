# A formatter for RSpec.
require_relative "report"

class PosternFormatter
  RSpec::Core::Formatters.register self, :example_passed, :example_pending, :example_failed

  def initialize(_output); end

  def example_passed(event)
    PosternReport.write("passed", event.example.metadata[:rerun_file_path])
  end

  def example_pending(event)
    PosternReport.write("skipped", event.example.metadata[:rerun_file_path])
  end

  def example_failed(event)
    example = event.example
    # An example with no description gets one only as it runs, so no filter could find it by that.
    name = example.metadata[:description_args].empty? ? example.example_group.metadata[:full_description] : example.full_description
    message = (event.message_lines + PosternReport.frames(event.exception)).join("\n")
    PosternReport.write("failed", example.metadata[:rerun_file_path], example.metadata[:line_number], name, message)
  end
end
