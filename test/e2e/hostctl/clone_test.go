package hostctl

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

func TestThreeBranchesOfOneRepositoryWorkAtOnce(t *testing.T) {
	t.Parallel()
	m := newMachine(t, rig.Offline)
	project := unique("repo")
	origin := m.repository(project, nil)
	m.git(origin, "branch", "old")
	// A tag that is on no branch is not the workspaces' work.
	m.git(origin, "tag", "apart", m.git(origin, "commit-tree", "-m", "Apart", "HEAD^{tree}"))
	branches := map[string]string{project + "-old": "old", project + "-fix-a": "fix/a", project + "-fix-b": "fix/b"}

	var creations []*exec.Cmd
	for name, branch := range branches {
		m.forget(name)
		creation := m.command("up", origin, "--branch", branch, "--network=none")
		creation.Stderr = t.Output()
		must(t, creation.Start())
		creations = append(creations, creation)
	}
	for _, creation := range creations {
		must(t, creation.Wait())
	}
	for name, branch := range branches {
		m.bridge(name).OK(t, "write_file", rig.Args{"path": "work.txt", "content": branch})
	}

	for name, branch := range branches {
		m.sh(name, `git add work.txt && git commit --message "Work on $(git branch --show-current)"`)
		made := rig.JSON[report](t, m.ok("up", origin, "--branch", branch, "--json"))
		m.fails(refused, "Work on "+branch, "delete", made.Name)
		rig.Output(t, m.in(origin).program("sh", "-c", made.Fetch))
		equal(t, "the fetched work", m.git(origin, "show", made.Name+"/"+branch+":work.txt"), branch)
		equal(t, "its author", m.git(origin, "log", "-1", "--format=%an", made.Name+"/"+branch), "Test User")
		m.ok("delete", made.Name)
	}
	// A workspace that is made again goes on from the work that was fetched.
	again := m.up("up", origin, "--branch", "fix/a", "--network=none")
	equal(t, "the earlier work", m.sh(again.Name, "cat work.txt"), "fix/a")
	m.ok("delete", again.Name)
	equal(t, "the original's changes", m.git(origin, "status", "--porcelain"), "")
	m.leftNothing(origin)
}

func TestDeleteRefusesToLoseWorkAndRunsNoneOfTheClonesCodeOnTheHost(t *testing.T) {
	t.Parallel()
	m := newMachine(t, rig.Offline)
	made := m.up("create", "file://"+m.repository(unique("work"), nil), "--network=none")
	name, marker := made.Name, filepath.Join(t.TempDir(), "ran")
	m.sh(name, fmt.Sprintf(`git config core.fsmonitor 'touch %s #' && git config status.showUntrackedFiles no && echo new >draft.txt`, marker))

	m.fails(refused, "draft.txt", "delete", name)
	m.sh(name, "git stash --include-untracked 2>/dev/null")
	m.sh(name, `exec 2>/dev/null; git worktree add --detach /tmp/side && cd /tmp/side && touch aside.txt &&
		git commit --allow-empty -m Detached && git tag new "$(git commit-tree -m Tagged HEAD^{tree})"`)
	m.ok("stop", name)
	refusal := m.run("delete", name)
	equal(t, "exit code", refusal.Code, refused)
	rig.Contains(t, refusal.Stderr, "WIP on main", "aside.txt", "Detached", "Tagged")
	equal(t, "state after the refusal", m.status(name).State, "stopped")

	// A container that was removed behind hostctl's back leaves its clone alone.
	rig.Docker(t, "rm", made.Container)
	m.fails(refused, made.Folder, "create", "file://"+made.Source, "--network=none")
	m.ok("up", made.Folder, "--network=none", "--image="+rig.BusyBox(t).Name)
	m.fails(refused, "could not be checked", "delete", name)

	rig.Contains(t, m.ok("delete", name, "--force"), "Lost with it")
	equal(t, "the clone exists", exists(made.Folder), false)
	equal(t, "the clone's hook ran on the host", exists(marker), false)
}

func TestACloneHasLineFeedsWhateverGitDoesOnTheHost(t *testing.T) {
	t.Parallel()
	m := newMachine(t, rig.Offline)
	origin := m.repository(unique("crlf"), map[string]string{".gitattributes": "*.sh text\n", "run.sh": "true\n"})
	windows := rig.Tree(t, map[string]string{"config": "[core]\nautocrlf = true\neol = crlf\n"})
	made := m.with("GIT_CONFIG_GLOBAL="+filepath.Join(windows, "config")).up("create", "file://"+origin, "--network=none")
	equal(t, "the files", read(t, made.Folder, "note.txt")+read(t, made.Folder, "run.sh"), "written on the host\ntrue\n")
}

func TestALoginReachesTheWorkspaceOnlyWithGitCredentials(t *testing.T) {
	t.Parallel()
	const password = "not-a-real-password"
	m := newMachine(t, rig.Offline)
	origin := m.repository("private", nil)
	m.git(origin, "update-server-info")
	files := http.StripPrefix("/private.git", http.FileServer(http.Dir(filepath.Join(origin, ".git"))))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		files.ServeHTTP(w, r)
	}))
	defer server.Close()
	url := server.URL + "/private.git"
	withLogin := strings.Replace(url, "://", "://user:"+password+"@", 1)

	m.fails(failed, "without a prompt", "create", url, "--name", unique("private"))
	kept := m.up("create", withLogin, "--name", unique("kept"), "--network=none")
	equal(t, "the source", kept.Source, url)
	equal(t, "files that hold the password", m.sh(kept.Name, `grep -rl `+password+` . "$HOME" /etc/bulkhead || :`), "")

	lent := m.up("create", withLogin, "--name", unique("lent"), "--network=none", "--git-credentials")
	rig.Contains(t, m.sh(lent.Name, `echo url=`+url+` | git credential fill`), "password="+password)
	m.fails(usage, "HTTPS", "create", origin, "--git-credentials")
}

func TestACloneKeepsTheRepositorysAuthorAndStatusAndDeleteFollowItsWork(t *testing.T) {
	t.Parallel()
	m := newMachine(t, rig.Offline)
	origin := m.repository(unique("own"), nil)
	m.git(origin, "config", "user.name", "Name At Work")
	made := m.up("create", origin, "--branch=first", "--network=none")
	name := made.Name

	m.sh(name, "git commit --allow-empty -m Merged")
	rig.Output(t, m.in(origin).program("sh", "-c", made.Fetch))
	m.git(origin, "merge", name+"/first")
	equal(t, "the author", m.git(origin, "log", "-1", "--format=%s by %an, %ae"), "Merged by Name At Work, user@example.test")

	m.sh(name, "git switch --quiet --create second && git commit --allow-empty -m Pending")
	equal(t, "the branch", m.status(name).Branch, "second")
	rig.Contains(t, m.ok("status", name), made.Folder, "Do not run git in the clone")
	equal(t, "the workspace of the first branch", m.up("up", origin, "--branch=first").Name, name)
	m.sh(name, "git switch --quiet --detach")
	m.ok("stop", name)
	rig.Contains(t, m.status(name).Branch, "detached at ")

	refusal := m.run("delete", name)
	if refusal.Code != refused || !strings.Contains(refusal.Stderr, "Pending") || strings.Contains(refusal.Stderr, "Merged") {
		t.Errorf("delete gave %s", refusal)
	}
}

// unprivileged runs hostctl without root's power over other users' files.
func (m *machine) unprivileged(args ...string) rig.Result {
	m.t.Helper()
	if os.Geteuid() != 0 {
		return m.run(args...)
	}
	setpriv := rig.Apt(m.t, "util-linux", "setpriv")
	const capabilities = "-dac_override,-dac_read_search,-fowner"
	return rig.Run(m.t, m.program(setpriv, append([]string{"--bounding-set=" + capabilities, "--inh-caps=" + capabilities, rig.Hostctl(m.t)}, args...)...))
}

func TestACloneThatAnotherUserWroteToIsRemovedWithTheLockFiles(t *testing.T) {
	t.Parallel()
	const writes = "mkdir -p out/deep && touch out/deep/file && chown -R 4321 out && chmod 700 out"
	m := newMachine(t, rig.DevcontainerEnvironment)
	origin := m.repository(unique("rooted"), m.config(`"postCreateCommand": "`+writes+` && false"`))
	made := m.up("create", origin, "--branch=work", "--network=none", "--image="+m.image)
	m.ok("exec", made.Name, "--user=0", "--", "sh", "-c", writes)
	write(t, m.data, map[string]string{"locks/left-by-an-older-hostctl": ""})

	if result := m.unprivileged("delete", made.Name, "--force"); result.Code != 0 {
		t.Fatal(result)
	}
	m.leftNothing(origin)

	rig.Contains(t, m.unprivileged("create", origin, "--branch=work").Stderr, "postCreateCommand")
	m.leftNothing(origin)
	if locks, _ := os.ReadDir(filepath.Join(m.data, "locks")); len(locks) > 0 {
		t.Errorf("lock files are left: %v", locks)
	}
}

func TestGitWorksInAFolderThatAnotherUserOwnsAndTrustsNoOther(t *testing.T) {
	t.Parallel()
	m := newMachine(t, rig.DevcontainerEnvironment)
	folder := m.repository(unique("foreign"), m.config())
	m.git(folder, "config", "user.name", "Name At Work")
	name := m.up("create", folder).Name
	m.sh(name, "git init --quiet /tmp/other && chown -R 4321 . /tmp/other")

	equal(t, "git in the workspace", m.sh(name, "git status --short --branch && git config --global user.name"), "## main\nName At Work")
	rig.Contains(t, m.run("exec", name, "--", "git", "-C", "/tmp/other", "status").Stderr, "dubious ownership")
}
func TestACloneShowsItsProgressOnATerminal(t *testing.T) {
	t.Parallel()
	m := newMachine(t, rig.Offline)
	name := unique("progress")
	m.forget(name)
	screen := m.with("GIT_PROGRESS_DELAY=0").screenOf("up", m.repository(name, nil), "--branch=work", "--name", name, "--network=none")
	rig.Contains(t, screen, "Receiving objects: 100%", "Updating files: 100%")
}
