package install

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/postern/postern/internal/jsonedit"
	"github.com/postern/postern/internal/names"
)

const maxConfigBytes = 16 << 20

// A config is a client's configuration file, as it was when read.
type config struct {
	path    string
	format  format
	name    string // of our server
	content []byte
	mode    fs.FileMode
	old     *entry // our server, or nil
}

func readConfig(path string, f format, name string) (*config, error) {
	// A new file is private, since its env is where a password will go.
	c := &config{path: path, format: f, name: name, mode: 0o600}
	err := c.read()
	if err == nil {
		c.old, err = f.get(c.content, name)
	}
	if err != nil {
		return nil, c.refuse(err)
	}
	if c.old != nil && c.old.isForeign() {
		return nil, fmt.Errorf("%s has another server named %s, so it is left alone; choose a name with --name", path, names.Quote(name))
	}
	return c, nil
}

func (c *config) read() error {
	info, err := os.Stat(c.path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("it is not a regular file")
	case info.Size() > maxConfigBytes:
		return fmt.Errorf("it is larger than %d MiB", maxConfigBytes>>20)
	}
	c.mode = info.Mode().Perm()
	c.content, err = os.ReadFile(c.path)
	return err
}

func (c *config) refuse(cause error) error {
	return fmt.Errorf("%s is left alone: %w\nMend it and run this again, or paste in what --print prints", c.path, cause)
}

// merged returns the content with e in it, or nil if it has e already.
func (c *config) merged(e entry) ([]byte, error) {
	keys := changes(c.format, e, c.old)
	if len(keys) == 0 {
		return nil, nil
	}
	if c.mode&0o200 == 0 {
		return nil, c.refuse(errors.New("it is read-only"))
	}
	content, err := c.format.set(c.content, c.name, keys)
	if err != nil {
		return nil, c.refuse(err)
	}
	return content, nil
}

// save merges e into the file, and says what it did.
func (c *config) save(w io.Writer, e entry) error {
	content, err := c.merged(e)
	if err != nil {
		return err
	}
	if content == nil {
		printLine(w, "%s already has %s. Nothing changed.", c.path, names.Quote(c.name))
		return nil
	}
	backup, err := c.backUp()
	if err != nil {
		return fmt.Errorf("%s is left alone, since it could not be backed up: %w", c.path, err)
	}
	if err := jsonedit.ReplaceFile(c.path, content, c.mode); err != nil {
		return fmt.Errorf("writing %s: %w", c.path, err)
	}
	if c.old == nil {
		printLine(w, "Added %s to %s", names.Quote(c.name), c.path)
	} else {
		printLine(w, "Updated %s in %s (--name adds a second server instead)", names.Quote(c.name), c.path)
	}
	if backup != "" {
		printLine(w, "The earlier file is kept as %s", backup)
	}
	if before := c.old.user(); before != "" && e.user() == "" {
		printLine(w, "It no longer runs as %s. Pass --user again to keep that.", names.Quote(before))
	}
	return nil
}

// backUp returns the path of a copy of the file, or "" for an empty one. It replaces no earlier copy.
func (c *config) backUp() (string, error) {
	if len(c.content) == 0 {
		return "", nil
	}
	for n := 1; ; n++ {
		path := c.path + ".postern-backup"
		if n > 1 {
			path += fmt.Sprint("-", n)
		}
		if err := jsonedit.CreateFile(path, c.content, c.mode); !errors.Is(err, fs.ErrExist) {
			if err == nil {
				err = os.Chmod(path, c.mode) // whatever the umask
			}
			return path, err
		}
		if kept, err := os.ReadFile(path); err == nil && bytes.Equal(kept, c.content) {
			return path, nil
		}
	}
}
