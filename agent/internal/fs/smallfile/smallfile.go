// Package smallfile reads files of settings that a command may have replaced by a pipe, a
// device or a huge file.
package smallfile

import (
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

// Read returns the content of a regular file, and never waits for a pipe. If the file has more
// than limit bytes, it returns the first limit of them and syscall.EFBIG.
func Read(path string, limit int64) (string, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return "", fs.ErrInvalid
	}
	var content strings.Builder
	content.Grow(int(min(info.Size(), limit)))
	if _, err = io.Copy(&content, io.LimitReader(file, limit)); err == nil && info.Size() > limit {
		err = syscall.EFBIG
	}
	return content.String(), err
}
