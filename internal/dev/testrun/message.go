package testrun

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/postern/postern/internal/lazy"
)

// foreign starts the path of other people's code, once the project's root is off every path.
const foreign = `(?:/|<frozen|[A-Z]:[\\/]|[^\s"]*(?:site-packages|vendor)[\\/])`

var (
	// foreignFrame is a frame of a stack, in JavaScript, Python, pytest, Ruby, PHP and Go.
	foreignFrame = lazy.Regexp(`(?m)` + strings.Join([]string{
		`\n[ \t]*(?:at|❯) .*(?:node:|node_modules[/\\]|\(<anonymous>\)).*`,
		`\n *File "` + foreign + `.*", line \d.*(?:\n {4}.*)*`,
		`\n` + foreign + `.*:\d+: in \S+(?:\n {4}.*)*`,
		`\n[ \t]*(?:# |from )` + foreign + `.*:\d+:in .*`,
		`\n#\d+ (?:` + foreign + `.*\(\d+\): .*|\{main\})`,
		`\n` + foreign + `.*\.php:\d+$`,
		`\n\S.*\n\t` + foreign + `.*\.go:\d+(?: \+0x\w+)?$`,
	}, "|"))
	// advice is what a runner says of every such failure.
	advice = lazy.Regexp(`(?s)\s*Jest failed to parse a file\..*?Details:|\n# +\n# +Showing full backtrace.*?more information\.`)
	// placeAlone is a frame, or the start of a line, that says nothing but a place.
	placeAlone = lazy.Regexp(`(?m)^[ \t]*(?:(?:at|❯) (?:.* \(?)?|panicked at |File ")?(\S+?)(?::|", line )(\d+)(?:(?::\d+)?\)?:?(?:,? ?in (?:\S+|[\x60'].*'))?(?:\n|\z)|: )`)
	blankLines = lazy.Regexp(`\n\s*\n`)
)

// trimMessage leaves out the frames of other people's code, and the failure's own place if it is the only one.
func trimMessage(message, file string, line int) string {
	message = advice().ReplaceAllString(foreignFrame().ReplaceAllString(message, ""), "")
	onlyOwn := true
	for _, place := range placeAlone().FindAllStringSubmatch(message, -1) {
		onlyOwn = onlyOwn && path.Base(filepath.ToSlash(place[1])) == path.Base(file) && number(place[2]) == line
	}
	if rest := strings.TrimSpace(placeAlone().ReplaceAllString(message, "")); onlyOwn && rest != "" {
		message = rest
	}
	return blankLines().ReplaceAllString(message, "\n")
}
