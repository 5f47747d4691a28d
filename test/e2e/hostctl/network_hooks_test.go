package hostctl

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"bulkhead/test/rig"
)

func TestHooksRunBeforeTheCutUntilAModelHasBeenThere(t *testing.T) {
	t.Parallel()
	m, n := newMachine(t, rig.DevcontainerEnvironment).withInternet(rig.Debian(t))
	g, name := newGateway(t), unique("hooks")
	config := func(more string) string {
		return fmt.Sprintf(`{"image": %q, "runArgs": ["--network=%s", "--dns=%s"], "postCreateCommand": "bash hook.sh",
			"postStartCommand": "curl -sm 2 --noproxy localhost -x ${https_proxy:-localhost:1} %s/zeros/7 | wc -c >started"%s}`, m.image, g.network, g.address, n.registry.URL, more)
	}
	folder := m.project(name, map[string]string{configPath: config(""), "hook.sh": g.probe()})
	m.forget(name)
	first := m.run("up", folder, "--trust", "--allow", n.registry.Host)
	rig.Contains(t, first.String(), "hooks run with the network open", "is cut, except for")
	equal(t, "requests from the first hook", g.requests.Load(), 1)
	packets := g.packets.Load()
	if packets < 2 {
		t.Errorf("the first hook sent %d packets, and should have sent one itself and some by DNS", packets)
	}
	stillCut := func(when string) {
		t.Helper()
		m.try(name, g.probe())
		equal(t, "interfaces "+when, m.sh(name, listInterfaces), "lo")
		equal(t, "requests and packets "+when, [2]int64{g.requests.Load(), g.packets.Load()}, [2]int64{1, packets})
		equal(t, "what postStartCommand downloaded "+when, read(t, folder, "started"), "7\n")
		must(t, os.Remove(filepath.Join(folder, "started")))
	}
	stillCut("at first")
	m.ok("stop", name)
	m.ok("start", name)
	stillCut("after a start")

	container := m.status(name).Container
	rig.Docker(t, "restart", container) // This leaves the agent down.
	equal(t, "a download after Docker's own restart", m.sh(name, "curl -s "+n.registry.URL+"/zeros/7 | wc -c"), "7")
	rig.Docker(t, "network", "disconnect", "none", container)
	rig.Docker(t, "network", "connect", g.network, container)
	m.fails(notRun, "is on a network", "exec", name, "--", "true")
	m.ok("start", name)
	stillCut("after someone connected it")

	// The container is lost, and the model has changed the hook's script and the build.
	rig.Docker(t, "rm", "--force", container)
	write(t, folder, map[string]string{"hook.sh": g.probe() + "; touch hook-ran", configPath: config(`, "containerEnv": {"A": "b"}`)})
	m.fails(refused, "has changed since a model worked here", "up", folder)
	rig.Contains(t, m.ok("up", folder, "--trust"), n.registry.Host)
	equal(t, "the changed hook ran", exists(filepath.Join(folder, "hook-ran")), true)
	stillCut("after a rebuild")
}

func TestComposeServicesThatShareANetworkAreCutTogether(t *testing.T) {
	t.Parallel()
	m, name := newMachine(t, rig.DevcontainerEnvironment), unique("cut")
	m, _ = m.withCompose()
	service := "    pull_policy: never\n    init: true\n    volumes: ['..:/src']\n    image: "
	services := func(network string) map[string]string {
		return map[string]string{".devcontainer/compose.yaml": "services:\n  db:\n    command: httpd -f -p 5432 -h /src\n" + service + rig.BusyBox(t).Name +
			"\n  app:\n    command: sleep 600\n" + network + service + m.image + "\n"}
	}
	folder := m.project(name, map[string]string{configPath: `{"dockerComposeFile": "compose.yaml", "service": "app", "workspaceFolder": "/src"}`})
	write(t, folder, services(""))
	m.fails(refused, "has a network of its own", "create", folder, "--trust", "--allow=example.com")
	m.leftNothing(folder)

	write(t, folder, services("    network_mode: service:db\n"))
	m.up("create", folder, "--trust", "--allow=example.com")
	for _, id := range containersOf(t, folder) {
		equal(t, "interfaces", rig.Docker(t, "exec", id, "sh", "-c", listInterfaces), "lo")
	}
	rig.Contains(t, m.sh(name, "curl -s --retry 9 --retry-connrefused localhost:5432/note.txt"), "written on the host")
}
