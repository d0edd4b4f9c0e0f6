//go:build unix

package watch

import "golang.org/x/sys/unix"

func stampOf(path string) stamp {
	var file unix.Stat_t
	if unix.Stat(path, &file) != nil {
		return stamp{}
	}
	//nolint:unconvert // a device's type differs between systems
	return stamp{device: uint64(file.Dev), inode: file.Ino, size: file.Size, modified: file.Mtim.Nano(), changed: file.Ctim.Nano()}
}
