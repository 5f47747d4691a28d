package smallfile

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"testing"

	"bulkhead/agent/internal/fs/roots/rootstest"
)

func TestOnlyARegularFileIsReadAndOnlyUpToTheLimit(t *testing.T) {
	t.Chdir(t.TempDir())
	rootstest.Must(t, os.WriteFile("fits", []byte("abcd"), 0o600))
	rootstest.Must(t, os.WriteFile("large", []byte("abcde"), 0o600))
	rootstest.Must(t, syscall.Mkfifo("pipe", 0o600))
	// While a pipe has a writer, a read of it waits even with O_NONBLOCK, in Go's poller.
	writer, err := os.OpenFile("pipe", os.O_RDWR, 0)
	rootstest.Must(t, err)
	defer writer.Close()

	for path, want := range map[string]struct {
		content string
		err     error
	}{
		"fits": {"abcd", nil}, "large": {"abcd", syscall.EFBIG}, "missing": {"", fs.ErrNotExist},
		"pipe": {"", fs.ErrInvalid}, "/dev/zero": {"", fs.ErrInvalid}, ".": {"", fs.ErrInvalid},
	} {
		if content, err := Read(path, 4); content != want.content || !errors.Is(err, want.err) {
			t.Errorf("%s: got %q and %v, want %q and %v", path, content, err, want.content, want.err)
		}
	}
}
