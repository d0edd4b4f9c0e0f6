package skills

import (
	"bytes"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/postern/postern/internal/dev/project"
	"github.com/postern/postern/internal/names"
)

// The most that a skill holds, with its SKILL.md: what the skills extension has every client accept.
const (
	maxSkillFiles = 512
	maxSkillBytes = 16 << 20
)

// File is a file in a skill's folder.
type File struct {
	Name    string // from that folder
	Content []byte // as it is on disk
}

// IsText reports whether the file is UTF-8 text.
func (f File) IsText() bool { return utf8.Valid(f.Content) && !slices.Contains(f.Content, 0) }

// isDatabase reports whether the file holds rows, to which only the gateway may lead.
func (f File) isDatabase() bool {
	return bytes.HasPrefix(f.Content, []byte("SQLite format 3\x00")) ||
		slices.ContainsFunc([]string{"-wal", "-shm", "-journal"}, func(suffix string) bool { return strings.HasSuffix(f.Name, suffix) })
}

// Files reads the supporting files, the shallowest first, and reports whether a limit left some out. Only a
// SKILL.md in a folder of its own has any. A hidden file, such as .env, is not one.
func (s Skill) Files() (files []File, cut bool) {
	dir := path.Dir(s.path)
	if !isSkillFile(s.path) || dir == "." {
		return nil, false
	}
	p := &project.Project{Root: s.root}
	tree, err := p.Tree()
	if err != nil {
		return nil, false
	}
	defer tree.Close()
	room := maxSkillBytes - len(s.Main().Content)
	for queue := []string{dir}; len(queue) > 0; queue = queue[1:] {
		entries, _ := tree.ReadDir(queue[0]) // a folder that cannot be read has no files
		for _, entry := range entries {
			name := path.Join(queue[0], entry.Name())
			if entry.Name()[0] == '.' || queue[0] == dir && isSkillFile(name) {
				continue
			}
			if entry.IsDir() {
				queue = append(queue, name)
				continue
			}
			info, err := tree.Stat(name)
			switch {
			case err != nil || info.Mode()&fs.ModeType != 0: // a link out of the project, or to a folder
			case len(files) == maxSkillFiles-1:
				return files, true
			case info.Size() > int64(room):
				cut = true
			default:
				content, err := p.ReadBytes(name, room)
				if file := (File{strings.TrimPrefix(name, dir+"/"), content}); err == nil && !file.isDatabase() {
					files, room = append(files, file), room-len(content)
				}
			}
		}
	}
	return files, cut || tree.Exhausted()
}

// File returns one of Files, or Main. Nothing else can be read, so no name leads out of the skill.
func (s Skill) File(name string) (File, error) {
	clean := path.Clean(strings.ReplaceAll(name, `\`, "/"))
	if clean == fileName {
		return s.Main(), nil
	}
	files, _ := s.Files()
	known := make([]string, len(files))
	for i, file := range files {
		if file.Name == clean {
			return file, nil
		}
		known[i] = file.Name
	}
	return File{}, invalidParams("Unknown file %s in the skill %s.%s read_skill lists its files.", names.Quote(name), names.Quote(s.Name), names.Hint(clean, known))
}

// FileText returns a supporting file as text, however it was saved.
func (s Skill) FileText(name string) (string, error) {
	file, err := s.File(name)
	if err != nil || file.Name == fileName {
		return string(file.Content), err
	}
	text, err := (&project.Project{Root: s.root}).ReadText(path.Join(path.Dir(s.path), file.Name), maxSkillBytes)
	if err != nil {
		return "", invalidParams("%v", err)
	}
	return text, nil
}
