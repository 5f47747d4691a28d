package bench

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"bulkhead/internal/contract"
	"bulkhead/test/rig"
)

// BenchmarkHostctlAllowlist compares a workspace that has an allowlist with a container on the host's
// own network. The registry is on loopback, so no latency hides the proxy's cost.
func BenchmarkHostctlAllowlist(b *testing.B) {
	const packages, streamed = 200, 200_000_000
	e, site := newDockerFixture(b), rig.NewSite(b, "registry.example.com", rig.Registry())
	var dependencies []string
	for i := range packages {
		dependencies = append(dependencies, fmt.Sprintf(`"small-%d": "1.0.0"`, i))
	}
	e.image, e.env = rig.Node(b).Name, append(e.env, "NO_PROXY=.example.com")
	e.folder = rig.Tree(b, map[string]string{"ca.pem": site.Certificate, "package.json": `{"dependencies": {` + strings.Join(dependencies, ",") + "}}"})
	e.run("create", e.folder, "--name", e.name, "--image", e.image, "--allow", site.Host)
	b.Cleanup(func() { e.run("delete", e.name) })
	rig.Docker(b, "run", "--detach", "--init", "--pull=never", "--name", e.name, "--network=host", "--add-host=registry.example.com:127.0.0.1",
		"--volume", e.folder+":/work", "--workdir=/work", e.image, "sleep", "3600")
	argv := append(rig.WithHosts(b, "registry.example.com"), e.hostctl, "net", "serve", e.name)
	serve := exec.Command(argv[0], argv[1:]...)
	serve.Env = e.env
	rig.Background(b, serve)

	proxied, open := []string{"bulkhead-" + e.name, "env"}, []string{e.name}
	proxied = append(proxied, contract.ProxyEnv()...)
	command := func(container []string, script string) *exec.Cmd {
		return exec.Command("docker", slices.Concat([]string{"exec"}, container, []string{"sh", "-ec", script})...)
	}
	timed := func(b *testing.B, name string, container []string, script string, want int) Contender {
		return Timed(name, 1, func() { rig.Contains(b, rig.Output(b, command(container, script)), strconv.Itoa(want)) })
	}
	const curl = "curl -sf --cacert ca.pem -o /dev/null -w '%{size_download}' "
	rig.Until(b, "the proxy to answer", func() bool { return command(proxied, curl+site.URL+"/zeros/1").Run() == nil })

	b.Run("Stream", func(b *testing.B) {
		size := strconv.Itoa(streamed)
		Compare(b, "One stream of 200 MB into the container", Milliseconds, 7,
			Timed("docker exec -i", 1, func() {
				rig.Contains(b, rig.Output(b, exec.Command("sh", "-c", `head -c "$0" /dev/zero | docker exec -i "$1" wc -c`, size, e.name)), size)
			}),
			timed(b, "HTTPS on an open network", open, curl+site.URL+"/zeros/"+size, streamed),
			timed(b, "HTTPS through the allowlist", proxied, curl+site.URL+"/zeros/"+size, streamed))
	})
	b.Run("Install", func(b *testing.B) {
		install := `dir=$(mktemp -d); cp package.json ca.pem $dir; cd $dir
			npm install --silent --cache=cache --cafile=ca.pem --registry=` + site.URL + `/npm/; ls node_modules | wc -l`
		Compare(b, "npm install of 200 small packages, with an empty cache", Milliseconds, 7,
			timed(b, "allowlist", proxied, install, packages), timed(b, "open network", open, install, packages))
	})
}
