# Writes a line of JSON for each test. It loads no gem, since a bundle may want another version of it.
module PosternReport
  def self.write(status, file, line = 0, name = "", message = "")
    message = "#{message[0, 4000]}\n[...]\n#{message[-4000, 4000]}" if message.size > 8000
    File.write(File.join(__dir__, "report"), <<~JSON, mode: "a")
      {"status":"#{status}","file":#{quote(file)},"line":#{line.to_i},"name":#{quote(name)},"message":#{quote(message)}}
    JSON
  end

  def self.quote(text)
    escaped = text.to_s.dup.force_encoding("UTF-8").scrub.gsub(/["\\\x00-\x1f]/) { |c| format("\\u%04x", c.ord) }
    "\"#{escaped}\""
  end

  # The frames that are in the project's own code.
  def self.frames(error)
    Array(error.backtrace).select { |frame| File.expand_path(frame).start_with?("#{Dir.pwd}/") && !frame.match?(%r{\A<|/gems/}) }
  end
end
