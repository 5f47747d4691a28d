package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

const (
	// MaxSize is the most that a log's two files hold together.
	MaxSize = 16 << 20
	// rotationMargin is room for the lines that writers add just as a file fills.
	rotationMargin = 512 << 10
)

// fileNames are the two files of a log. A rotation renames the current one over the older one.
type fileNames struct{ current, older string }

// appender adds lines of JSON to a log that other processes may write too. It is not safe for
// concurrent use.
type appender struct {
	dir      string
	names    fileNames
	rotateAt int64

	file *os.File
	line bytes.Buffer
	end  int64 // the file's size after this appender's last line
}

func newAppender(dir string, names fileNames) appender {
	return appender{dir: dir, names: names, rotateAt: MaxSize/2 - rotationMargin}
}

func (a *appender) write(line any) error {
	size, err := a.openWithRoom()
	if err != nil {
		return err
	}
	a.line.Reset()
	if size != a.end && size > 0 { // The last line is not ours, and may be torn.
		var last [1]byte
		if _, err := a.file.ReadAt(last[:], size-1); err == nil && last[0] != '\n' {
			a.line.WriteByte('\n')
		}
	}
	encoder := json.NewEncoder(&a.line)
	encoder.SetEscapeHTML(false) // People read and grep commands, with their && and >.
	if err := encoder.Encode(line); err != nil {
		return err
	}
	// The line goes out in one write, so that O_APPEND keeps other processes' lines from
	// splitting it.
	n, err := a.file.Write(a.line.Bytes())
	if err == nil {
		a.end = size + int64(n)
	}
	return err
}

// openWithRoom opens the current file, rotating it if it is full, and returns its size. Only a
// full file is ever renamed, so the same check notices that another process has rotated the
// file.
func (a *appender) openWithRoom() (size int64, err error) {
	for {
		if a.file == nil {
			if a.file, err = os.OpenFile(filepath.Join(a.dir, a.names.current), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600); err != nil {
				return 0, err
			}
		}
		var stat unix.Stat_t
		switch err = unix.Fstat(int(a.file.Fd()), &stat); {
		case err != nil, stat.Nlink == 0:
		case stat.Size < a.rotateAt:
			return stat.Size, nil
		default:
			err = a.rotate()
		}
		a.closeFile()
		if err != nil {
			return 0, err
		}
	}
}

// rotate renames the full file, unless another writer already has.
func (a *appender) rotate() error {
	// The lock is on the file that we have open, even if that has been renamed.
	lock := flock.New(fmt.Sprintf("/proc/self/fd/%d", a.file.Fd()), flock.SetFlag(os.O_RDWR))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	full, err := a.file.Stat()
	if err != nil {
		return err
	}
	current, err := os.Stat(a.file.Name())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil || !os.SameFile(full, current):
		return err
	}
	return os.Rename(a.file.Name(), filepath.Join(a.dir, a.names.older))
}

func (a *appender) closeFile() {
	if a.file != nil {
		_ = a.file.Close() // Each write was checked.
	}
	a.file, a.end = nil, 0
}
