package hostctl

import (
	"fmt"
	"net"
	"net/http"
	"net/http/cgi"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"bulkhead/test/rig"
)

const password = "the-login-stays-outside"

// internet is what a machine can reach: a registry, and a second server that no rule allows at first.
type internet struct {
	registry, other rig.Site
	routes          *http.ServeMux
	// repositories is the folder that the registry serves at /git/, and at /private/ to those who have the password.
	repositories string
}

// withInternet returns a machine whose hostctl finds both servers by name, and whose image trusts them and has the registry in its settings.
func (m *machine) withInternet(image rig.Image) (*machine, internet) {
	t := m.t
	n := internet{routes: rig.Registry(), repositories: t.TempDir()}
	n.registry, n.other = rig.NewSite(t, "registry.example.com", n.routes), rig.NewSite(t, "other.example.com", rig.Registry())
	git := &cgi.Handler{Path: rig.Apt(t, "git", "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + n.repositories, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=me"}}
	n.routes.Handle("/git/", http.StripPrefix("/git", git))
	n.routes.HandleFunc("/private/", func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.StripPrefix("/private", git).ServeHTTP(w, r)
	})
	n.routes.Handle("/away", http.RedirectHandler(n.other.URL+"/zeros/1", http.StatusFound))

	m = m.with("NO_PROXY=.example.com", "SSL_CERT_FILE="+filepath.Join(rig.Tree(t, map[string]string{"ca": n.registry.Certificate}), "ca"))
	m.prefix, m.image = rig.WithHosts(t, "registry.example.com", "other.example.com"), image.Name
	m.extendImage(fmt.Sprintf("RUN printf -- %q >/etc/ssl/certs/ca-certificates.crt && rm -f /etc/apt/sources.list.d/* && echo 'deb [trusted=yes] %s/apt ./' >/etc/apt/sources.list\n"+
		"ENV NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt NPM_CONFIG_REGISTRY=%[2]s/npm/ GOPROXY=%[2]s/go GOSUMDB=off", n.registry.Certificate, n.registry.URL))
	return m.with("HOSTCTL_IMAGE=" + m.image), n
}

// try runs a script as root, and returns all that it printed and how it ended.
func (m *machine) try(name, script string) string {
	return m.run("exec", name, "--user=0", "--", "bash", "-c", script).String()
}

type traffic struct {
	Destination                    string
	Allowed, Denied, ReceivedBytes int64
}

func (m *machine) traffic(name, destination string) traffic {
	all := rig.JSON[struct{ Traffic []traffic }](m.t, m.ok("net", name, "--json")).Traffic
	if i := slices.IndexFunc(all, func(entry traffic) bool { return entry.Destination == destination }); i >= 0 {
		return all[i]
	}
	return traffic{}
}

func shell(t *testing.T, session *rig.Session, command string) string {
	t.Helper()
	return session.Call(t, "shell", rig.Args{"command": command, "waitMs": rig.Patience.Milliseconds()}).String()
}

func (m *machine) coding(name string) *rig.Session {
	return rig.Stdio(m.t, m.command("mcp", name, "--tools=coding"))
}

// listInterfaces prints those that are up. A kernel can add tunnel devices that are down to every namespace.
const listInterfaces = `cd /sys/class/net; for name in *; do [ $(($(cat $name/flags 2>/dev/null || echo 0) % 2)) = 0 ] || echo $name; done`

// gateway is a Docker network of the test's own, with servers on the host's side of its bridge.
type gateway struct {
	network, address string
	// requests counts TCP requests to port 8080, and packets counts those to port 53.
	requests, packets atomic.Int64
}

func newGateway(t *testing.T) *gateway {
	g := &gateway{network: unique("bulkhead-test")}
	rig.Docker(t, "network", "create", g.network)
	t.Cleanup(func() { rig.Docker(t, "network", "rm", g.network) })
	g.address = rig.Docker(t, "network", "inspect", "--format={{(index .IPAM.Config 0).Gateway}}", g.network)
	udp, err := net.ListenPacket("udp", g.address+":53")
	if err != nil {
		rig.Lacks(t, "the right to serve DNS on a bridge's gateway (%v)", err)
	}
	tcp, err := net.Listen("tcp", g.address+":8080")
	must(t, err)
	t.Cleanup(func() { _, _ = udp.Close(), tcp.Close() })
	go func() {
		_ = http.Serve(tcp, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { g.requests.Add(1) }))
	}()
	go func() {
		const answerFlag = 0x80
		packet := make([]byte, 1500)
		for n, from, err := udp.ReadFrom(packet); err == nil; n, from, err = udp.ReadFrom(packet) {
			g.packets.Add(1)
			packet[2] |= answerFlag // The query comes back as an empty answer, so nobody waits for one.
			_, _ = udp.WriteTo(packet[:n], from)
		}
	}()
	return g
}

// probe is a script that tries the gateway by TCP, by UDP and by DNS.
func (g *gateway) probe() string {
	return strings.ReplaceAll("curl -s --noproxy '*' http://IP:8080; echo data >/dev/udp/IP/53; getent hosts name.example.com; true", "IP", g.address)
}
