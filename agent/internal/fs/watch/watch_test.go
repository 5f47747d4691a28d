package watch

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"bulkhead/agent/internal/fs/roots/rootstest"
)

func TestBothReadingsOfTheMapsFindJustTheWritableOnes(t *testing.T) {
	dir := t.TempDir()
	for name, how := range map[string][2]int{
		"written \n": {unix.PROT_WRITE, unix.MAP_SHARED}, "read": {unix.PROT_READ, unix.MAP_SHARED}, "private": {unix.PROT_WRITE, unix.MAP_PRIVATE},
	} {
		file, err := os.Create(dir + "/" + name)
		rootstest.Must(t, err)
		memory, err := unix.Mmap(int(file.Fd()), 0, 1, how[0], how[1])
		rootstest.Must(t, errors.Join(err, file.Close()))
		t.Cleanup(func() { rootstest.Must(t, unix.Munmap(memory)) })
	}
	text, err := os.ReadFile("/proc/self/maps")
	rootstest.Must(t, err)
	queried, err := writableMaps("/proc/self")
	rootstest.Must(t, err)
	w := Writers{Tops: []string{dir}}
	for _, got := range [][]string{queried, parseMaps(string(text))} {
		if got = slices.DeleteFunc(got, func(path string) bool { return !w.wants(path) }); !slices.Equal(got, []string{dir + "/written \n"}) {
			t.Errorf("found %q", got)
		}
	}
}

func TestAWriterIsReportedUntilJustAfterItsExit(t *testing.T) {
	dir := t.TempDir()
	file, err := os.Create(dir + "/held")
	rootstest.Must(t, err)
	cmd := exec.Command("cat")
	cmd.Stdout = file
	input, err := cmd.StdinPipe()
	rootstest.Must(t, errors.Join(err, cmd.Start(), file.Close()))
	w := Writers{Tops: []string{dir}}
	check := func(when string, want ...string) {
		var got []string
		if w.Changes(func(path string) { got = append(got, path) }); !slices.Equal(got, want) {
			t.Errorf("%s, it reports %q", when, got)
		}
	}
	check("while it runs", file.Name())
	rootstest.Must(t, errors.Join(input.Close(), cmd.Wait()))
	check("after its exit", file.Name())
	check("later")
}

func TestOnlyALocalFileSystemIsReliable(t *testing.T) {
	if Reliable("/proc") || !Reliable("/dev/shm") {
		t.Errorf("/proc is reliable: %v; /dev/shm is: %v", Reliable("/proc"), Reliable("/dev/shm"))
	}
}
