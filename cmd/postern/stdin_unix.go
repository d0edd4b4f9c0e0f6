//go:build unix

package main

import (
	"os"
	"syscall"
)

// nonblockingStdin returns standard input such that a wait for it holds no thread, and a function that undoes
// this. Otherwise each request would be handed to a second thread, whose waking takes longer than a read.
func nonblockingStdin() (in *os.File, restore func()) {
	info, err := os.Stdin.Stat()
	if err != nil || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) == 0 {
		return os.Stdin, func() {}
	}
	for _, out := range []*os.File{os.Stdout, os.Stderr} { // the mode would be theirs too
		if other, err := out.Stat(); err != nil || os.SameFile(info, other) {
			return os.Stdin, func() {}
		}
	}
	fd, err := syscall.Dup(syscall.Stdin)
	if err != nil {
		return os.Stdin, func() {}
	}
	syscall.CloseOnExec(fd)
	_ = syscall.SetNonblock(fd, true) // if not, reads only block
	return os.NewFile(uintptr(fd), os.Stdin.Name()), func() { _ = syscall.SetNonblock(syscall.Stdin, false) }
}
