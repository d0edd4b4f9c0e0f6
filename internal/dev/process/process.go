// Package process runs a program without a shell, and leaves none of its descendants behind.
package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

// waitDelay is how long a descendant may hold the output open after the child has ended.
const waitDelay = 2 * time.Second

// Command is a program to run.
type Command struct {
	Argv           []string
	Dir            string    // a program's relative path starts here too
	Env            []string  // the whole environment, whose PATH finds the program
	Stdin          []byte    // nil is no input
	Stdout, Stderr io.Writer // each is written from a goroutine of its own, unless they are one; nil discards
}

// StartError is why a program did not start, as a sentence.
type StartError string

func (e StartError) Error() string { return string(e) }

// Run returns the exit code, which is -1 if a signal ended the program. When ctx ends it kills the
// process tree and returns ctx's error. Any other error is a StartError.
func (c Command) Run(ctx context.Context) (int, error) {
	program, err := c.Find()
	if err != nil {
		return -1, err
	}
	cmd := exec.CommandContext(ctx, program, c.Argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = c.Dir, c.Stdout, c.Stderr, waitDelay
	cmd.Env = append([]string{}, c.Env...) // nil would inherit everything
	if c.Stdin != nil {
		cmd.Stdin = bytes.NewReader(c.Stdin)
	}
	sweep, err := start(cmd)
	if err != nil {
		if ctx.Err() != nil {
			return -1, ctx.Err()
		}
		return -1, StartError(fmt.Sprintf("The program %q did not start: %v.", c.Argv[0], err))
	}
	defer sweep()
	if err := cmd.Wait(); err != nil && !errors.Is(err, exec.ErrWaitDelay) && ctx.Err() != nil {
		return -1, ctx.Err()
	}
	return cmd.ProcessState.ExitCode(), nil
}

// Find returns the program's path, or a StartError.
func (c Command) Find() (string, error) {
	path, err := c.lookUp()
	if err == nil && !runsWithoutShell(path) {
		return "", StartError(fmt.Sprintf("The program %q is the script %s, which Windows would run through a shell. "+
			"Name an .exe, such as node or php, with the script that it runs as an argument.", c.Argv[0], path))
	}
	return path, err
}

func (c Command) lookUp() (string, error) {
	if len(c.Argv) == 0 || c.Argv[0] == "" {
		return "", StartError("The command names no program.")
	}
	name := c.Argv[0]
	if filepath.Base(name) != name {
		path := name
		if !filepath.IsAbs(path) {
			path, _ = filepath.Abs(filepath.Join(c.Dir, name))
		}
		if found, err := exec.LookPath(path); err == nil {
			return found, nil
		}
		return "", StartError(fmt.Sprintf("The program %q was not found, or is not executable.", name))
	}
	search := searchPath(c.Env)
	for _, dir := range filepath.SplitList(search) {
		if found, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return found, nil
		}
	}
	return "", StartError(fmt.Sprintf("The program %q was not found on PATH (%s).", name, search))
}

func searchPath(env []string) string {
	for _, pair := range slices.Backward(env) {
		if key, value, _ := strings.Cut(pair, "="); fold(key) == "PATH" {
			return value
		}
	}
	return ""
}

// FirstOnPath returns an environment whose PATH starts with dirs.
func FirstOnPath(env, dirs []string) []string {
	if len(dirs) == 0 {
		return env
	}
	return append(slices.Clip(env), "PATH="+strings.Join(slices.Concat(dirs, filepath.SplitList(searchPath(env))), string(filepath.ListSeparator)))
}

// Environment returns this process's variables without POSTERN_* and those named in secret, plus those in set.
func Environment(secret []string, set map[string]string) []string {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		key = fold(key)
		// PWD would name the wrong folder.
		return key == "PWD" || strings.HasPrefix(key, "POSTERN_") || slices.ContainsFunc(secret, func(s string) bool { return fold(s) == key })
	})
	for _, key := range slices.Sorted(maps.Keys(set)) {
		env = append(env, key+"="+set[key])
	}
	return env
}

func fold(key string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(key)
	}
	return key
}
