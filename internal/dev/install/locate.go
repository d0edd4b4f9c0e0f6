package install

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

// A target is the file in which an entry belongs.
type target struct {
	path string
	// project and file are the folder that path is in, and its name from there. Both are "" for a file of the user's own.
	project, file string
}

// target returns the user's own file if the client has one, unless inProject.
func (c Client) target(inProject bool) (target, error) {
	if c.userFile != nil && !inProject {
		path, err := c.userFile()
		return target{path: path}, err
	}
	if c.projectFiles == nil {
		return target{}, fmt.Errorf("%s does not reliably start a server in the project, so it takes no --project", c.Name)
	}
	dir, err := os.Getwd()
	if err != nil {
		return target{}, fmt.Errorf("locating the client's configuration: %w", err)
	}
	at := slices.IndexFunc(c.projectFiles, func(file string) bool { return exists(filepath.Join(dir, file)) })
	file := c.projectFiles[max(at, 0)]
	if home, _ := os.UserHomeDir(); sameFile(home, dir) { // where the same name is the file for every project
		return target{path: filepath.Join(dir, file)}, nil
	}
	return target{path: filepath.Join(dir, file), project: dir, file: file}, nil
}

func joinTo(dir func() (string, error), name string) func() (string, error) {
	return func() (string, error) {
		base, err := dir()
		if err != nil {
			return "", fmt.Errorf("locating the client's configuration: %w", err)
		}
		return filepath.Abs(filepath.Join(base, filepath.FromSlash(name)))
	}
}

func claudeDir() (string, error) {
	if runtime.GOOS == "windows" {
		if dir := packagedClaudeDir(os.Getenv("LOCALAPPDATA")); dir != "" {
			return dir, nil
		}
	}
	return joinTo(os.UserConfigDir, "Claude")()
}

// packagedClaudeDir returns the folder that Windows shows the Microsoft Store's build in place of %APPDATA%\Claude, or "".
// A file there hides the usual one. Until there is one, the build reads the usual one.
func packagedClaudeDir(localAppData string) string {
	packages := filepath.Join(localAppData, "Packages")
	entries, _ := os.ReadDir(packages) // with no such folder, there is no such build
	found := ""
	for _, entry := range entries {
		if matches, _ := filepath.Match("Claude_*", entry.Name()); matches {
			dir := filepath.Join(packages, entry.Name(), "LocalCache", "Roaming", "Claude")
			if exists(filepath.Join(dir, claudeFile)) {
				return dir
			}
			found = dir
		}
	}
	if exists(filepath.Join(os.Getenv("APPDATA"), "Claude", claudeFile)) { // whose servers a new file would hide
		return ""
	}
	return found
}

func zedDir() (string, error) {
	switch runtime.GOOS {
	case "darwin":
		return joinTo(os.UserHomeDir, ".config/zed")()
	case "windows":
		return joinTo(os.UserConfigDir, "Zed")()
	}
	return joinTo(os.UserConfigDir, "zed")()
}

// windsurfDir is the folder of Devin Desktop, as Windsurf is now called, unless only an older build has made its own.
func windsurfDir() (string, error) {
	config := os.UserConfigDir
	if runtime.GOOS == "darwin" {
		config = variableOr("XDG_CONFIG_HOME", ".config")
	}
	present, err := joinTo(config, "devin")()
	if former, _ := joinTo(os.UserHomeDir, ".codeium/windsurf")(); exists(former) && !exists(present) {
		return former, nil
	}
	return present, err
}

// variableOr gives the folder that a variable names, else one in the user's home.
func variableOr(variable, inHome string) func() (string, error) {
	return func() (string, error) {
		if dir := os.Getenv(variable); dir != "" {
			return dir, nil
		}
		return joinTo(os.UserHomeDir, inHome)()
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
