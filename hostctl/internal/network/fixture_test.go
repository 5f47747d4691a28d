package network

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/hashicorp/yamux"

	"bulkhead/internal/contract"
)

// publicAddress is never sent a packet: the fixture's dialler leads every address to one server on loopback.
const publicAddress = "203.0.113.7"

// fixture is a Proxy with a fake resolver and dialler, and the agent's end of its link.
type fixture struct {
	t      *testing.T
	list   Allowlist
	link   *yamux.Session
	client *http.Client

	mu sync.Mutex
	// answers has the addresses of the names that do not have publicAddress.
	answers                    map[string][]string
	upstream                   *url.URL
	resolved, dialled, notices []string
}

func newFixture(t *testing.T, server *httptest.Server, rules ...string) *fixture {
	t.Cleanup(server.Close)
	f := &fixture{t: t, list: Store{Dir: t.TempDir()}.For("box", "/project"), answers: map[string][]string{}}
	must(t, f.list.Policy().Create(Policy{Rules: parseRules(t, rules...)}))
	proxy := Proxy{
		Allowlist: f.list,
		Getenv:    func(name string) string { return map[string]string{"TOKEN": "s3cret", "KEY": "X-Api-Key: k3y"}[name] },
		GitLogin:  func(context.Context, string) (string, string) { return "me", "s3cret" },
		Dialer: Dialer{
			Resolve:  f.resolve,
			Upstream: func(*http.Request) (*url.URL, error) { return f.upstream, nil },
			Dial: func(_ context.Context, _, address string) (net.Conn, error) {
				f.record(&f.dialled, address)
				return net.Dial("tcp", server.Listener.Addr().String())
			},
		},
	}
	near, far := net.Pipe()
	var tasks sync.WaitGroup
	t.Cleanup(tasks.Wait)
	tasks.Go(func() { proxy.Serve(t.Context(), far, func() {}) })
	config := yamux.DefaultConfig()
	config.LogOutput = io.Discard
	f.link, _ = yamux.Client(near, config)
	tasks.Go(func() {
		for stream, err := f.link.Accept(); err == nil; stream, err = f.link.Accept() {
			notice, _ := io.ReadAll(stream)
			f.record(&f.notices, string(notice))
			_ = stream.Close()
		}
	})
	transport := server.Client().Transport.(*http.Transport).Clone()
	transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: contract.ProxyAddress})
	transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return f.link.Open() }
	f.client = &http.Client{Transport: transport}
	return f
}

// parseRules takes a leading "!" for a denial.
func parseRules(t *testing.T, texts ...string) []Rule {
	var policy Policy
	for _, text := range texts {
		text, deny := strings.CutPrefix(text, "!")
		rule, err := ParseRule(text)
		must(t, err)
		rule.Deny = deny
		policy.Add(rule)
	}
	return policy.Rules
}

func (f *fixture) resolve(_ context.Context, _, host string) (found []netip.Addr, err error) {
	f.record(&f.resolved, host)
	if address, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{address}, nil
	}
	answers, ok := f.answers[host]
	if !ok {
		answers = []string{publicAddress}
	} else if len(answers) == 0 {
		return nil, errors.New("no such host")
	}
	for _, answer := range answers {
		found = append(found, netip.MustParseAddr(answer))
	}
	return found, nil
}

func (f *fixture) record(list *[]string, entry string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	*list = append(*list, entry)
}

// take returns a list's entries on one line, and empties it.
func (f *fixture) take(list *[]string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer func() { *list = nil }()
	return strings.Join(slices.DeleteFunc(*list, func(entry string) bool { return entry == "" }), " ")
}

func (f *fixture) change(change func(*Policy)) { must(f.t, f.list.Policy().Update(change)) }

// do returns the status and the body of the answer, or the error.
func (f *fixture) do(method, address, body string, header ...string) string {
	request, err := http.NewRequest(method, address, strings.NewReader(body))
	must(f.t, err)
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := f.client.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.Status + " " + response.Header.Get("Set-Cookie") + string(text)
}

func (f *fixture) get(address string) string { return f.do(http.MethodGet, address, "") }

// connect opens a tunnel, which must be allowed.
func (f *fixture) connect(target string) net.Conn {
	conn, err := f.link.Open()
	must(f.t, err)
	e, _ := parseEndpoint(target)
	rest, err := askForTunnel(conn, e, nil)
	must(f.t, err)
	return bufferedConn{conn, rest}
}

// echo answers with what it was asked. At /redirect, it redirects to the query.
var echo = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "/redirect") {
		http.Redirect(w, r, r.URL.RawQuery, http.StatusFound)
		return
	}
	body, _ := io.ReadAll(r.Body)
	if r.Header.Get("Authorization") != "" {
		w.Header().Set("Set-Cookie", "session=1")
	}
	_, _ = io.WriteString(w, r.Host+r.URL.RequestURI()+" ["+r.Header.Get("Authorization")+r.Header.Get("X-Api-Key")+"]"+string(body))
})

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in %q", want, got)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}
