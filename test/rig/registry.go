package rig

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

// Node returns the Debian image with Node, npm and a go command that can download modules.
func Node(t testing.TB) Image {
	t.Helper()
	if runtime.GOOS != "linux" {
		Lacks(t, "Linux programs to put in an image")
	}
	const dockerfile = "images/test/Dockerfile.node"
	base := Debian(t)
	name := "bulkhead-test-node:" + digest(t, dockerfile, "images/test/Dockerfile", "images/test/debian.sh")
	defer Lock(t, "image-node")()
	if !HasImage(name) {
		const pack = `tar -cf tools.tar -C "$1" --transform 's,^,node/,S' --exclude='*.a' --exclude='lib*san.so*' bin/node bin/npm lib
			tar -rhf tools.tar -C "$(go env GOROOT)" --transform 's,^,go/,' VERSION go.env bin/go
			mkdir -p go/pkg/tool && tar -rf tools.tar go/pkg`
		cmd := exec.Command("sh", "-ec", pack, "sh", filepath.Dir(filepath.Dir(Conda(t, "nodejs=22", "node"))))
		cmd.Dir = t.TempDir()
		Output(t, cmd)
		Build(t, "--tag", name, "--build-arg", "BASE="+base.Name, "--file", filepath.Join(Repository(t), dockerfile), cmd.Dir)
	}
	return Image{Name: name}
}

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

// Registry returns the routes of a mock registry. A write fails only if the client has gone, so none is checked.
//
//	/npm/    has version 1.0.0 of every package, which exports its name
//	/go/     has the module example.com/lib at v1.0.0
//	/zeros/N has N bytes
func Registry() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("/npm/{name}", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"name": %[1]q, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": %[1]q, "version": "1.0.0", "dist": {"tarball": %q}}}}`,
			r.PathValue("name"), "https://"+r.Host+r.URL.Path+"/-/1.0.0.tgz")
	})
	mux.HandleFunc("/npm/{name}/-/1.0.0.tgz", func(w http.ResponseWriter, r *http.Request) {
		compressed := gzip.NewWriter(w)
		defer compressed.Close()
		archive := tar.NewWriter(compressed)
		defer archive.Close()
		for _, file := range [][2]string{{"package.json", `{"name": %q, "version": "1.0.0"}`}, {"index.js", "module.exports = %q"}} {
			content := fmt.Sprintf(file[1], r.PathValue("name"))
			_ = archive.WriteHeader(&tar.Header{Name: "package/" + file[0], Mode: 0o644, Size: int64(len(content))})
			fmt.Fprint(archive, content)
		}
	})
	mux.HandleFunc("/go/example.com/lib/@v/{file}", func(w http.ResponseWriter, r *http.Request) {
		const goMod = "module example.com/lib\n"
		switch r.PathValue("file") {
		case "v1.0.0.info":
			fmt.Fprint(w, `{"Version": "v1.0.0"}`)
		case "v1.0.0.mod":
			fmt.Fprint(w, goMod)
		default:
			archive := zip.NewWriter(w)
			defer archive.Close()
			file, _ := archive.Create("example.com/lib@v1.0.0/go.mod")
			fmt.Fprint(file, goMod)
		}
	})
	mux.HandleFunc("/zeros/{size}", func(w http.ResponseWriter, r *http.Request) {
		left, err := strconv.Atoi(r.PathValue("size"))
		w.Header().Set("Content-Length", strconv.Itoa(left))
		for chunk := make([]byte, 64<<10); left > 0 && err == nil; left -= len(chunk) {
			_, err = w.Write(chunk[:min(left, len(chunk))])
		}
	})
	return mux
}
