package daemon

import (
	"net"
	"os"
	"strings"
	"testing"

	"bulkhead/agent/internal/app/statedir"
	"bulkhead/agent/internal/fs/roots/rootstest"
	"bulkhead/internal/fault"
)

func TestAUserIsANameOrIDsThatTheKernelTakesAsTheyAre(t *testing.T) {
	for spec, want := range map[string][2]int{"root": {0, 0}, "root:7": {0, 7}, "54321": {54321, 54321}, "54321:7": {54321, 7}} {
		if user, err := LookupUser(spec); err != nil || [2]int{user.UID, user.GID} != want {
			t.Errorf("%s is %+v, %v", spec, user, err)
		}
	}
	for _, spec := range []string{"no-such-user", "-1", "1:", ":1", "1:-1", "4294967296", "1:4294967296"} {
		if user, err := LookupUser(spec); fault.CodeOf(err) != fault.InvalidSetting {
			t.Errorf("%s is %+v, %v", spec, user, err)
		}
	}
}

func TestTheSocketWorksInADirectoryOfAnyDepth(t *testing.T) {
	dir := statedir.Dir(t.TempDir() + strings.Repeat("/deep", 40))
	rootstest.Must(t, dir.Prepare())
	socket, err := bindSocket(dir)
	rootstest.Must(t, err)
	defer socket.Close()
	conn, err := withSocketAddress(dir, func(at *net.UnixAddr) (*net.UnixConn, error) { return net.DialUnix("unix", nil, at) })
	rootstest.Must(t, err)
	rootstest.Must(t, conn.Close())
}

func TestAStartBeginsANewLogOnlyPastItsSize(t *testing.T) {
	for size, kept := range map[int]int64{maxLogSize: maxLogSize, maxLogSize + 1: 0} {
		dir := statedir.Dir(t.TempDir())
		rootstest.Must(t, os.WriteFile(dir.Join(logFile), make([]byte, size), 0o600))
		log, logSize, err := openLog(dir)
		rootstest.Must(t, err)
		rootstest.Must(t, log.Close())
		if _, err := os.Stat(dir.Join(logFile + ".1")); logSize != kept || (err == nil) != (kept == 0) {
			t.Errorf("of %d bytes, %d are still in the log; the older log: %v", size, logSize, err)
		}
	}
}
