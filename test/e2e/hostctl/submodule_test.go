package hostctl

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"bulkhead/test/rig"
)

// gitServer serves repositories as /NAME.git. One whose name starts with "private" needs a login.
type gitServer struct {
	*httptest.Server
	requests, logins atomic.Int32
}

func (m *machine) serveRepositories(folders ...string) *gitServer {
	mux, server := http.NewServeMux(), &gitServer{}
	for _, folder := range folders {
		m.git(folder, "update-server-info")
		prefix := "/" + filepath.Base(folder) + ".git"
		mux.Handle(prefix+"/", http.StripPrefix(prefix, http.FileServer(http.Dir(filepath.Join(folder, ".git")))))
	}
	server.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		server.requests.Add(1)
		if r.Header.Get("Authorization") != "" {
			server.logins.Add(1)
		} else if strings.HasPrefix(r.URL.Path, "/private") {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	m.t.Cleanup(server.Close)
	return server
}

// addSubmodule is a shell function that commits a submodule, and does not check it out.
const addSubmodule = `add() {
	git config -f .gitmodules "submodule.$1.path" "$1"; git config -f .gitmodules "submodule.$1.url" "$2"; mkdir "$1"
	git update-index --add --cacheinfo "160000,$(git -C "$3" rev-parse HEAD),$1"; git add .gitmodules; git commit -qm "Add $1"
}
`

func TestALocalCloneGetsOnlyTheSubmodulesThatAreCheckedOut(t *testing.T) {
	t.Parallel()
	m := newMachine(t, rig.Offline)
	library, inner, other := m.repository("library", nil), m.repository("inner", nil), m.repository("other", nil)
	m.in(library).shell(addSubmodule + "add inner ../inner.git " + inner)
	m.git(library, "tag", "apart", m.git(library, "commit-tree", "-m", "Apart", "HEAD^{tree}"))
	server := m.serveRepositories(library, inner, other)
	m = m.in(m.repository(unique("super"), nil))
	m.shell(addSubmodule + "add library " + server.URL + "/library.git " + library + "; git submodule -q update --init --recursive\n" +
		"add absent " + server.URL + "/other.git " + other + "; add borrowed " + other + " " + other + "; echo gitdir: " + other + "/.git >borrowed/.git")
	server.requests.Store(0)

	name := unique("super")
	m.forget(name)
	create := func() {
		t.Helper()
		result := m.run("create", ".", "--branch=work", "--name", name, "--network=none")
		equal(t, "exit code", result.Code, 0)
		rig.Contains(t, result.Stderr, `"absent" was left out`, `"borrowed" was left out`, "git submodule update --init")
	}
	create()
	equal(t, "requests", server.requests.Load(), 0)
	equal(t, "the submodules' files", m.sh(name, "find */ -name note.txt | sort"), "library/inner/note.txt\nlibrary/note.txt")
	equal(t, "files shared with the user's", m.sh(name, "find . -type f -links +1"), "")
	equal(t, "the submodule's origin", m.sh(name, "git -C library remote get-url origin"), server.URL+"/library.git")
	equal(t, "the diff", m.ok("diff"), "")
	m.ok("delete", name)

	// Taking the outer commit does not save the inner one.
	create()
	moved := m.sh(name, `git -C library commit -q --allow-empty -m Inner && git commit -q --all -m Outer && git rev-parse HEAD:library`)
	rig.Contains(t, m.run("take").Stderr, "submodule, whose files are not shown or taken")
	equal(t, "the submodule on the branch", m.shell("git rev-parse work:library"), moved)
	m.fails(refused, "Inner", "delete", name)
	m.sh(name, "echo new >new; echo draft >library/draft")
	rig.Contains(t, m.run("take", "--apply").Stderr, "stays in the workspace")
	equal(t, "the user's files", m.shell("cat new; git -C library status --porcelain"), "new")
}

func TestTheSubmodulesOfAURLAreFetchedWithoutTheUsersLogins(t *testing.T) {
	t.Parallel()
	m := newMachine(t, rig.Offline)
	public, private, super := m.repository("public", nil), m.repository("private", nil), m.repository("super", nil)
	m.in(super).shell(addSubmodule + "add public ../public.git " + public + "; add private ../private.git " + private +
		"; add local " + private + " " + private + "; add ssh ssh://127.0.0.1/private.git " + private)
	server := m.serveRepositories(public, private, super)

	home := rig.Tree(t, map[string]string{
		".netrc":  "machine 127.0.0.1 login user password not-real\n",
		"config":  "[credential]\nhelper = \"!printf 'username=user\\\\npassword=not-real\\\\n' #\"\n",
		"askpass": "#!/bin/sh\necho not-real\n",
	})
	must(t, os.Chmod(filepath.Join(home, "askpass"), 0o755))
	m = m.with("HOME="+home, "GIT_CONFIG_GLOBAL="+home+"/config", "GIT_ASKPASS="+home+"/askpass", "GIT_SSH_COMMAND=touch "+home+"/ssh-ran #")

	name := unique("super")
	m.forget(name)
	result := m.run("create", server.URL+"/super.git", "--name", name, "--network=none")
	rig.Contains(t, result.Stderr, `"private" was left out`, `"local" was left out`, `"ssh" was left out`, "git clone --recurse-submodules")
	equal(t, "the submodules' files", m.sh(name, "find */ -name note.txt"), "public/note.txt")
	equal(t, "requests with a login", server.logins.Load(), 0)
	equal(t, "ssh ran", exists(home+"/ssh-ran"), false)

	// As a control, the user's own git does get the private one.
	m.shell("git clone -q " + server.URL + "/super.git . && git submodule -q update --init private && test -f private/note.txt")
}
