package watch

import "os"

func stampOf(path string) stamp {
	file, err := os.Stat(path)
	if err != nil {
		return stamp{}
	}
	return stamp{size: file.Size(), modified: file.ModTime().UnixNano(), changed: file.ModTime().UnixNano()}
}
