package rig

import (
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

// WithHosts returns the start of a command line. The program that follows it finds these names on loopback, and asks no DNS server.
func WithHosts(t testing.TB, names ...string) []string {
	t.Helper()
	dir := Tree(t, map[string]string{"hosts": "127.0.0.1 localhost " + strings.Join(names, " ") + "\n", "nsswitch.conf": "passwd: files\nhosts: files\n"})
	prefix := []string{
		"unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-ec",
		`for file in hosts nsswitch.conf; do mount --bind "$0/$file" "/etc/$file"; done; exec "$@"`, dir,
	}
	if exec.Command(prefix[0], append(prefix[1:], "true")...).Run() != nil {
		Lacks(t, "user and mount namespaces")
	}
	return prefix
}

// Site is an HTTPS server on loopback. Its certificate is for every name under example.com.
type Site struct {
	// Host is its name and port, URL is "https://" and that, and Certificate is in PEM.
	Host, URL, Port, Certificate string
	// Connections counts those that it has accepted.
	Connections *atomic.Int64
}

// NewSite serves handler until the test ends.
func NewSite(t testing.TB, name string, handler http.Handler) Site {
	t.Helper()
	site, server := Site{Connections: new(atomic.Int64)}, httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			site.Connections.Add(1)
		}
	}
	server.StartTLS()
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	site.Port = strconv.Itoa(server.Listener.Addr().(*net.TCPAddr).Port)
	site.Host = name + ":" + site.Port
	site.URL = "https://" + site.Host
	site.Certificate = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	return site
}
