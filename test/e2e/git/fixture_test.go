// Package git_test drives the git tools against real repositories.
package git_test

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"bulkhead/test/rig"
)

// fixture is a folder with a repository in it, and a user with a git identity.
type fixture struct {
	t   *testing.T
	dir string // holds repo, and whatever else a test makes
	env []string
}

// newFixture makes dir/repo, with a.txt and sub/b.txt committed on main.
func newFixture(t *testing.T) fixture {
	t.Parallel()
	rig.Apt(t, "git", "git")
	f := fixture{t, t.TempDir(), append(rig.Environment(t), "GIT_CONFIG_NOSYSTEM=1")}
	f.sh(`git config --global user.name Tester; git config --global user.email tester@example.com
		git config --global init.defaultBranch main; git config --global protocol.file.allow always
		git init -q repo; cd repo; mkdir sub; echo one >a.txt; echo two >sub/b.txt; git add .; git commit -qm first`)
	return f
}

func (f fixture) path(rel string) string { return filepath.Join(f.dir, rel) }

// sh runs a script in the folder, as the user would.
func (f fixture) sh(script string) string {
	f.t.Helper()
	cmd := exec.CommandContext(f.t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = f.dir, f.env
	return rig.Output(f.t, cmd)
}

// agent serves one directory of the folder.
func (f fixture) agent(root string, flags ...string) *rig.Session {
	cmd := rig.Command(f.t, f.path(root), append([]string{"stdio"}, flags...)...)
	cmd.Env = f.env
	return rig.Stdio(f.t, cmd)
}

func (f fixture) exists(rel string) bool {
	_, err := os.Lstat(f.path(rel))
	return err == nil
}

func (f fixture) equal(script, want string) {
	f.t.Helper()
	if got := f.sh(script); got != want {
		f.t.Errorf("%s\n got %q\nwant %q", script, got, want)
	}
}

const helper = `'!f() { echo username=tester; echo password=sesame; }; f'`

// remote serves dir/origin.git, a copy of repo and its origin, over HTTP with a password.
func (f fixture) remote() (url string) {
	backend := &cgi.Handler{
		Path: filepath.Join(f.sh("git --exec-path"), "git-http-backend"),
		Env:  []string{"GIT_PROJECT_ROOT=" + f.dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=tester"},
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "sesame" {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	f.t.Cleanup(server.Close)
	url = server.URL + "/origin.git"
	f.sh("git clone -q --bare repo origin.git; git -C repo remote add origin " + url)
	return url
}

func lacks(t *testing.T, reply rig.Reply, unwanted ...string) {
	t.Helper()
	rig.Omits(t, reply.String(), unwanted...)
}
