package hostctl

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

func TestAnAllowlistServesTheImagesRegistriesAndNothingElse(t *testing.T) {
	t.Parallel()
	m, n := newMachine(t, rig.Offline).withInternet(rig.Node(t))
	m.git(n.repositories, "clone", "--bare", m.repository("lib", nil), "lib.git")
	n.routes.HandleFunc("/apt/Packages", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "Package: greeter\nVersion: 1\nArchitecture: all\nFilename: greeter.deb\n")
	})
	folder := m.project(unique("allow"), map[string]string{".npmrc": "@mine:registry=" + n.other.URL + "/npm/\n"})
	name := m.up("up", folder, "--shell", "--allow=npm", "--allow=go", "--allow=apt").Name
	rules := m.ok("net", name)
	if strings.Count(rules, n.registry.Host) != 3 || strings.Contains(rules, "other") {
		t.Errorf("want the image's registry for each ecosystem, and not the project's: %s", rules)
	}
	m.fails(notFound, "no cargo", "net", "allow", "cargo", name)
	rig.Contains(t, rig.Run(t, exec.Command("docker", "exec", "bulkhead-"+name, "curl", "-sx", "127.0.0.1:3129", "http://registry.example.com")).Stdout, "hostctl net serve "+name)

	const downloads = `set -e; cd $(mktemp -d)
		npm install left-pad >/dev/null; node -p 'require("left-pad")'
		go mod download -json example.com/lib@v1.0.0 | grep -o 'lib@v1.0.0'
		git init -q; git fetch -q URL/git/lib.git main; git log -1 --format=%s FETCH_HEAD
		node -e 'fetch("URL/zeros/4242").then(r => r.text()).then(text => console.log(text.length))'`
	session, script := m.coding(name), "(\n"+strings.ReplaceAll(downloads, "URL", n.registry.URL)+"\n)"
	rig.Contains(t, shell(t, session, script), "left-pad", "lib@v1.0.0", "Begin", "4242", "exit 0")
	rig.Contains(t, m.try(name, script+"; apt-get -qq update; apt-cache policy greeter"), "left-pad", "lib@v1.0.0", "Begin", "4242", "Candidate: 1")

	allow := "hostctl net allow " + n.other.Host + " " + name
	rig.Contains(t, shell(t, session, "curl -s "+n.other.URL), n.other.Host+" was denied", allow)
	rig.Contains(t, m.try(name, "curl -sL "+n.registry.URL+"/away"), allow)
	rig.Contains(t, m.try(name, "curl -sk --noproxy '' https://127.0.0.1:"+n.other.Port), "127.0.0.1:"+n.other.Port+" was denied")
	rig.Contains(t, m.try(name, "curl -s --connect-to ::"+n.registry.Host+" "+n.other.URL), "TLS greeting")
	m.ok("net", "allow", "*.example.com:"+n.other.Port, name)
	rig.Contains(t, m.try(name, "curl -s "+n.other.URL), "loopback, private or link-local", allow)
	equal(t, "connections to the second server", n.other.Connections.Load(), 0)
	equal(t, "denials", m.traffic(name, n.other.Host).Denied, 3)

	m.ok("stop", name)
	m.ok("start", name)
	equal(t, "interfaces", m.sh(name, listInterfaces), "lo")
	m.ok(strings.Fields(allow)[1:]...)
	rig.Wait(t, "the bridge to serve again", func() error {
		if reply := shell(t, session, "curl -s "+n.other.URL+"/zeros/100000 | wc -c"); !strings.Contains(reply, "100000") {
			return fmt.Errorf("got %s", reply)
		}
		return nil
	})
	rig.Until(t, "the bytes to be recorded", func() bool { return m.traffic(name, n.other.Host).ReceivedBytes > 100000 })
	m.ok("net", "deny", "npm", name)
	m.sh(name, "npm config set @mine:registry https://planted.example.com")
	rules = m.ok("net", "allow", "npm", name)
	equal(t, "a registry that was set in the workspace is allowed", strings.Contains(rules, "planted"), false)
	m.ok("net", "deny", "other.example.com", name)
	rig.Contains(t, shell(t, session, "curl -s "+n.other.URL), "was denied")
	equal(t, "connections to the second server", n.other.Connections.Load(), 1)
}

func TestLoginsAreAddedOutsideTheContainer(t *testing.T) {
	t.Parallel()
	m, n := newMachine(t, rig.Offline).withInternet(rig.Debian(t))
	name := unique("login")
	folder, bare := m.repository(name, nil), filepath.Join(n.repositories, "app.git")
	m.git(n.repositories, "clone", "--bare", folder, "app.git")
	m.git(n.repositories, "clone", "--bare", folder, "second.git")
	m.git(bare, "branch", "only-upstream")
	m.git(folder, "remote", "add", "origin", n.registry.URL+"/private/app.git")
	m.git(folder, "config", "--global", "credential.helper", "!f() { echo username=me; echo password="+password+"; }; f")
	n.routes.HandleFunc("/api/whoami", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "known: ", r.Header.Get("Authorization") == "Bearer "+password)
	})
	n.routes.Handle("/api/away", http.RedirectHandler(n.other.URL, http.StatusFound))

	create := []string{"create", folder, "--branch=work", "--name", name, "--shell", "--allow=origin", "--credential=API_TOKEN=" + n.registry.URL + "/api"}
	m.fails(usage, "is not set", create...)
	m = m.with("API_TOKEN=" + password)
	m.fails(usage, "--git-credentials", append(create, "--git-credentials")...)
	m.up(create[0], append(create[1:], "--", "--strict")...)

	session, replies := m.coding(name), ""
	expect := func(command string, wants ...string) {
		t.Helper()
		reply := shell(t, session, command)
		rig.Contains(t, reply, wants...)
		replies += reply
	}
	expect("GIT_TRACE_CURL=1 git fetch", "only-upstream", "exit 0")
	expect("git ls-remote "+n.registry.URL+"/private/second.git", "was denied")
	expect("curl -sv $API_TOKEN_URL/whoami; echo $API_TOKEN", "known: true", "added-by-hostctl")
	expect("curl -sL $API_TOKEN_URL/away", n.other.Host+" was denied")
	expect("git commit -q --allow-empty -m Mine; git push origin work", "hostctl up "+name+" --allow-push")
	m.ok("up", name, "--allow-push")
	expect("git push origin work", "exit 0")
	expect("git push origin work:main", "only the branch work")
	expect("git push origin :work", "may not be deleted")
	equal(t, "the origin's branches", m.git(bare, "branch", "--format=%(refname:short):%(subject)"), "main:Begin\nonly-upstream:Begin\nwork:Mine")
	m.git(bare, "branch", "for-the-tool")
	rig.Contains(t, m.bridge(name).OK(t, "git_pull", rig.Args{"remote": "origin", "branch": "for-the-tool"}).Text, "up to date")

	// The search runs on the host, so that it does not bring the password in. The basic form is base64 of "me:" and it.
	container := "bulkhead-" + name
	files := rig.Run(t, exec.Command("docker", "exec", "--user=0", container, "tar", "-c", "/etc", "/home", "/root", "/tmp", "/run", "/var/lib/bulkhead", "/workspaces")).Stdout
	environments := rig.Run(t, exec.Command("docker", "exec", "--user=0", container, "sh", "-c", "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline")).Stdout
	everything := files + environments + replies + rig.Docker(t, "inspect", container) + m.sh(name, "env") + m.ok("net", name, "--json")
	rig.Contains(t, files, "insteadOf", "written on the host")
	rig.Contains(t, environments, "bulkhead\x00uplink")
	for _, form := range []string{password, base64.StdEncoding.EncodeToString([]byte("me:" + password))} {
		equal(t, "the login was found", strings.Contains(everything, form), false)
	}
}

func TestAnAllowlistIsRefusedWhereItCannotApply(t *testing.T) {
	t.Parallel()
	m := newMachine(t, rig.Offline)
	folder := m.repository(unique("refuse"), nil)
	m.fails(usage, "is not a rule", "up", folder, "--allow=https://example.com")
	m.fails(usage, "--network cannot go with", "up", folder, "--allow=example.com", "--network=none")
	m.fails(notFound, "no HTTPS remote", "up", folder, "--allow=origin")
	m.fails(usage, "a branch of its own", "up", folder, "--allow-push")
	m.with("HOSTCTL_DATA_DIR="+filepath.Join(folder, "data")).fails(refused, "or the rules", "up", folder, "--allow=example.com")
	m.leftNothing(folder)

	name := m.up("up", folder, "--network=none").Name
	m.fails(refused, "without an allowlist", "up", name, "--allow=example.com")
	m.fails(notFound, "has no allowlist", "net", "allow", "example.com", name)
}
