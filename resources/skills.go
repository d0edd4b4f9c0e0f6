package resources

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"mime"
	"net/url"
	"path"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/postern/postern/internal/names"
	"github.com/postern/postern/skills"
)

// SkillsExtension names the MCP extension of SEP-2640, which this file serves.
const SkillsExtension = "io.modelcontextprotocol/skills"

// skillsPageBytes is how much of the skills' files is read for one page of skills/list.
const skillsPageBytes = 32 << 20

// SkillEntry describes a skill, so that a client can check each of its files.
type SkillEntry struct {
	URI         string                     `json:"uri"`
	FrontMatter map[string]json.RawMessage `json:"frontmatter"`
	Resources   []SkillFile                `json:"resources"`
}

// SkillFile is a file of a SkillEntry.
type SkillFile struct {
	URI    string `json:"uri"`
	Digest string `json:"digest"`
	Size   int    `json:"size"`
}

func skillURI(skill skills.Skill, file string) string {
	return skillPrefix + skill.Name + (&url.URL{Path: "/" + file}).EscapedPath()
}

func entryOf(skill skills.Skill) SkillEntry {
	front, _ := skill.Standard()
	files, _ := skill.Files()
	entry := SkillEntry{FrontMatter: front}
	for _, file := range append([]skills.File{skill.Main()}, files...) {
		entry.Resources = append(entry.Resources, SkillFile{skillURI(skill, file.Name), fmt.Sprintf("sha256:%x", sha256.Sum256(file.Content)), len(file.Content)})
	}
	entry.URI = entry.Resources[0].URI
	return entry
}

// ListSkills returns a page of skills. A cursor is the name of the first one, or "".
func (s *Set) ListSkills(cursor string) (page []SkillEntry, next string, err error) {
	all := s.skills()
	for cursor != "" && len(all) > 0 && all[0].Name != cursor {
		all = all[1:]
	}
	if cursor != "" && len(all) == 0 {
		return nil, "", invalidParams("The cursor %s is stale, or not one of skills/list. Start again without it.", names.Quote(cursor))
	}
	page, read := []SkillEntry{}, 0
	for _, skill := range all {
		if read > skillsPageBytes {
			return page, skill.Name, nil
		}
		entry := entryOf(skill)
		for _, file := range entry.Resources {
			read += file.Size
		}
		page = append(page, entry)
	}
	return page, "", nil
}

// GetSkill returns the skill whose SKILL.md has that URI.
func (s *Set) GetSkill(uri string) (SkillEntry, error) {
	for _, skill := range s.skills() {
		if skillURI(skill, "SKILL.md") == uri {
			return entryOf(skill), nil
		}
	}
	return SkillEntry{}, invalidParams("Unknown skill %s. skills/list gives the URIs.", names.Quote(uri))
}

// readSkill reads NAME, which is a skill's text as its author wrote it, or NAME/FILE.
func (s *Set) readSkill(uri, rest string) (*mcp.ResourceContents, error) {
	name, escaped, hasFile := strings.Cut(rest, "/")
	skill, err := s.skills().Get(name)
	if err != nil {
		return nil, err
	}
	if !hasFile {
		return &mcp.ResourceContents{URI: uri, MIMEType: markdownType, Text: skill.Text}, nil
	}
	name, err = url.PathUnescape(escaped)
	if err != nil {
		name = escaped // a client that did not escape a % in a name
	}
	file, err := skill.File(name)
	if err != nil {
		return nil, err
	}
	contents := &mcp.ResourceContents{URI: uri, MIMEType: mediaType(file)}
	if file.IsText() {
		contents.Text = string(file.Content)
	} else {
		contents.Blob = file.Content
	}
	return contents, nil
}

func mediaType(file skills.File) string {
	switch extension := strings.ToLower(path.Ext(file.Name)); {
	case extension == ".md":
		return markdownType
	case extension == ".json":
		return jsonType
	case file.IsText():
		return "text/plain"
	case mime.TypeByExtension(extension) != "":
		return mime.TypeByExtension(extension)
	}
	return "application/octet-stream"
}
