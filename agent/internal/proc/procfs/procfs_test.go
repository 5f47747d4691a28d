package procfs_test

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"bulkhead/agent/internal/proc/procfs"
)

func writeStat(t *testing.T, fs procfs.FS, pid int, line string) {
	t.Helper()
	dir := filepath.Join(string(fs), strconv.Itoa(pid))
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(dir+"/stat", []byte(line), 0o644)); err != nil {
		t.Fatal(err)
	}
}

func statLine(pid, parent int, name string) string {
	return fmt.Sprintf("%d (%s) S %d 7 8 0 -1 4194304 1 0 0 0 30 20 0 0 20 0 3 0 4242 1000 5 18446744073709551615 0\n", pid, name, parent)
}

func pids(ps []procfs.Process) []int {
	var list []int
	for _, p := range ps {
		list = append(list, p.PID)
	}
	return list
}

func TestANameCannotDisguiseTheOtherFields(t *testing.T) {
	fs := procfs.FS(t.TempDir())
	for _, name := range []string{"cc1plus", "a) Z 1 1 (b", "two\nlines", ""} {
		writeStat(t, fs, 9, statLine(9, 6, name))
		want := procfs.Process{
			ID: procfs.ID{PID: 9, Start: 4242}, Name: name, State: procfs.Sleeping, Parent: 6, Group: 7, Session: 8,
			Foreground: -1, Threads: 3, CPU: 500 * time.Millisecond, RSS: 5 * int64(os.Getpagesize()),
		}
		if got, err := fs.Read(9); got != want || err != nil {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestACutStatLineIsAnError(t *testing.T) {
	fs := procfs.FS(t.TempDir())
	whole := statLine(9, 6, "sh")
	for length := range len("9 (sh) S 6 7 8 0 -1 4194304 1 0 0 0 30 20 0 0 20 0 3 0 4242 1000 ") {
		writeStat(t, fs, 9, whole[:length])
		if p, err := fs.Read(9); err == nil {
			t.Errorf("%q was read as %+v", whole[:length], p)
		}
	}
}

func TestFamilyHoldsDescendantsAndNoOneElse(t *testing.T) {
	fs := procfs.FS(t.TempDir())
	for pid, parent := range map[int]int{1: 0, 10: 1, 11: 10, 12: 11, 20: 1} {
		writeStat(t, fs, pid, statLine(pid, parent, "sh"))
	}
	head, _ := fs.Read(10)
	if got := pids(fs.Tree().Subtrees(head, head)); !slices.Equal(got, []int{10, 11, 12}) {
		t.Errorf("family of 10 is %v", got)
	}
}

func TestSignalSparesAProcessThatOnlySharesThePID(t *testing.T) {
	child := exec.CommandContext(t.Context(), "sleep", "60")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	self, _ := procfs.System.Read(os.Getpid())
	children := procfs.System.Tree().Children(self)
	if !slices.Equal(pids(children), []int{child.Process.Pid}) {
		t.Fatalf("children are %v, want %d", pids(children), child.Process.Pid)
	}
	id := children[0].ID
	if err := procfs.Signal(procfs.ID{PID: id.PID, Start: id.Start - 1}, syscall.SIGKILL); !errors.Is(err, procfs.ErrGone) {
		t.Errorf("signalling the pid's earlier owner: %v", err)
	}
	if err := procfs.Signal(id, syscall.SIGTERM); err != nil {
		t.Error(err)
	}
	if err := child.Wait(); err == nil || err.Error() != "signal: terminated" {
		t.Errorf("the child ended with %v", err)
	}
	if err := procfs.Signal(id, syscall.SIGTERM); !errors.Is(err, procfs.ErrGone) {
		t.Errorf("signalling after the end: %v", err)
	}
}

func TestListeningNamesOnlyTheHoldersPorts(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	self, _ := procfs.System.Read(os.Getpid())
	want := []netip.AddrPort{netip.MustParseAddrPort(listener.Addr().String())}
	if got := procfs.System.Listening([]procfs.Process{self}); !slices.Equal(got, want) {
		t.Errorf("listening on %v, want %v", got, want)
	}
}
