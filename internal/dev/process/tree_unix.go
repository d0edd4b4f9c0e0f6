//go:build unix

package process

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// runsWithoutShell reports whether a file starts without a shell that would interpret its arguments.
func runsWithoutShell(string) bool { return true }

// start starts cmd in a session of its own, which makes it a group's leader and keeps it off the
// terminal. sweep kills what is left of the group.
func start(cmd *exec.Cmd) (sweep func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	sweep = func() {
		for _, pid := range append(descendants(cmd.Process.Pid), -cmd.Process.Pid) {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended by itself
		}
	}
	cmd.Cancel = func() error {
		sweep()
		return nil
	}
	return sweep, cmd.Start()
}

// descendants returns the members of a session and all their descendants, so also those that left the
// leader's group. It is empty on a system without Linux's /proc.
func descendants(session int) []int {
	var found []int
	children := map[string][]int{}
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range files {
		stat, _ := os.ReadFile(file)
		// After the name come the state, parent, group and session.
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		pid, err := strconv.Atoi(filepath.Base(filepath.Dir(file)))
		switch {
		case err != nil || len(fields) < 4:
		case fields[3] == strconv.Itoa(session):
			found = append(found, pid)
		default:
			children[fields[1]] = append(children[fields[1]], pid)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[strconv.Itoa(found[i])]...)
	}
	return found
}
