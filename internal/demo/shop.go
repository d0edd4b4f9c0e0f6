// Package demo makes a sample shop and shows Postern at work on it.
package demo

import (
	"bytes"
	"database/sql"
	_ "embed" // the shop's files
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite" // the shop's database
)

const (
	manifestName = "mcp.config.json"
	databaseName = "shop.db"
	policyName   = "shop.policy.json"

	// manifestMark is the first line of the manifest and the policy tests, and applicationID is in the database's header.
	// They tell the demo's files from other people's, even after an edit.
	manifestMark  = "// Made by `postern demo`."
	applicationID = 0x5053544e
)

var (
	//go:embed shop.sql
	shopSQL string
	//go:embed shop.jsonc
	shopManifest []byte
	//go:embed shop.policy.jsonc
	shopPolicy []byte
)

// A shopFile is one of the files that make up the shop.
type shopFile struct {
	name   string
	write  func(path string) error
	isOurs func(head []byte) bool
}

// The manifest comes last, so that whoever finds it finds the database too.
var shopFiles = []shopFile{
	{databaseName, writeDatabase, func(head []byte) bool {
		const at = 68 // where SQLite keeps the application id
		return len(head) >= at+4 && binary.BigEndian.Uint32(head[at:]) == applicationID
	}},
	textFile(policyName, shopPolicy),
	textFile(manifestName, shopManifest),
}

func textFile(name string, content []byte) shopFile {
	return shopFile{
		name,
		func(path string) error { return os.WriteFile(path, content, 0o644) },
		func(head []byte) bool { return bytes.Contains(head, []byte(manifestMark)) },
	}
}

// Ensure makes whichever of the shop's files dir lacks, and returns the absolute path of the manifest.
// It replaces nothing, and refuses a folder in which one of the names is taken by a file that it did not
// make. Several processes may call it at once.
//
// An empty dir means a folder in the user's cache or, without a usable cache, a new temporary one.
func Ensure(dir string) (manifestPath string, err error) {
	if dir == "" {
		dir, err = defaultDir()
		if err != nil {
			return "", err
		}
	}
	dir, err = filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", fmt.Errorf("making the shop's folder: %w", err)
	}
	var missing []shopFile
	for _, f := range shopFiles {
		if err := f.check(dir); errors.Is(err, fs.ErrNotExist) {
			missing = append(missing, f)
		} else if err != nil {
			return "", err
		}
	}
	for _, f := range missing {
		if err := f.create(dir); err != nil {
			return "", fmt.Errorf("making the sample shop: %w", err)
		}
	}
	return filepath.Join(dir, manifestName), nil
}

func defaultDir() (string, error) {
	if cache, err := os.UserCacheDir(); err == nil {
		if dir := filepath.Join(cache, "postern", "demo"); os.MkdirAll(dir, 0o755) == nil {
			return dir, nil
		}
	}
	// A fixed name would let another user of the machine plant a manifest there.
	return os.MkdirTemp("", "postern-shop-")
}

// check returns nil if dir holds the demo's own file, and fs.ErrNotExist if it holds none.
func (f shopFile) check(dir string) error {
	path := filepath.Join(dir, f.name)
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, 4096))
	if err == nil && !f.isOurs(head) {
		return fmt.Errorf("%s was not made by the demo, so it is left alone; choose another folder with `postern demo --dir`", path)
	}
	return err
}

// create writes the file aside and links it into place: it appears whole, and a link, unlike a
// rename, never replaces what another process has put there meanwhile.
func (f shopFile) create(dir string) error {
	aside, err := os.MkdirTemp(dir, ".postern-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(aside)
	draft := filepath.Join(aside, f.name)
	if err := f.write(draft); err != nil {
		return err
	}
	err = os.Link(draft, filepath.Join(dir, f.name))
	if errors.Is(err, fs.ErrExist) {
		return f.check(dir)
	}
	return err
}

func writeDatabase(path string) error {
	// As a URI, the path may hold a question mark.
	uri := url.URL{Scheme: "file", Opaque: url.PathEscape(filepath.ToSlash(path))}
	db, err := sql.Open("sqlite", uri.String())
	if err != nil {
		return err
	}
	_, err = db.Exec(fmt.Sprintf("BEGIN; PRAGMA application_id = %d;\n%s\nCOMMIT", applicationID, shopSQL))
	return errors.Join(err, db.Close())
}
