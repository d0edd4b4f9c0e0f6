package tools

import (
	"context"
	"unicode/utf8"

	"github.com/postern/postern/internal/value"
	"github.com/postern/postern/skills"
)

func defineReadSkill(*Set) definition {
	return definition{
		description: "Read a guide to querying, the manifest, tests or this project. With no name, list them. It refuses an unknown name.",
		input: []property{
			text("name", "The skill to read."),
			text("file", "One of the skill's files, to read in its place."),
			offsetProperty,
		},
		output: []property{
			text("name", ""), text("text", "Markdown."), array("skills", "", object("", "")),
			texts("files", "The skill's supporting files."), boolean("more_files", "It has files that are not listed."),
			integer("next_offset", "Present if there is more."),
		},
	}
}

func runReadSkill(_ context.Context, s *Set, a *arguments) ([]byte, error) {
	name, file, offset := a.text("name"), a.text("file"), a.scalar("offset", value.Integer).Int()
	if err := a.doneStrictly(); err != nil {
		return nil, err
	}
	all, limit := skills.For(s.app, s.session), s.m.Settings.MaxResultBytes
	if name == "" && file != "" {
		return nil, invalidParams(`"file" needs the "name" of its skill.`)
	}
	if name == "" {
		return skillList(all, offset, limit)
	}
	skill, err := all.Get(name)
	if err != nil {
		return nil, err
	}
	content := skill.Text
	if file != "" {
		content, err = skill.FileText(file)
		if err != nil {
			return nil, err
		}
	}
	if offset < 0 || offset > 0 && (offset >= int64(len(content)) || !utf8.RuneStart(content[offset])) {
		return nil, invalidParams(badOffset)
	}
	var listed []string
	var more bool
	if file == "" && offset == 0 {
		listed, more = skillFiles(skill, limit/4)
	}
	return longestPage(int(offset), len(content), limit, func(to int) (*value.Object, int) {
		for to < len(content) && !utf8.RuneStart(content[to]) {
			to--
		}
		page := value.NewObject(to-int(offset)+128).Text("name", skill.Name).Text("text", content[offset:to])
		if len(listed) > 0 {
			page.Texts("files", listed)
		}
		if more {
			page.Raw("more_files", []byte("true"))
		}
		return page, to
	}), nil
}

// skillFiles returns the names of as many of a skill's files as fit in room.
func skillFiles(skill skills.Skill, room int) (listed []string, more bool) {
	files, more := skill.Files()
	for _, file := range files {
		room -= len(value.AppendString(nil, file.Name)) + len(",")
		if room < 0 {
			return listed, true
		}
		listed = append(listed, file.Name)
	}
	return listed, more
}

func skillList(all skills.Set, offset int64, limit int) ([]byte, error) {
	const envelope = len(`{"skills":[],"next_offset":1000}`)
	entries := make([][]byte, len(all))
	for i, skill := range all {
		// A description is halved until its entry fits a page alone.
		for description := []rune(skill.Description); entries[i] == nil || len(entries[i]) > limit-envelope; description = description[:len(description)/2] {
			entries[i] = value.NewObject(256).Text("name", skill.Name).Text("description", string(description)).JSON()
		}
	}
	return listPage("skills", entries, offset, limit, func(*value.Object) {})
}
