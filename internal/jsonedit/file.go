package jsonedit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// ReplaceFile puts all of content at path, or nothing. A file that exists keeps its mode and any link
// that leads to it. A new one gets mode, and its folders are made.
func ReplaceFile(path string, content []byte, mode fs.FileMode) error {
	if _, err := os.Lstat(path); err == nil {
		old, err := os.Stat(path)
		switch {
		case err != nil:
			return fmt.Errorf("following the link: %w", err)
		case !old.Mode().IsRegular():
			return fmt.Errorf("%q is not a regular file", path)
		case old.Mode().Perm()&0o222 == 0: // a rename would go around it
			return fmt.Errorf("%q is read-only", path)
		}
		mode = old.Mode().Perm()
		path, err = filepath.EvalSymlinks(path)
		if err != nil {
			return err
		}
	}
	return stage(path, content, mode, rename)
}

// CreateFile is ReplaceFile for a path that must be free. Otherwise it returns [fs.ErrExist].
func CreateFile(path string, content []byte, mode fs.FileMode) error {
	if _, err := os.Lstat(path); err == nil {
		return fs.ErrExist
	}
	return stage(path, content, mode, func(temp, path string) error {
		// Unlike a rename, a link fails if the file has appeared meanwhile. Not every file system has links.
		if err := os.Link(temp, path); err == nil || errors.Is(err, fs.ErrExist) {
			return err
		}
		return rename(temp, path)
	})
}

// stage writes content to a temporary file beside path, for publish to put in place.
func stage(path string, content []byte, mode fs.FileMode, publish func(temp, path string) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".postern-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(content)
	if err := errors.Join(err, temp.Chmod(mode), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return publish(temp.Name(), path)
}
