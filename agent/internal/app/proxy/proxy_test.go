package proxy_test

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/yamux"

	"bulkhead/agent/internal/app/proxy"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// tell returns once the proxy has a notice.
func tell(link *yamux.Session, notice string) {
	stream := must(link.Open())
	fmt.Fprint(stream, notice)
	_ = stream.Close()
	must(io.ReadAll(stream))
}

// attach connects a hostctl that answers each connection with its name.
func attach(p *proxy.Proxy, name string) (link *yamux.Session, leave func()) {
	near, far := net.Pipe()
	link = must(yamux.Server(near, nil))
	var tasks sync.WaitGroup
	tasks.Go(func() { p.Attach(far) })
	tasks.Go(func() {
		for stream, err := link.Accept(); err == nil; stream, err = link.Accept() {
			must(stream.Read(make([]byte, 1)))
			fmt.Fprint(stream, name)
			_ = stream.Close()
		}
	})
	tell(link, "")
	return link, func() { _ = link.Close(); tasks.Wait() }
}

func TestTheOldestHostctlServesAndWithoutOneTheAnswerSaysWhatToRun(t *testing.T) {
	p, listener := &proxy.Proxy{Workspace: "box"}, must(net.Listen("tcp", "127.0.0.1:0"))
	var serving sync.WaitGroup
	t.Cleanup(serving.Wait)
	serving.Go(func() { _ = p.Serve(t.Context(), listener) })
	expect := func(want string) {
		t.Helper()
		conn := must(net.Dial("tcp", listener.Addr().String()))
		defer conn.Close()
		fmt.Fprint(conn, "G")
		_ = conn.(*net.TCPConn).CloseWrite()
		if got := string(must(io.ReadAll(conn))); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	_, leaveFirst := attach(p, "first")
	_, leaveSecond := attach(p, "second")
	expect("first")
	leaveFirst()
	expect("second")
	leaveSecond()
	expect("`hostctl net serve box`")
	if notices := p.TakeNotices(); len(notices) != 1 || !strings.Contains(notices[0], "hostctl net serve box") {
		t.Errorf("the notices are %q", notices)
	}
}

func TestTheLatestFewNoticesAreGivenOnce(t *testing.T) {
	p := &proxy.Proxy{}
	link, leave := attach(p, "")
	defer leave()
	for notice := range strings.FieldsSeq("a b c d e f g h i j j") {
		tell(link, notice)
	}
	if got := slices.Concat(p.TakeNotices(), p.TakeNotices()); strings.Join(got, "") != "cdefghij" {
		t.Errorf("got %q", got)
	}
}
