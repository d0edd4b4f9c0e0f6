package prompts

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/postern/postern/internal/dev/project"
	"github.com/postern/postern/internal/lazy"
)

// This file finds the classes that PHP source names. It matches patterns and parses nothing, so at worst a prompt gets a file too many.

var (
	phpNamespace = lazy.Regexp(`(?i)\bnamespace\s+([\w\\]+)\s*[;{]`)
	phpUse       = lazy.Regexp(`(?i)\buse\s+\\?([\w\\]+\\)\s*\{([^}]*)\}|\buse\s+([\w\\\s,]+);`)
	phpStatic    = lazy.Regexp(`([\w\\]+)::`)
	phpEnum      = lazy.Regexp(`(?i)(?:^|[\s;])enum\s+\w+\s*(?::|\{|implements\b)`)
)

func (f file) namespace() string {
	if match := phpNamespace().FindStringSubmatch(f.text); match != nil {
		return match[1]
	}
	return ""
}

// imports returns each class that the file imports, by the name that it goes by there.
func (f file) imports() map[string]string {
	all := map[string]string{}
	for _, match := range phpUse().FindAllStringSubmatch(f.text, -1) {
		for item := range strings.SplitSeq(match[2]+match[3], ",") {
			words := strings.Fields(item) // CLASS, or CLASS as ALIAS
			if len(words) > 0 && strings.Contains(match[1]+words[0], `\`) {
				all[shortName(words[len(words)-1])] = strings.TrimPrefix(match[1]+words[0], `\`)
			}
		}
	}
	return all
}

func shortName(class string) string { return class[strings.LastIndexByte(class, '\\')+1:] }

// resolve returns the full names of classes as the file writes them.
func (f file) resolve(written ...string) []string {
	imports, namespace := f.imports(), f.namespace()
	classes := make([]string, len(written))
	for i, name := range written {
		first, _, _ := strings.Cut(name, `\`)
		switch {
		case first == "":
		case imports[first] != "":
			name = imports[first] + name[len(first):]
		default:
			name = namespace + `\` + name
		}
		classes[i] = strings.TrimPrefix(name, `\`)
	}
	return classes
}

// mentions returns the classes that the file imports or calls on, sorted.
func (f file) mentions() []string {
	var written []string
	for _, match := range phpStatic().FindAllStringSubmatch(f.text, -1) {
		written = append(written, match[1])
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(f.resolve(written...), maps.Values(f.imports())))))
}

// An autoloader gives the folders of each namespace prefix, as PSR-4 does.
type autoloader map[string][]string

// newAutoloader reads the composer.json nearest to a file, and adds what the file's own namespace and path imply.
func newAutoloader(p *project.Project, f file) autoloader {
	loader := autoloader{}
	for dir := f.path; dir != "."; {
		dir = path.Dir(dir)
		text, err := p.ReadText(path.Join(dir, "composer.json"), maxBytes)
		var composer struct {
			Autoload struct {
				Folders map[string]json.RawMessage `json:"psr-4"`
			}
		}
		if err != nil || json.Unmarshal([]byte(text), &composer) != nil {
			continue
		}
		for prefix, raw := range composer.Autoload.Folders {
			folders := make([]string, 1)
			if json.Unmarshal(raw, &folders[0]) != nil && json.Unmarshal(raw, &folders) != nil {
				continue
			}
			for _, folder := range folders {
				loader[prefix] = append(loader[prefix], path.Join(dir, folder))
			}
		}
	}
	parts, dir := strings.Split(f.namespace(), `\`), path.Dir(f.path)
	for len(parts) > 1 && parts[len(parts)-1] == path.Base(dir) {
		parts, dir = parts[:len(parts)-1], path.Dir(dir)
	}
	if prefix := strings.Join(parts, `\`) + `\`; prefix != `\` {
		loader[prefix] = append(loader[prefix], dir)
	}
	return loader
}

// find returns the path of the first of the classes that has a file, or "".
func (a autoloader) find(tree *project.Tree, classes ...string) string {
	for _, class := range classes {
		for _, prefix := range slices.Backward(slices.Sorted(maps.Keys(a))) { // the longest of those that fit comes first
			rest, fits := strings.CutPrefix(class, prefix)
			if !fits {
				continue
			}
			for _, dir := range a[prefix] {
				name := path.Join(dir, strings.ReplaceAll(rest, `\`, "/")+".php")
				if _, err := tree.Stat(name); err == nil {
					return name
				}
			}
		}
	}
	return ""
}
