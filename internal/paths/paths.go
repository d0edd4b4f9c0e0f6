// Package paths resolves the paths that a manifest or a connection string gives.
package paths

import (
	"os"
	"path/filepath"
)

// Resolve returns the absolute path that path names when read from dir. On Windows, `\data` is
// at the top of dir's drive and `D:data` is on drive D, though neither counts as absolute.
func Resolve(dir, path string) string {
	switch {
	case filepath.IsAbs(path) || filepath.VolumeName(path) != "":
	case path != "" && os.IsPathSeparator(path[0]):
		path = filepath.VolumeName(dir) + path
	default:
		path = filepath.Join(dir, path)
	}
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}
