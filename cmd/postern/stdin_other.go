//go:build !unix

package main

import "os"

// nonblockingStdin returns standard input as it is: here a pipe cannot be polled.
func nonblockingStdin() (in *os.File, restore func()) { return os.Stdin, func() {} }
