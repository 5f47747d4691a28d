package network

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"testing"
	"time"

	"bulkhead/internal/contract"
)

func TestADeniedNameIsNeitherResolvedNorDialled(t *testing.T) {
	f := newFixture(t, httptest.NewTLSServer(echo), "example.com")
	contains(t, f.get("https://other.example.com/"), "Forbidden")
	contains(t, f.get("http://example.com:8080/"), "403", "`hostctl net allow example.com:8080 box`")
	contains(t, f.take(&f.notices), "other.example.com:443 was denied", "`hostctl net allow other.example.com box`")
	equal(t, "resolved and dialled", f.take(&f.resolved)+f.take(&f.dialled), "")
	record, err := f.list.Record().Load()
	must(t, err)
	equal(t, "denials", len(record.DeniedSince(nil)), 2)

	contains(t, f.get("https://example.com/a"), "200 OK example.com/a")
	equal(t, "resolved", f.take(&f.resolved), "example.com")
	equal(t, "dialled", f.take(&f.dialled), publicAddress+":443")
}

func TestOnlyARuleWithHostAndPortReachesAnAddressThatIsNotPublic(t *testing.T) {
	for _, address := range []string{
		"127.0.0.1", "10.1.2.3", "172.17.0.1", "192.168.1.1", "169.254.0.9", "100.64.0.1", "0.0.0.0", "224.0.0.1", "255.255.255.255",
		"::1", "::", "fe80::1", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "::10.0.0.1",
	} {
		f := newFixture(t, httptest.NewServer(echo), "*.example.com", "*.example.com:80", "a.example.com", "named.example.com:80")
		f.answers["a.example.com"], f.answers["named.example.com"] = []string{address}, []string{address}
		f.answers["mixed.example.com"] = []string{address, publicAddress}
		contains(t, f.get("http://a.example.com/"), "403", "private", "`hostctl net allow a.example.com:80 box`")
		contains(t, f.get("https://a.example.com/"), "Forbidden")
		contains(t, f.get("http://mixed.example.com/"), "200")
		equal(t, "dialled for "+address, f.take(&f.dialled), publicAddress+":80")
		contains(t, f.get("http://named.example.com/"), "200")
	}
}

func TestARedirectIsCheckedLikeAnyOtherRequest(t *testing.T) {
	f := newFixture(t, httptest.NewServer(echo), "example.com")
	contains(t, f.get("http://example.com/redirect?http://other.example/"), "403", "other.example:80")
	equal(t, "resolved", f.take(&f.resolved), "example.com")
}

func TestATunnelMustGoOnToNameItsHost(t *testing.T) {
	f := newFixture(t, httptest.NewTLSServer(echo), "example.com", "example.com:8443")
	for _, target := range []string{"example.com:443", "example.com:8443"} {
		for name, allowed := range map[string]bool{"EXAMPLE.com": true, "other.example": false, "": false} {
			err := tls.Client(f.connect(target), &tls.Config{ServerName: name, InsecureSkipVerify: true}).Handshake()
			equal(t, fmt.Sprintf("a greeting for %q at %s is passed on", name, target), err == nil, allowed)
		}
		contains(t, f.take(&f.notices), target+" was denied", "TLS greeting")
	}

	for target, want := range map[string]string{"example.com:443": "", "example.com:8443": "HTTP/1.0 400"} {
		conn := f.connect(target)
		fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
		answer, _ := io.ReadAll(conn)
		equal(t, "the answer to plain text at "+target, fmt.Sprintf("%.12s", answer), want)
	}
}

func TestPlainHTTPInATunnelReachesOnlyItsHost(t *testing.T) {
	f := newFixture(t, httptest.NewServer(echo), "example.com")
	conn := f.connect("example.com:80")
	answers := bufio.NewReader(conn)
	for _, start := range []string{"GET /a", "GET http://other.example/a"} {
		fmt.Fprint(conn, start+" HTTP/1.1\r\nHost: other.example\r\n\r\n")
		response, err := http.ReadResponse(answers, nil)
		must(t, err)
		body, _ := io.ReadAll(response.Body)
		must(t, response.Body.Close())
		equal(t, start, string(body), "example.com/a []")
	}
}

func TestAChangeOfTheRulesHoldsAtOnceAndEndsOpenConnections(t *testing.T) {
	f := newFixture(t, httptest.NewServer(echo))
	contains(t, f.get("http://example.com:81/"), "403")
	f.change(func(p *Policy) { p.Rules = parseRules(t, "example.com:81") })
	contains(t, f.do(http.MethodPost, "http://example.com:81/", "upload"), "200", "upload")
	conn := f.connect("example.com:81")

	f.change(func(p *Policy) { p.Rules = parseRules(t, "example.com:81", "!example.com") })
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err := io.ReadAll(conn)
	must(t, err)
	contains(t, f.get("http://example.com:81/"), "403")

	record, err := f.list.Record().Load()
	must(t, err)
	if u := record[0]; len(record) != 1 || u.Allowed != 2 || u.Denied != 2 || u.Sent < 100 || u.Received < 100 {
		t.Errorf("the record is %+v", record)
	}
}

func TestRulesThatCannotBeReadAllowNothing(t *testing.T) {
	f := newFixture(t, httptest.NewServer(echo), "example.com")
	for _, content := range []string{"{", `{"version": 2, "content": {"rules": [{"rule": "example.com"}]}}`} {
		must(t, os.WriteFile(f.list.Policy().Path, []byte(content), 0o600))
		contains(t, f.get("http://example.com/"), "502", "cannot read the rules")
	}
	must(t, f.list.Remove())
	contains(t, f.get("http://example.com/"), "403")
}

func TestTheHostsOwnProxyIsUsed(t *testing.T) {
	secure := httptest.NewTLSServer(echo)
	defer secure.Close()
	f := newFixture(t, httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != basicAuth("me", "pw") {
			w.WriteHeader(http.StatusProxyAuthRequired)
		} else if r.Method != http.MethodConnect {
			fmt.Fprint(w, "proxied ", r.URL)
		} else if server, err := net.Dial("tcp", secure.Listener.Addr().String()); err == nil {
			conn, rest, _ := http.NewResponseController(w).Hijack()
			defer server.Close()
			fmt.Fprint(conn, established)
			go func() { _, _ = io.Copy(conn, server) }()
			_, _ = io.Copy(server, rest)
		}
	})), "example.com", "private.example")
	f.client.Transport.(*http.Transport).TLSClientConfig = secure.Client().Transport.(*http.Transport).TLSClientConfig
	f.upstream = &url.URL{Scheme: "http", Host: "proxy.example:3128", User: url.UserPassword("me", "pw")}
	f.answers["example.com"], f.answers["private.example"] = nil, []string{"10.0.0.1"}

	contains(t, f.get("http://example.com/a"), "proxied http://example.com/a")
	contains(t, f.get("https://example.com/b"), "200 OK example.com/b")
	contains(t, f.get("http://private.example/"), "403")
	equal(t, "dialled", f.take(&f.dialled), "proxy.example:3128 proxy.example:3128")
}

func TestAnAgentThatOpensTooManyStreamsIsDisconnected(t *testing.T) {
	f := newFixture(t, httptest.NewServer(echo))
	for opened := range 3 * contract.MaxProxyConnections {
		if _, err := f.link.Open(); err != nil {
			if opened < contract.MaxProxyConnections {
				t.Errorf("it was disconnected after only %d streams: %v", opened, err)
			}
			return
		}
	}
	select {
	case <-f.link.CloseChan():
	case <-time.After(time.Minute):
		t.Error("the link is still open")
	}
}

func TestTheRecordIsBounded(t *testing.T) {
	var record Record
	for i := range maxDestinations + 50 {
		record.add(Usage{Destination: fmt.Sprint(i), Denied: 1})
	}
	equal(t, "the last entry", record[len(record)-1], Usage{Destination: otherDestinations, Denied: 50})
}
